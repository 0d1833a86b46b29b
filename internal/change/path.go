package change

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"remit/internal/lists"
)

// A Path names a file from the repository root, with slashes. It holds the
// file system's bytes, which need not be UTF-8.
type Path string

// Display returns p on one line, quoted if it holds anything unprintable.
func (p Path) Display() string {
	s := string(p)
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return s
	}
	return strconv.Quote(s)
}

// Within reports whether p is dir or lies below it.
func (p Path) Within(dir Path) bool {
	rest, ok := strings.CutPrefix(string(p), string(dir))
	return ok && (rest == "" || rest[0] == '/')
}

// InGit reports whether p lies in a .git directory, however that is spelled.
func (p Path) InGit() bool {
	return slices.Contains(strings.Split(strings.ToLower(string(p)), "/"), ".git")
}

// rawPrefix marks the text form of a path that is not UTF-8.
// No real path begins with a slash.
const rawPrefix = "/"

// MarshalText returns p itself if it is UTF-8. JSON cannot carry any other
// name, which therefore becomes a slash and a Go string literal.
func (p Path) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(p)) {
		return []byte(p), nil
	}
	return []byte(rawPrefix + strconv.Quote(string(p))), nil
}

// UnmarshalText reverses [Path.MarshalText].
func (p *Path) UnmarshalText(text []byte) error {
	*p = Path(text)
	if quoted, ok := strings.CutPrefix(string(text), rawPrefix); ok {
		if raw, err := strconv.Unquote(quoted); err == nil {
			*p = Path(raw)
		}
	}
	return nil
}

// Brief names the first few of paths, and counts the rest.
func Brief(paths []Path) string { return lists.Brief(lists.Map(paths, Path.Display)) }
