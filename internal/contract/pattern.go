package contract

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/lazy"
	"remit/internal/lists"
)

// MaxPatterns is the longest list of patterns that Remit takes.
const MaxPatterns = 1000

// A Pattern is a doublestar glob from the repository root.
// One that matches a directory covers everything below it.
type Pattern string

// strayBackslash matches a Windows path, which as a glob would match nothing
// and so deny nothing.
var strayBackslash = lazy.Regexp(`^(?:[^\\]|\\.)*\\[\pL\pN_./]`)

// ParsePattern validates a glob, and drops a leading "./" and a trailing "/".
func ParsePattern(text string) (Pattern, error) {
	invalid := func(why string) error {
		return fault.New(fault.InvalidArgument, "pattern %q %s", text, why).
			WithHint("write a glob from the repository root, such as src/** or docs/*.md")
	}
	glob := strings.TrimSpace(text)
	switch {
	case glob == "":
		return "", invalid("is empty")
	case strings.HasPrefix(glob, "/"), strings.HasPrefix(glob+"/", "~/"):
		return "", invalid("is an absolute path")
	case strings.ContainsFunc(glob, unicode.IsControl):
		return "", invalid("holds a control character")
	case strayBackslash().MatchString(glob):
		return "", invalid("has a backslash that escapes no wildcard; directories are separated by /")
	case strings.HasPrefix(glob, "!"):
		return "", invalid("is negated, which only the deny list can express")
	case slices.Contains(strings.Split(glob, "/"), ".."):
		return "", invalid("leaves the repository")
	case !doublestar.ValidatePattern(glob):
		return "", invalid("is not a valid glob")
	}
	glob = path.Clean(glob)
	if glob == "." {
		glob = "**"
	}
	return Pattern(glob), nil
}

// Covers reports whether p matches file or one of its directories.
// A pattern also covers the path that it spells, such as app/[id].
func (p Pattern) Covers(file change.Path) bool {
	if file.Within(change.Path(p)) {
		return true
	}
	for name := string(file); name != "." && name != "/"; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(string(p), name) {
			return true
		}
	}
	return false
}

// Patterns covers what any of its members covers.
type Patterns []Pattern

// ParsePatterns parses each glob with [ParsePattern].
func ParsePatterns(texts []string) (Patterns, error) {
	if len(texts) > MaxPatterns {
		return nil, fault.New(fault.TooLarge, "%d patterns are more than the limit of %d", len(texts), MaxPatterns).
			WithHint("name directories or use globs")
	}
	var patterns Patterns
	for _, text := range texts {
		p, err := ParsePattern(text)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

// Covers reports whether any of ps covers file.
func (ps Patterns) Covers(file change.Path) bool {
	return slices.ContainsFunc(ps, func(p Pattern) bool { return p.Covers(file) })
}

func (ps Patterns) String() string {
	return strings.Join(lists.Map(ps, func(p Pattern) string { return string(p) }), ", ")
}
