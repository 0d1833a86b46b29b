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

// Inspect looks at the repository whose work tree is root, if there is one. It runs
// no git, and so knows nothing of its history.
func Inspect(root string) (s contract.Sighting, found bool) {
	dir := gitDirOf(root)
	s.Root = root
	// An inode number is soon reused, so the mark includes when the inode was made.
	if inode, born := birth(dir); !born.IsZero() {
		s.Mark = fmt.Sprintf("%d@%d", inode, born.UnixNano())
		s.Born = born
	}
	if exists(filepath.Join(dir, "commondir")) {
		s.Worktree = filepath.Base(dir)
	}
	return s, exists(filepath.Join(dir, "HEAD"))
}

// Identity returns the marks by which a new mission recognises s later. It runs no git.
func (s Source) Identity() contract.Identity {
	seen, _ := Inspect(s.Root)
	return contract.Identity{Mark: seen.Mark, Worktree: seen.Worktree}
}

// CommitsAt returns those of commits that the repository at root has, if git can tell.
func CommitsAt(ctx context.Context, root string, commits []git.ID) []git.ID {
	present, _ := git.User(root).Present(ctx, commits...)
	return present
}

// Relocate returns h with its paths pointing into s, for a base that was captured before the repository moved.
func (s Source) Relocate(h change.History) change.History {
	if h.Objects != "" {
		h.Objects = filepath.Join(s.CommonDir, "objects")
	}
	if h.Shallow != "" {
		h.Shallow = filepath.Join(s.CommonDir, "shallow")
	}
	return h
}

// ShareObjects gives p all the objects and records of refs of another project. The objects are hard
// links, and take no space.
func (p *Project) ShareObjects(from *Project) error {
	if err := p.create(); err != nil {
		return err
	}
	return errors.Join(p.store.Share(from.store), p.shareRefs(from))
}

// MoveTo moves w, if it exists, into the project p, which must already have its objects.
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
