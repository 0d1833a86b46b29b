package contract

import (
	"testing"

	"remit/internal/change"
)

func TestAPathMustBeInEveryLayerOfScope(t *testing.T) {
	binding := Binding{Policy: Policy{Scope: Patterns{"src", "docs", ".*"}, Deny: Patterns{"src/vendor"}}, Scope: Patterns{"**"}}
	scope := binding.ScopeWith(Patterns{"src/**", "lib", ".*"}, []change.Path{"src/sub"})
	for path, want := range map[change.Path]bool{
		"src/a.go":          true,
		"src/subtle.go":     true,
		".gitignore":        true,
		"docs/a.md":         false, // not the job's
		"lib/a.go":          false, // not the project's
		"src/vendor/x.go":   false,
		"src/sub/x.go":      false,
		"src/.git/config":   false,
		".remit.toml":       false,
		".Remit.TOML":       false,
		".opencode/tool.js": false,
		".mcp.json":         false,
	} {
		if got := scope.Permits(path); got != want {
			t.Errorf("Permits(%q) = %t, want %t", path, got, want)
		}
	}
}

func TestEscapesFollowsChainsOfLinks(t *testing.T) {
	links := map[change.Path]string{
		"sibling": "a.txt", "dir/up": "../a.txt", "dangling": "no/such", "loop": "loop", "dir/root": "..",
		"absolute": "/etc/passwd", "out": "../x", "dir/out": "../../x", "git": ".git/config",
		"chain": "dir/root/../x", "via": "absolute",
	}
	escaping := map[change.Path]bool{"absolute": true, "out": true, "dir/out": true, "git": true, "chain": true, "via": true}
	for path := range links {
		got := Escapes(path, func(p change.Path) (string, bool) {
			target, ok := links[p]
			return target, ok
		})
		if got != escaping[path] {
			t.Errorf("Escapes(%s → %s) = %t", path, links[path], got)
		}
	}
}
