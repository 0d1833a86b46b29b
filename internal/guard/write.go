package guard

import (
	"path"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lists"
)

// A decision judges the writes of one call.
type decision struct {
	Rules
	// pending lists the writes that may go ahead only if git ignores their paths.
	pending []pendingWrite
	// resolved caches [Rules.bothEnds] for the names that [decision.touches] is given.
	resolved map[string][]string
}

// A write says who changes a path, and how.
type write struct {
	actor string
	// asDir is true if the write cannot create a plain file. For a path that does not exist, git is
	// then asked about a directory.
	asDir bool
	// tracks is true if git will track the path, whatever it ignores.
	tracks bool
}

type pendingWrite struct {
	actor, root string
	// file is the path that changes. asked is the form in which git is asked about it, with a final
	// slash for a directory.
	file, asked change.Path
}

func (p pendingWrite) denial() *Denial {
	return deny(delegate+exemptIt, "%s would change %s in the repository", p.actor, p.file.Display())
}

// write judges an ordinary change to the file or the whole directory at name.
func (d *decision) write(actor, name string) *Denial { return d.judge(write{actor: actor}, name) }

// judge returns why w may not change name, or nil. If that depends on what git ignores, it returns nil
// and leaves the write to [decision.settle].
func (d *decision) judge(w write, name string) *Denial {
	if !known(name) {
		return deny(spellOut, "%s writes to a path that cannot be known in advance (%s)", w.actor, name)
	}
	// These are links to the streams of the process that resolves them, which here would be the guard's own.
	if clean := path.Clean(name); clean == "/dev/stdout" || clean == "/dev/stderr" || path.Dir(clean) == "/dev/fd" {
		return nil
	}
	for _, target := range d.bothEnds(name) {
		if denial := d.alwaysDenied(w.actor, target); denial != nil {
			return denial
		}
		if denial := d.writeInRepo(w, target); denial != nil {
			return denial
		}
	}
	return nil
}

// alwaysDenied judges a write by the rules to which the policy can make no exception.
func (d *decision) alwaysDenied(actor, target string) *Denial {
	if d.touches(target, d.Own) {
		return deny(steer, "%s would change Remit's own files (%s)", actor, target)
	}
	for _, repo := range d.Repos {
		if _, holdsRepo := relative(target, d.resolve(repo.Root)); holdsRepo {
			return deny(delegate, "%s would change files throughout the repository", actor)
		}
		// A protected file also changes if the write is to its link's target, or to a directory that holds it.
		if d.touches(target, repo.paths(contract.Protected)) {
			return denyProtected(actor, target)
		}
	}
	return nil
}

func denyProtected(actor, target string) *Denial {
	return deny(askOwner, "%s would change %s, which is protected", actor, target)
}

// clientFiles hold the clients' settings, instructions, hooks and work trees, and Husky's git hooks.
// They are guarded even if git ignores them, as it often does.
var clientFiles = contract.Patterns{
	".claude", ".codex", ".cursor", ".opencode", ".mcp.json", "opencode.json", "opencode.jsonc",
	"claude.md", "claude.local.md", "agents.md", "agents.override.md", ".husky",
}

// isClientFile looks at every depth, since a client may be started in any directory.
func isClientFile(file change.Path) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(string(file)), "/"), func(name string) bool {
		return slices.Contains(clientFiles, contract.Pattern(name))
	})
}

func (d *decision) writeInRepo(w write, target string) *Denial {
	repo, file, inside := d.holder(target)
	p := pendingWrite{actor: w.actor, root: repo.Root, file: file, asked: file}
	switch {
	case !inside || repo.exempts(file):
		return nil
	case protected(file):
		return denyProtected(w.actor, target)
	case d.touches(target, repo.Passed):
		return deny(askOwner, "%s would change %s, which a profile passes into jobs", w.actor, file.Display())
	case isClientFile(file) || d.touches(target, repo.paths(clientFiles)):
		return deny(delegate, "%s would change %s, which is a client's own", w.actor, file.Display())
	case w.tracks:
		return deny(delegate, "%s would change %s in the repository", w.actor, file.Display())
	}
	if exists, _ := d.lookUp(target); !exists && w.asDir {
		p.asked += "/"
	}
	d.pending = append(d.pending, p)
	return nil
}

// settle judges the pending writes. It denies them if git cannot tell.
func (d *decision) settle() *Denial {
	for _, repo := range d.Repos {
		writes := lists.Filter(d.pending, func(p pendingWrite) bool { return p.root == repo.Root })
		if len(writes) == 0 {
			continue
		}
		ignored, err := d.Ignored(repo.Root, lists.Map(writes, func(p pendingWrite) change.Path { return p.asked }))
		if err != nil {
			return deny(delegate, "%s, and whether that is allowed cannot be told (%v)", writes[0].denial().Reason, err)
		}
		slices.Sort(ignored)
		for _, p := range writes {
			if _, found := slices.BinarySearch(ignored, p.asked); !found {
				return p.denial()
			}
		}
	}
	return nil
}

// workIn judges a program that changes files which it does not name, in or around dir. It is allowed
// in a repository for which exempt returns true. instead is the advice of the denial.
func (r Rules) workIn(actor, dir, instead string, exempt func(Repo) bool) *Denial {
	if !known(dir) {
		return deny(spellOut, "%s works in a directory that cannot be known in advance", actor)
	}
	holdsDir := func(root string) bool {
		_, inside := relative(r.resolve(root), r.resolve(dir))
		return inside
	}
	if slices.ContainsFunc(r.Own, holdsDir) {
		return deny(steer, "%s would change Remit's own files (%s)", actor, path.Clean(dir))
	}
	if repo, _, inside := r.holder(r.resolve(dir)); inside && !exempt(repo) {
		return deny(instead, "%s would change the repository", actor)
	}
	return nil
}

// holder returns the innermost work tree that holds a resolved path, and the path from its root.
func (r Rules) holder(target string) (holder Repo, file change.Path, found bool) {
	for _, repo := range r.Repos {
		if rel, inside := relative(r.resolve(repo.Root), target); inside && (!found || len(rel) < len(file)) {
			holder, file, found = repo, change.Path(rel), true
		}
	}
	return holder, file, found
}

// around returns the work trees that hold any of dirs.
func (r Rules) around(dirs []string) []Repo {
	holds := map[string]bool{}
	for _, dir := range lists.Filter(dirs, known) {
		if repo, _, inside := r.holder(r.resolve(dir)); inside {
			holds[repo.Root] = true
		}
	}
	return lists.Filter(r.Repos, func(repo Repo) bool { return holds[repo.Root] })
}

// touches reports whether a change to a resolved path would change any of names.
func (d *decision) touches(target string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if d.resolved[name] == nil {
			d.resolved[name] = d.bothEnds(name)
		}
		return slices.ContainsFunc(d.resolved[name], func(end string) bool { return overlap(target, end) })
	})
}

// paths returns each pattern as an absolute path in r. It expands no wildcard.
func (r Repo) paths(patterns contract.Patterns) []string {
	return lists.Map(patterns, func(p contract.Pattern) string { return join(r.Root, string(p)) })
}
