package change

import (
	"path"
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

var (
	secretNames = []string{
		".env", ".env.*", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", ".pypirc", ".git-credentials",
	}
	sampleNames = []string{"*.example", "*.sample", "*.template", "*.dist"}

	testNames = []string{
		"*_test.*", "test_*", "*.test.*", "*.spec.*", "*_spec.*", "*.bats", "conftest.py",
		"test.*", "tests.*", "*Test.*", "*Tests.*",
	}
	testDirs = []string{
		"test", "tests", "spec", "testdata", "testutil", "testutils",
		"__tests__", "__snapshots__", "__fixtures__", "__mocks__",
	}

	scriptDirs = []string{"scripts", "script", "tools", "hack"}
)

// SecretLike reports whether p's name suggests that it holds credentials.
func (p Path) SecretLike() bool {
	name := strings.ToLower(path.Base(string(p)))
	return matchesAny(secretNames, name) && !matchesAny(sampleNames, name)
}

// IsTest reports whether p's name or directory marks it as part of a test.
func (p Path) IsTest() bool {
	dir, name := path.Split(string(p))
	return matchesAny(testNames, name) ||
		slices.ContainsFunc(strings.Split(dir, "/"), func(d string) bool { return slices.Contains(testDirs, d) })
}

// IsToolScript reports whether p looks like a script that a build file may call.
func (p Path) IsToolScript() bool {
	top, _, nested := strings.Cut(string(p), "/")
	return p.Named([]string{"*.sh", "*.bash"}) || nested && slices.Contains(scriptDirs, top)
}

// IsProse reports whether p's name marks it as documentation.
func (p Path) IsProse() bool { return p.Named([]string{"*.md", "*.rst", "*.adoc"}) }

// Named reports whether p's last element matches any of patterns.
func (p Path) Named(patterns []string) bool { return matchesAny(patterns, path.Base(string(p))) }

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, err := path.Match(pattern, name)
		return ok && err == nil
	})
}
