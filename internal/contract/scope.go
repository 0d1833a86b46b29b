package contract

import (
	"path"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/lists"
)

// Protected lists what no job may write, whatever its scope: the owner's
// policy, OpenCode's configuration, and the files that connect a main agent.
var Protected = Patterns{
	"**/.git", ".remit.toml",
	".opencode", "opencode.json", "opencode.jsonc",
	".mcp.json", ".claude/settings.json", ".claude/settings.local.json",
	".codex/config.toml", ".codex/hooks.json",
	".cursor/mcp.json", ".cursor/hooks.json", ".cursor/permissions.json",
}

// isProtected ignores letter case, since on some file systems .Remit.toml is .remit.toml.
func isProtected(p change.Path) bool {
	return Protected.Covers(change.Path(strings.ToLower(string(p))))
}

// Writable returns an error if the scope ps holds only [Protected] paths, so that no job could change anything.
func (ps Patterns) Writable() error {
	open := func(p Pattern) bool { return !isProtected(change.Path(p)) }
	if len(ps) == 0 || slices.ContainsFunc(ps, open) {
		return nil
	}
	const protected = "no job may change %s, whatever its scope: such files configure Remit, OpenCode or a main agent"
	return fault.New(fault.InvalidArgument, protected, ps).
		WithHint("make that change yourself, or have the job write the files elsewhere, and then move them")
}

// A Scope says which paths a job may change.
type Scope struct {
	// Allow holds the project's, the mission's and the job's patterns.
	// A path must match each list.
	Allow []Patterns
	Deny  Patterns
	// Nested lists submodules and nested repositories, which are read-only.
	Nested []change.Path
}

// ScopeWith returns the scope of a job with its own patterns under b.
func (b Binding) ScopeWith(own Patterns, nested []change.Path) Scope {
	s := Scope{Deny: b.Policy.Deny, Nested: nested}
	for _, layer := range []Patterns{b.Policy.Scope, b.OwnerScope, b.Scope, own} {
		repeated := slices.ContainsFunc(s.Allow, func(have Patterns) bool { return slices.Equal(have, layer) })
		if len(layer) > 0 && !slices.Contains(layer, "**") && !repeated {
			s.Allow = append(s.Allow, layer)
		}
	}
	return s
}

// Permits reports whether a job may change p.
func (s Scope) Permits(p change.Path) bool {
	if isProtected(p) || s.Deny.Covers(p) || slices.ContainsFunc(s.Nested, p.Within) {
		return false
	}
	return lists.All(s.Allow, func(layer Patterns) bool { return layer.Covers(p) })
}

// Reaches reports whether a job may change p, or something below it.
func (s Scope) Reaches(p change.Path) bool {
	if p == "." {
		return true
	}
	if !(Scope{Deny: s.Deny, Nested: s.Nested}).Permits(p) {
		return false
	}
	below := func(pattern Pattern) bool { return change.Path(pattern).Within(p) }
	return lists.All(s.Allow, func(layer Patterns) bool { return layer.Covers(p) || slices.ContainsFunc(layer, below) })
}

func (s Scope) String() string {
	text := strings.Join(lists.Map(s.Allow, Patterns.String), "; and within ")
	if text == "" {
		text = "**"
	}
	if len(s.Deny) > 0 {
		text += "; except " + s.Deny.String()
	}
	return text
}

// maxLinkHops is where Linux gives up on a chain of symbolic links.
const maxLinkHops = 40

// Escapes reports whether the symbolic link at p leads out of the repository
// or into a .git directory. readlink gives the target of each link in the
// same tree, since a chain of harmless-looking links can lead out too.
func Escapes(p change.Path, readlink func(change.Path) (target string, isLink bool)) bool {
	var at []string
	todo := strings.Split(string(p), "/")
	for hops := 0; len(todo) > 0 && hops <= maxLinkHops; {
		name := todo[0]
		todo = todo[1:]
		switch {
		case name == "" || name == ".":
		case strings.EqualFold(name, ".git"), name == ".." && len(at) == 0:
			return true
		case name == "..":
			at = at[:len(at)-1]
		default:
			target, isLink := readlink(change.Path(path.Join(path.Join(at...), name)))
			if !isLink {
				at = append(at, name)
				continue
			}
			if path.IsAbs(target) {
				return true
			}
			hops++
			todo = append(strings.Split(target, "/"), todo...)
		}
	}
	return false
}
