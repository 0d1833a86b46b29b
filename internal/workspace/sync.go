package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"remit/internal/change"
	"remit/internal/git"
	"remit/internal/lists"
)

// Sync creates w, or makes it identical to a fresh checkout of tree whatever
// was done to it, even by a Sync that crashed. It leaves no .git directory.
//
// Untracked paths for which keep is true stay, with all below them, unless the
// tree needs their place. A nil keep keeps nothing. Calls of keep never overlap.
func (w *Workspace) Sync(ctx context.Context, tree change.Tree, keep func(change.Path) bool) (err error) {
	defer w.explain("sync", &err)
	return w.project.Mending(ctx, []change.Tree{tree}, func() error { return w.sync(ctx, tree, keep) })
}

func (w *Workspace) sync(ctx context.Context, tree change.Tree, keep func(change.Path) bool) error {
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
	objects := w.project.store.Reader(ctx)
	defer objects.Close()

	return writeManifest(w.manifestFile(), tree, func(next *manifestWriter) (span, error) {
		u := update{disk: d, last: last, next: next, objects: objects, limiter: newLimiter(), keep: keep}
		root := rootOf(tree)
		if err := u.directory(ctx, visit{file: file{path: top}, was: last.root, will: &root}); err != nil {
			return span{}, err
		}
		if last.tree() == tree && u.newest == 0 && last.file != nil {
			return span{}, errUnchanged
		}
		return root.below, w.awaitTick(ctx, u.newest)
	})
}

// create makes the directory of files, in place of anything else that is there.
func (w *Workspace) create() error {
	if info, err := os.Lstat(w.Dir()); err == nil && info.IsDir() {
		return nil
	}
	if err := w.project.create(); err != nil {
		return err
	}
	// Beside an old manifest, an empty directory would pass for the deletion of every file.
	if err := errors.Join(unlessAbsent(os.Remove(w.manifestFile())), unlessAbsent(os.Remove(w.Dir()))); err != nil {
		return err
	}
	return os.MkdirAll(w.Dir(), 0o700)
}

// awaitTick returns once the file system's clock has passed ctime. From then
// on, any change gives a path a stamp that the manifest does not have.
func (w *Workspace) awaitTick(ctx context.Context, ctime int64) error {
	probe := filepath.Join(w.StateDir(), "clock")
	for ctx.Err() == nil {
		if err := os.WriteFile(probe, []byte{0}, 0o600); err != nil {
			return err
		}
		now, err := stampAt(unix.AT_FDCWD, probe)
		// A clock that was set far back will not give this ctime again either.
		if err != nil || now.ctime > ctime || now.ctime < ctime-int64(coarsestTick) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return ctx.Err()
}

// An update brings a workspace to a tree, one directory at a time, and writes the next manifest as it goes.
type update struct {
	disk    *disk
	last    *manifest
	next    *manifestWriter
	objects *git.Reader
	limiter *semaphore.Weighted

	mu     sync.Mutex
	keep   func(change.Path) bool // nil keeps nothing
	newest int64                  // the latest ctime among the new stamps
}

// A visit is a directory to be updated.
type visit struct {
	file        // as it is on disk
	was  entry  // as the last manifest has it, if it does
	will *entry // as the tree has it; the update completes this
	kept bool   // its untracked paths all stay
}

// directory updates v and all below it.
func (u *update) directory(ctx context.Context, v visit) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	old, err := u.last.list(v.was)
	if err != nil {
		return err
	}
	want := old
	sameTree := v.will.ID == v.was.ID
	if !sameTree {
		if want, err = u.readTree(v, old); err != nil {
			return err
		}
	}
	sameNames := sameTree && v.matches(v.was)
	hasExtra := false
	if !sameNames {
		if hasExtra, err = u.clear(v.path, old, want, v.kept); err != nil {
			return err
		}
	}
	stale, below, err := u.compare(v, old, want)
	if err != nil {
		return err
	}
	if err := u.write(v.path, stale); err != nil {
		return err
	}
	if err := fanOut(u.limiter, below, func(v visit) error { return u.directory(ctx, v) }); err != nil {
		return err
	}

	v.will.below = u.next.add(want)
	switch {
	case hasExtra || v.path == top:
		// With a stamp, the next scan would not see the untracked paths that were kept.
		// The top directory's stamp would change anyway, each time .git is replaced.
		v.will.stamp = stamp{}
	case !sameNames || len(stale) > 0:
		v.will.stamp, err = u.stamp(u.disk, v.path)
	}
	return err
}

// readTree returns the listing that v will have, with the stamps in old that still hold.
func (u *update) readTree(v visit, old listing) (listing, error) {
	entries, err := u.objects.Tree(v.will.ID)
	want := make(listing, len(entries))
	for i, e := range entries {
		name := string(e.Path)
		if !git.ValidPath(e.Path) || strings.Contains(name, "/") {
			return nil, forbidden(join(v.path, name))
		}
		want[i] = old.find(name, e.Mode == git.Directory)
		if want[i].Object != e.Object {
			want[i] = entry{name: name, Object: e.Object}
		}
	}
	return want, err
}

// clear sweeps the names in dir that want lacks, and reports whether any of them remains. It lists
// dir, because on some file systems lstat also finds a name in the wrong case.
func (u *update) clear(dir change.Path, old, want listing, kept bool) (hasExtra bool, err error) {
	children, err := u.disk.children(dir)
	if err != nil {
		return false, err
	}
	for _, child := range children {
		if _, name := split(child); want.has(name) {
			continue
		}
		remains, err := u.sweep(child, old, kept)
		if err != nil {
			return false, err
		}
		hasExtra = hasExtra || remains
	}
	return hasExtra, nil
}

// sweep removes p, and reports whether any of it remains. siblings is the last tree's listing of the
// directory that p is in. The files of that tree are always removed. Anything else stays if it is
// kept, or lies in a directory that is kept.
func (u *update) sweep(p change.Path, siblings listing, kept bool) (remains bool, err error) {
	if !kept && (u.keep == nil || p == gitDir || len(p) > maxPath) {
		return false, removeAll(u.disk.Root, string(p))
	}
	st, err := u.disk.stamp(p)
	if err != nil || !st.exists() {
		return false, err
	}
	_, name := split(p)
	was := siblings.find(name, st.isDir())
	if was.Exists() && !st.isDir() {
		return false, u.disk.Remove(string(p))
	}
	kept = kept || u.keeps(p)
	switch {
	case kept && !was.Exists():
		return true, nil
	case !st.isDir():
		return false, u.disk.Remove(string(p))
	}
	old, err := u.last.list(was)
	if err := errors.Join(err, u.disk.mkdir(p)); err != nil {
		return false, err
	}
	if remains, err := u.clear(p, old, nil, kept); err != nil || remains || kept {
		return true, err
	}
	return false, u.disk.Remove(string(p))
}

func (u *update) keeps(p change.Path) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.keep != nil && u.keep(p)
}

// compare returns the blobs of want that must be written, and makes its directories.
func (u *update) compare(v visit, old, want listing) (stale []*entry, below []visit, err error) {
	at := cursor{disk: u.disk}
	defer at.close()
	for i := range want {
		e := &want[i]
		st, err := at.stamp(v.path, e.name)
		if err != nil {
			return nil, nil, err
		}
		if e.Mode != git.Directory {
			if !st.matches(*e) {
				stale = append(stale, e)
			}
			continue
		}
		sub := visit{file: file{join(v.path, e.name), st}, was: old.find(e.name, true), will: e}
		sub.kept = v.kept || st.isDir() && !sub.was.Exists() && u.keeps(sub.path)
		if !st.isPlainDir() {
			if err := u.disk.mkdir(sub.path); err != nil {
				return nil, nil, err
			}
			sub.stamp = stamp{}
		}
		below = append(below, sub)
	}
	return stale, below, nil
}

// write checks out blobs in dir, and stamps them.
func (u *update) write(dir change.Path, blobs []*entry) error {
	if len(blobs) == 0 {
		return nil
	}
	// With dir open, the path of each file is a single name to look up.
	d, err := u.disk.below(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	entries := lists.Map(blobs, func(e *entry) git.Entry {
		return git.Entry{Path: change.Path(e.name), Object: e.Object}
	})
	if err := u.objects.Read(entries, d.replace); err != nil {
		return err
	}
	for i, blob := range blobs {
		if blob.stamp, err = u.stamp(d, entries[i].Path); err != nil {
			return err
		}
	}
	return nil
}

// stamp takes a stamp for the next manifest.
func (u *update) stamp(d *disk, p change.Path) (stamp, error) {
	st, err := d.stamp(p)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.newest = max(u.newest, st.ctime)
	return st, err
}
