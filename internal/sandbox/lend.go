package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/change"
	"remit/internal/environ"
	"remit/internal/lists"
	"remit/internal/realpath"
)

// Lendable lists the paths of the repository that the workspace lacks but a command should find there.
// These are the paths that s asks to show and, if active is set, the virtual environments on the
// user's PATH.
//
// Running a command with these paths as [Spec.Lent] leaves a link or an empty mount point at each. The
// caller must remove them.
func (s Spec) Lendable(active bool) []change.Path {
	paths := slices.Concat(s.Read, s.Sockets)
	for _, dir := range filepath.SplitList(environ.Get(s.Environ, "PATH")) {
		if prefix := filepath.Dir(filepath.Clean(dir)); active && isEnvironment(prefix) {
			paths = append(paths, prefix)
		}
	}
	var lent []change.Path
	for _, path := range paths {
		rest, inRepo := cutDir(filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path)), s.Repo)
		if s.Repo == "" || !inRepo || rest == "" || !exists(path) || change.Path(rest).InGit() {
			continue
		}
		hidden := func(dir string) bool { return !within(realPath(dir), s.Repo) && within(realPath(dir), s.Repo+rest) }
		if slices.ContainsFunc(s.Hide, hidden) {
			continue // It is Remit's own.
		}
		// A worker wrote the tree, and may have put a file or a link where a directory belongs.
		place := outside(s).workspace + rest
		if resolved, err := realpath.Strict(place); err == nil && resolved == place && !exists(place) {
			lent = append(lent, change.Path(rest[1:]))
		}
	}
	slices.Sort(lent)
	return slices.DeleteFunc(slices.Clone(slices.Compact(lent)), func(p change.Path) bool {
		return slices.ContainsFunc(lent, func(dir change.Path) bool { return dir != p && p.Within(dir) })
	})
}

// isLent reports whether a path of the repository appears in the workspace.
func (p *plan) isLent(path string) bool {
	return slices.ContainsFunc(p.lentPaths(), func(lent string) bool { return within(lent, path) })
}

// lentPaths returns the absolute paths of [Spec.Lent] in the user's repository.
func (p *plan) lentPaths() []string {
	return lists.Map(p.spec.Lent, func(lent change.Path) string { return filepath.Join(p.spec.Repo, string(lent)) })
}

// lend creates a mount point in the workspace for each lent path, or a link where it cannot be mounted.
func (p *plan) lend() error {
	if len(p.spec.Lent) == 0 {
		return nil
	}
	root, err := os.OpenRoot(p.outside.workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, lent := range p.spec.Lent {
		name, source := string(lent), filepath.Join(p.spec.Repo, string(lent))
		if p.inPlace() && realPath(source) == source {
			err = errors.Join(err, makeMountPoint(root, name, isDir(source)))
		} else {
			err = errors.Join(err, makeLink(root, name, realPath(source)))
		}
	}
	return err
}
