package workspace

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"remit/internal/change"
	"remit/internal/git"
)

// Sync creates w, or makes it identical to a fresh checkout of tree whatever
// was done to it, even by a Sync that crashed. It leaves no .git directory.
//
// Untracked paths for which keep is true stay, with all below them, unless the
// tree needs their place. A nil keep keeps nothing.
func (w *Workspace) Sync(ctx context.Context, tree change.Tree, keep func(change.Path) bool) error {
	if err := w.sync(ctx, tree, keep); err != nil {
		return fmt.Errorf("sync workspace %s: %w", w.name, err)
	}
	return nil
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
	m, err := loadOrEmpty(w.manifestFile())
	if err != nil {
		return err
	}
	deltas, err := w.project.store.Deltas(ctx, m.tree, tree, git.WithDirectories)
	if err != nil {
		return err
	}
	found, err := scan(ctx, d, m)
	if err != nil {
		return err
	}

	u := update{disk: d, manifest: m, keep: keep, stale: pathSet{}, unstamped: setOf(found.listed)}
	if err := u.clear(found, deltas); err != nil {
		return err
	}
	if err := u.fill(ctx, w.project.store); err != nil {
		return err
	}
	if err := u.stampDirectories(); err != nil {
		return err
	}
	if m.tree == tree && u.newest == 0 && w.Exists() {
		return nil
	}
	m.tree = tree
	if err := w.awaitTick(ctx, u.newest); err != nil {
		return err
	}
	return m.save(w.manifestFile())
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

// An update brings a workspace, and its manifest in memory, to another tree.
type update struct {
	disk     *disk
	manifest *manifest
	keep     func(change.Path) bool

	stale     pathSet // entries to be written
	unstamped pathSet // directories that need a new stamp
	newest    int64   // the latest ctime among the new stamps
}

// clear removes what must go, and enters the new tree in the manifest.
func (u *update) clear(found drift, deltas []git.Delta) error {
	// What is gone must not be removed: a link may stand where its parent was.
	gone := setOf(found.gone)
	maps.Copy(u.stale, gone)
	for _, f := range found.touched {
		u.stale[f.path] = true
	}
	leftovers := make([]change.Path, 0, len(found.extra))
	for _, f := range found.extra {
		leftovers = append(leftovers, f.path)
	}
	for _, d := range deletionsFirst(deltas) {
		u.unstamped[parent(d.Path)] = true
		switch {
		case d.Old.Mode == git.Directory && d.New.Exists():
		case d.New.Exists():
			u.manifest.entries[d.Path], u.stale[d.Path] = entry{Object: d.New}, true
		default:
			delete(u.manifest.entries, d.Path)
			delete(u.stale, d.Path)
			if gone[d.Path] {
				continue
			}
			if d.Old.Mode == git.Directory {
				leftovers = append(leftovers, d.Path)
			} else if err := u.disk.Remove(string(d.Path)); err != nil {
				return err
			}
		}
	}
	for _, p := range leftovers {
		if _, err := u.sweep(p); err != nil {
			return err
		}
	}
	return nil
}

// sweep removes the untracked path p but for what is kept, and reports whether
// any of it remains.
func (u *update) sweep(p change.Path) (remains bool, err error) {
	if u.keep == nil || p == gitDir || len(p) > maxPath {
		return false, removeAll(u.disk.Root, string(p))
	}
	st, err := u.disk.stamp(p)
	if err != nil || !st.exists() || u.keep(p) {
		return st.exists(), err
	}
	if st.isDir() {
		if err := u.disk.mkdir(p); err != nil {
			return false, err
		}
		children, err := u.disk.children(p)
		if err != nil {
			return false, err
		}
		for _, child := range children {
			kept, err := u.sweep(child)
			if err != nil {
				return false, err
			}
			remains = remains || kept
		}
	}
	if remains {
		return true, nil
	}
	return false, u.disk.Remove(string(p))
}

// fill writes the stale entries.
func (u *update) fill(ctx context.Context, store git.Store) error {
	var blobs []git.Entry
	for _, p := range slices.Sorted(maps.Keys(u.stale)) {
		u.unstamped[parent(p)] = true
		if e := u.manifest.entries[p]; e.Mode == git.Directory {
			u.unstamped[p] = true
		} else {
			blobs = append(blobs, git.Entry{Path: p, Object: e.Object})
		}
	}
	maps.DeleteFunc(u.unstamped, func(p change.Path, _ bool) bool { return u.manifest.entries[p].Mode != git.Directory })
	if err := u.disk.checkout(ctx, store, slices.Collect(maps.Keys(u.unstamped)), blobs); err != nil {
		return err
	}
	for _, e := range blobs {
		st, err := u.disk.stamp(e.Path)
		if err != nil {
			return err
		}
		u.enter(e.Path, entry{e.Object, st})
	}
	return nil
}

func (u *update) stampDirectories() error {
	for dir := range u.unstamped {
		children, err := u.disk.children(dir)
		if err != nil {
			return err
		}
		e := entry{Object: git.Object{Mode: git.Directory}}
		// A stamp would hide what was kept from the next scan.
		if !slices.ContainsFunc(children, func(p change.Path) bool { return !u.manifest.entries[p].Exists() }) {
			if e.stamp, err = u.disk.stamp(dir); err != nil {
				return err
			}
		}
		u.enter(dir, e)
	}
	return nil
}

func (u *update) enter(p change.Path, e entry) {
	u.manifest.entries[p] = e
	u.newest = max(u.newest, e.ctime)
}
