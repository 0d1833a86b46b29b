package workspace

import (
	"context"
	"strings"
	"sync"

	"remit/internal/change"
	"remit/internal/git"
)

// An update brings a workspace to a tree, a directory at a time, and drafts
// its next manifest on the way.
type update struct {
	disk    *disk
	last    *manifest
	next    *draft
	sweeper *sweeper
	objects *readers
	limiter limiter

	mu     sync.Mutex
	newest int64 // the latest ctime among the new stamps
}

// A visit is a directory to be updated.
type visit struct {
	file        // as it is on disk
	was  entry  // as the last manifest has it, if it does
	will *entry // as the tree has it; the update completes this
	kept bool   // all that is untracked in it stays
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
	want, sameTree := old, v.will.ID == v.was.ID
	if !sameTree {
		if want, err = u.readTree(ctx, v, old); err != nil {
			return err
		}
	}
	sameNames, tidy := sameTree && v.matches(v.was), true
	if !sameNames {
		if tidy, err = u.clear(v, old, want); err != nil {
			return err
		}
	}
	stale, below, err := u.compare(v, old, want)
	if err != nil {
		return err
	}
	if err := u.write(ctx, v.path, stale); err != nil {
		return err
	}
	if err := share(u.limiter, below, func(v visit) error { return u.directory(ctx, v) }); err != nil {
		return err
	}

	v.will.below = u.next.add(want)
	switch {
	case !tidy || v.path == top:
		// A stamp would hide what was kept from the next scan. That of the top
		// would change with every .git.
		v.will.stamp = stamp{}
	case !sameNames || len(stale) > 0:
		v.will.stamp, err = u.stamp(u.disk, v.path)
	}
	return err
}

// readTree returns the listing that v will have, with the stamps in old that still hold.
func (u *update) readTree(ctx context.Context, v visit, old listing) (listing, error) {
	var entries []git.Entry
	err := u.objects.use(ctx, func(r *git.Reader) (err error) {
		entries, err = r.Tree(v.will.ID)
		return err
	})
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

// clear removes the names in v that want lacks, and reports whether all went.
// An lstat could not tell them: it finds a name in the wrong case on some file systems.
func (u *update) clear(v visit, old, want listing) (tidy bool, err error) {
	children, err := u.disk.children(v.path)
	if err != nil {
		return false, err
	}
	tidy = true
	for _, p := range children {
		if _, name := split(p); want.has(name) {
			continue
		}
		remains := v.kept
		if !v.kept {
			if err := u.sweeper.removeTracked(p, old); err != nil {
				return false, err
			}
			if remains, err = u.sweeper.sweep(p); err != nil {
				return false, err
			}
		}
		tidy = tidy && !remains
	}
	return tidy, nil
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
		sub.kept = v.kept || st.isDir() && !sub.was.Exists() && u.sweeper.keeps(sub.path)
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
func (u *update) write(ctx context.Context, dir change.Path, blobs []*entry) error {
	if len(blobs) == 0 {
		return nil
	}
	// From its own directory, a file takes one step to reach.
	d, err := u.disk.below(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	entries := make([]git.Entry, len(blobs))
	for i, e := range blobs {
		entries[i] = git.Entry{Path: change.Path(e.name), Object: e.Object}
	}
	err = u.objects.use(ctx, func(r *git.Reader) error { return r.Read(entries, d.replace) })
	for i := 0; i < len(blobs) && err == nil; i++ {
		blobs[i].stamp, err = u.stamp(d, entries[i].Path)
	}
	return err
}

// stamp takes a stamp for the next manifest.
func (u *update) stamp(d *disk, p change.Path) (stamp, error) {
	st, err := d.stamp(p)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.newest = max(u.newest, st.ctime)
	return st, err
}
