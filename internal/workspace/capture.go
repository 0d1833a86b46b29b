package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
)

// Capture stores the work tree as the user sees it: the tracked files that are
// there, and the untracked files that git does not ignore. Untracked files for
// which withhold is true stay out; nil withholds nothing.
func (p *Project) Capture(ctx context.Context, src Source, withhold func(change.Path) bool) (change.Base, error) {
	lock, err := p.lock(ctx)
	if err != nil {
		return change.Base{}, err
	}
	defer lock.Close()

	const attempts = 3
	for range attempts {
		var base change.Base
		base, err = p.capture(ctx, src, withhold)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrPermission) {
			return change.Base{}, fault.New(fault.Unavailable, "cannot capture %s: %w", src.Root, err).
				WithHint("check the permissions of %s, or have git ignore it", pathErr.Path)
		}
		if !errors.Is(err, errUnsteady) {
			return base, err
		}
	}
	return change.Base{}, fault.New(fault.Unavailable, "cannot capture %s: %w", src.Root, err).
		WithHint("stop what is writing to that file, or have git ignore it")
}

func (p *Project) capture(ctx context.Context, src Source, withhold func(change.Path) bool) (change.Base, error) {
	started := time.Now()
	d, err := openDisk(src.Root)
	if err != nil {
		return change.Base{}, fmt.Errorf("capture: %w", err)
	}
	defer d.Close()

	var (
		found    = survey{disk: d, store: p.store, withhold: withhold, dirs: pathSet{top: true}}
		last     *manifest
		head     git.ID
		settings git.Settings
		g        errgroup.Group
	)
	g.Go(func() error { return found.repository(ctx, src.repo(), top, true) })
	g.Go(func() (err error) { last, err = loadOrEmpty(p.path(captureFile)); return err })
	g.Go(func() (err error) { settings, err = src.repo().Settings(ctx); return err })
	g.Go(func() (err error) {
		if head, err = src.repo().Commit(ctx, "HEAD"); errors.Is(err, git.ErrMissing) {
			return nil
		}
		return err
	})
	_, err = git.Version(ctx)
	if err := errors.Join(err, g.Wait()); err != nil {
		return change.Base{}, err
	}

	next, err := p.record(ctx, &found, last, settings, started)
	if err != nil {
		return change.Base{}, err
	}
	if next.tree != last.tree || !maps.Equal(next.entries, last.entries) {
		if err := next.save(p.path(captureFile)); err != nil {
			return change.Base{}, err
		}
	}
	return change.Base{
		Tree:     next.tree,
		Commit:   string(head),
		Nested:   sorted(found.nested),
		Withheld: sorted(found.withheld),
		History:  src.history(head),
		Excludes: src.excludes(settings),
	}, p.markRecent(next.tree)
}

// coarsestTick is the step of the coarsest file system clock, FAT's.
const coarsestTick = 2 * time.Second

// record stores what differs from the last capture, and returns the new manifest.
func (p *Project) record(ctx context.Context, found *survey, last *manifest, settings git.Settings, started time.Time) (*manifest, error) {
	next := &manifest{entries: make(map[change.Path]entry, len(found.files))}
	var fresh []file
	for _, f := range found.files {
		old := last.entries[f.path]
		e := entry{git.Object{Mode: modeOf(f.stamp, f.indexed, settings), ID: old.ID}, f.stamp}
		same, err := found.disk.holds(f.file, old)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		if !same || e.Mode != old.Mode {
			fresh = append(fresh, f.file)
		}
		// A file this new could change again within the same tick.
		if max(e.ctime, e.mtime) >= started.Add(-coarsestTick).UnixNano() {
			e.ctime = 0
		}
		next.entries[f.path] = e
	}
	var err error
	next.tree, err = p.store.Edit(ctx, last.tree, func(ed *git.Editor) (err error) {
		for path := range last.entries {
			if _, ok := next.entries[path]; !ok {
				if err := ed.Set(path, git.Object{}); err != nil {
					return err
				}
			}
		}
		for _, f := range fresh {
			e := next.entries[f.path]
			if e.ID, err = found.disk.store(ed, f, f.path, e.Mode); err != nil {
				return err
			}
			next.entries[f.path] = e
		}
		return nil
	})
	return next, err
}

// modeOf returns the mode of a file in the source. Where executable bits mean
// nothing, the file keeps the mode that it is known by.
func modeOf(s stamp, known git.Mode, settings git.Settings) git.Mode {
	switch {
	case settings.FileMode || !s.kind().IsFile():
		return s.kind()
	case known.IsFile():
		return known
	}
	return git.Regular
}
