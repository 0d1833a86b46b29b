package workspace

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"remit/internal/change"
	"remit/internal/git"
)

// Sync creates w, or makes it identical to a fresh checkout of tree whatever
// was done to it, even by a Sync that crashed. It leaves no .git directory.
//
// Untracked paths for which keep is true stay, with all below them, unless the
// tree needs their place. A nil keep keeps nothing. It is never called twice at once.
func (w *Workspace) Sync(ctx context.Context, tree change.Tree, keep func(change.Path) bool) (err error) {
	defer w.explain("sync", &err)
	if err := w.create(); err != nil {
		return err
	}
	d, err := w.open()
	if err != nil {
		return err
	}
	defer d.Close()
	last, err := openOrEmpty(w.manifestFile())
	if err != nil {
		return err
	}
	defer last.close()
	next, err := newDraft(w.manifestFile())
	if err != nil {
		return err
	}
	defer next.discard()

	u := update{
		disk: d, last: last, next: next, limiter: newLimiter(),
		sweeper: &sweeper{disk: d, last: last, keep: keep},
		objects: &readers{store: w.project.store},
	}
	defer u.objects.close()
	root := entry{Object: git.Object{Mode: git.Directory, ID: git.ID(tree)}}
	if err := u.directory(ctx, visit{file: file{path: top}, was: last.root, will: &root}); err != nil {
		return err
	}
	if last.tree() == tree && u.newest == 0 && last.file != nil {
		return nil
	}
	if err := w.awaitTick(ctx, u.newest); err != nil {
		return err
	}
	return next.save(tree, root.below)
}

// create makes the directory of files, in place of anything else that is there.
func (w *Workspace) create() error {
	if info, err := os.Lstat(w.Dir()); err == nil && info.IsDir() {
		return nil
	}
	if err := w.project.create(); err != nil {
		return err
	}
	if err := unlessAbsent(os.Remove(w.Dir())); err != nil {
		return err
	}
	return os.MkdirAll(w.Dir(), 0o700)
}

// awaitTick returns once the file system's clock has passed ctime. From then
// on, any change gives a path a stamp that the manifest does not have.
func (w *Workspace) awaitTick(ctx context.Context, ctime int64) error {
	probe := filepath.Join(w.home(), "clock")
	for ctx.Err() == nil {
		if err := os.WriteFile(probe, []byte{0}, 0o600); err != nil {
			return err
		}
		var st unix.Stat_t
		if err := unix.Stat(probe, &st); err != nil {
			return err
		}
		// A clock that was set back has left ctime just as surely.
		if now := stampOf(&st).ctime; now > ctime || now < ctime-int64(coarsestTick) {
			return nil
		}
		time.Sleep(time.Millisecond)
	}
	return ctx.Err()
}
