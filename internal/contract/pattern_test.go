package contract

import (
	"slices"
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/fault"
)

func TestParsePattern(t *testing.T) {
	for text, want := range map[string]Pattern{
		"src/**": "src/**", "\t./src/\n": "src", "a//b": "a/b", ".": "**", "./": "**",
		"*.{go,md}": "*.{go,md}", "a..b": "a..b", "~a": "~a", `app/\[id\]`: `app/\[id\]`, `a\\b`: `a\\b`,
	} {
		if got, err := ParsePattern(text); err != nil || got != want {
			t.Errorf("ParsePattern(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
	for text, why := range map[string]string{
		" ": "empty", "/etc": "absolute", "~": "absolute", "~/src": "absolute", "!docs": "negated",
		"../a": "leaves", "a/../b": "leaves", "a[": "not a valid glob", "{a,b": "not a valid glob",
		`src\lib`: "backslash", `a\/`: "backslash", "a\nb": "control",
	} {
		if _, err := ParsePattern(text); !fault.Is(err, fault.InvalidArgument) || !strings.Contains(err.Error(), why) {
			t.Errorf("ParsePattern(%q) = %v, want an error with %q", text, err, why)
		}
	}
}

func TestPatternCovers(t *testing.T) {
	for _, tt := range []struct {
		pattern Pattern
		in, out []change.Path
	}{
		{"**", []change.Path{"a", ".hidden/b", "caf\xe9", "a\nb"}, nil},
		{"src", []change.Path{"src", "src/a/b"}, []change.Path{"src2/a", "lib/src/a", "SRC/a"}},
		{"*.md", []change.Path{"a.md"}, []change.Path{"docs/a.md"}},
		{"**/*.md", []change.Path{"a.md", "docs/x/a.md"}, []change.Path{"a.mdx"}},
		{"pkg/*/gen", []change.Path{"pkg/a/gen/b.go"}, []change.Path{"pkg/a/b/gen/c.go"}},
		{"app/[id]", []change.Path{"app/[id]/page.tsx", "app/i"}, []change.Path{"app/id"}},
	} {
		for _, path := range slices.Concat(tt.in, tt.out) {
			if got := tt.pattern.Covers(path); got != slices.Contains(tt.in, path) {
				t.Errorf("Pattern(%q).Covers(%q) = %t", tt.pattern, path, got)
			}
		}
	}
}

func TestParsePatterns(t *testing.T) {
	ps, err := ParsePatterns([]string{"./src/", "*.md"})
	if err != nil || ps.String() != "src, *.md" || !ps.Covers("a.md") || ps.Covers("a.go") {
		t.Errorf("got %q, %v", ps, err)
	}
	if none, err := ParsePatterns(nil); err != nil || none.Covers("a") {
		t.Errorf("no patterns: got %q, %v", none, err)
	}
	if _, err := ParsePatterns([]string{"a", "/b"}); !fault.Is(err, fault.InvalidArgument) {
		t.Errorf("one bad pattern: got %v", err)
	}
	most := slices.Repeat([]string{"a"}, MaxPatterns)
	if _, err := ParsePatterns(most); err != nil {
		t.Errorf("at the limit: got %v", err)
	}
	if _, err := ParsePatterns(append(most, "a")); !fault.Is(err, fault.TooLarge) {
		t.Errorf("past the limit: got %v", err)
	}
}
