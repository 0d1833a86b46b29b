package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/git"
)

// Sight looks at the repository whose work tree is root, if there is one. It runs
// no git, and so knows nothing of its history.
func Sight(root string) (s contract.Sighting, found bool) {
	dir := filepath.Join(root, gitDir)
	dir = follow(dir, "gitdir: ", dir)
	s.Root = root
	// An inode's number is soon used again, but not with the same time of birth.
	if inode, born := birth(dir); !born.IsZero() {
		s.Mark, s.Born = fmt.Sprintf("%d@%d", inode, born.UnixNano()), born
	}
	if exists(filepath.Join(dir, "commondir")) {
		s.Worktree = filepath.Base(dir)
	}
	return s, exists(filepath.Join(dir, "HEAD"))
}

// Identity returns what a new mission knows s by. It runs no git.
func (s Source) Identity() contract.Identity {
	seen, _ := Sight(s.Root)
	return contract.Identity{Mark: seen.Mark, Worktree: seen.Worktree}
}

// CommitsAt returns those of commits that the repository at root has, if git can tell.
func CommitsAt(ctx context.Context, root string, commits []git.ID) []git.ID {
	present, _ := git.User(root).Present(ctx, commits...)
	return present
}

// Relocate returns the history of a base that was captured when s lay elsewhere.
func (s Source) Relocate(h change.History) change.History {
	if h.Objects != "" {
		h.Objects = filepath.Join(s.CommonDir, "objects")
	}
	if h.Shallow != "" {
		h.Shallow = filepath.Join(s.CommonDir, "shallow")
	}
	return h
}

// ShareObjects gives p all the objects of another project, which takes no space, and its records of refs.
func (p *Project) ShareObjects(from *Project) error {
	if err := p.create(); err != nil {
		return err
	}
	return errors.Join(p.store.Share(from.store), p.shareRefs(from))
}

// MoveTo hands w, if it is there, to a project that has its objects.
func (w *Workspace) MoveTo(p *Project) (err error) {
	defer w.explain("move", &err)
	if !exists(w.StateDir()) {
		return nil
	}
	to := p.Workspace(w.name)
	if err := errors.Join(to.Remove(), os.MkdirAll(p.path(workspacesDir), 0o700)); err != nil {
		return err
	}
	return os.Rename(w.StateDir(), to.StateDir())
}
