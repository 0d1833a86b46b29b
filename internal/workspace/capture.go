package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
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
		if !errors.Is(err, errChanged) {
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
		last     captured
		lastErr  error
		head     git.ID
		settings git.Settings
		g        errgroup.Group
	)
	found.early = sync.OnceValue(func() listing {
		last, lastErr = p.lastCapture()
		return found.restamp(last.files)
	})
	g.Go(func() error { return found.repository(ctx, src.repo(), top, true) })
	g.Go(func() error { found.early(); return lastErr })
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
	if next.tree != last.tree || !slices.Equal(next.files, last.files) {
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
