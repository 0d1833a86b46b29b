package workspace

import (
	"cmp"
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
	"remit/internal/lists"
)

// Capture stores the work tree as the user sees it: the tracked files that are
// there, and the untracked files that git does not ignore. Untracked files for
// which withhold is true stay out, as under [Rules.Withhold]; nil withholds nothing.
func (p *Project) Capture(ctx context.Context, src Source, withhold func(change.Path) bool) (change.Base, error) {
	unlock, err := p.lock(ctx)
	if err != nil {
		return change.Base{}, err
	}
	defer unlock()

	const attempts = 3
	for range attempts {
		var base change.Base
		err = p.Mending(ctx, nil, func() (err error) {
			base, err = p.capture(ctx, src, withhold)
			return err
		})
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
		found    = survey{disk: d, dirs: newView(d, nil), store: p.store, withhold: withhold}
		last     captured
		lastErr  error
		head     git.ID
		settings git.Settings
		like     git.Likeness
		g        errgroup.Group
	)
	found.early = sync.OnceValue(func() listing {
		last, lastErr = p.lastCapture()
		return found.restamp(last.files)
	})
	g.Go(func() error { return found.repository(ctx, src.Git(), top, true) })
	g.Go(func() error { found.early(); return lastErr })
	g.Go(func() (err error) { settings, err = src.Git().Settings(ctx); return err })
	g.Go(func() (err error) {
		if like, err = src.Git().Likeness(ctx); err != nil || like.Tip != "" {
			head = like.Tip
			return err
		}
		if head, err = src.Git().Commit(ctx, "HEAD"); errors.Is(err, git.ErrMissing) {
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
	history, err := p.history(src, head, like, settings)
	if err != nil {
		return change.Base{}, err
	}
	return change.Base{
		Tree:     next.tree,
		Commit:   string(head),
		Nested:   sorted(found.nested),
		Withheld: sorted(found.withheld),
		History:  history,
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

// A survey finds the files of the source that belong in a base.
type survey struct {
	disk     *disk
	store    git.Store
	withhold func(change.Path) bool
	dirs     *view // of the directories that the files are in
	// early returns the stamps that were taken while git was listing the files.
	early func() listing

	files            []sourceFile
	nested, withheld []change.Path
}

type sourceFile struct {
	file
	indexed git.Mode // zero if untracked
}

// repository adds the files of the repository at dir. What a repository tracks
// counts as tracked only if the source in turn tracks that repository.
func (s *survey) repository(ctx context.Context, repo git.Repo, dir change.Path, tracked bool) error {
	listed, err := repo.List(ctx)
	if err != nil && dir != top {
		// A submodule may have files, and no repository that works.
		listed, err = s.store.Over(s.disk.abs(dir)).List(ctx)
	}
	if err != nil {
		return err
	}
	for i := range listed {
		listed[i].Path = join(dir, listed[i].Path)
	}
	stamps, err := s.stamps(listed)
	if err != nil {
		return err
	}
	s.files = slices.Grow(s.files, len(listed))
	for i, l := range listed {
		isTracked := tracked && l.Mode != 0
		switch st := stamps[i]; {
		case l.Repository && !st.isBlob():
			s.nested = append(s.nested, l.Path)
			if err := s.descend(ctx, file{l.Path, st}, isTracked); err != nil {
				return err
			}
		case !st.isBlob(), l.Mode == 0 && !git.ValidPath(l.Path):
		case !isTracked && s.disk.withholds(file{l.Path, st}, s.withhold):
			s.withheld = append(s.withheld, l.Path)
		default:
			s.files = append(s.files, sourceFile{file{l.Path, st}, l.Mode})
		}
	}
	return nil
}

func (s *survey) descend(ctx context.Context, dir file, tracked bool) error {
	if !dir.isDir() {
		return nil
	}
	if children, err := s.disk.children(dir.path); len(children) == 0 {
		return err
	}
	return s.repository(ctx, git.Nested(s.disk.abs(dir.path)), dir.path, tracked)
}

// stamps looks at all paths in parallel. One that lies behind a symbolic link,
// as when a link has replaced a tracked directory, is not there.
func (s *survey) stamps(listed []git.Listed) ([]stamp, error) {
	stamps, early := make([]stamp, len(listed)), s.early()
	rest := early
	var unstamped []int
	for i, l := range listed {
		if dir, err := s.dirs.look(parent(l.Path)); err != nil {
			return nil, err
		} else if !dir.isDir() {
			continue
		}
		// Git lists the tracked paths in order, so most need no search.
		if len(rest) > 0 && rest[0].name == string(l.Path) {
			stamps[i], rest = rest[0].stamp, rest[1:]
		} else if at, found := early.search(string(l.Path)); found {
			stamps[i], rest = early[at].stamp, early[at+1:]
		}
		if !stamps[i].exists() {
			unstamped = append(unstamped, i)
		}
	}
	return stamps, inParallel(unstamped, func(part []int) (err error) {
		at := cursor{disk: s.disk}
		defer at.close()
		for _, i := range part {
			if stamps[i], err = at.stamp(split(listed[i].Path)); err != nil {
				return err
			}
		}
		return nil
	})
}

// restamp looks at the files of the last capture, which are named by their
// paths, and returns them with the stamps that they have now. What cannot be
// looked at is left for the survey to report, if git lists it.
func (s *survey) restamp(last listing) listing {
	var dirs sync.WaitGroup
	defer dirs.Wait()
	dirs.Go(func() {
		for _, e := range last {
			_, _ = s.dirs.look(parent(change.Path(e.name)))
		}
	})
	files := slices.Clone(last)
	_ = inParallel(files, func(part []entry) error {
		at := cursor{disk: s.disk}
		defer at.close()
		for i := range part {
			part[i].stamp, _ = at.stamp(split(part[i].file().path))
		}
		return nil
	})
	return files
}

// captured is the manifest of a capture. It has a single listing, in which each
// file is named by its whole path.
type captured struct {
	tree  change.Tree
	files listing
}

// file returns the file that an entry of a capture stands for.
func (e entry) file() file { return file{change.Path(e.name), e.stamp} }

func (p *Project) lastCapture() (captured, error) {
	m, err := openOrEmpty(p.path(captureFile))
	if err != nil {
		return captured{}, err
	}
	defer m.close()
	files, err := m.list(m.root)
	return captured{m.tree(), files}, err
}

func (c captured) save(path string) error {
	return writeManifest(path, c.tree, func(d *draft) (span, error) { return d.add(c.files), nil })
}

// coarsestTick is the step of the coarsest file system clock, FAT's.
const coarsestTick = 2 * time.Second

// record stores what differs from the last capture, and returns the new one.
func (p *Project) record(ctx context.Context, found *survey, last captured, settings git.Settings, started time.Time) (captured, error) {
	slices.SortFunc(found.files, func(a, b sourceFile) int { return cmp.Compare(a.path, b.path) })
	found.files = slices.CompactFunc(found.files, func(a, b sourceFile) bool { return a.path == b.path })
	var (
		next    = captured{files: make(listing, len(found.files))}
		rest    = last.files
		dropped listing
		fresh   []*entry // the last capture lacks them, so they have no ID until they are stored
	)
	for i, f := range found.files {
		var old entry
		for ; len(rest) > 0 && rest[0].name <= string(f.path); rest = rest[1:] {
			if rest[0].name == string(f.path) {
				old = rest[0]
			} else {
				dropped = append(dropped, rest[0])
			}
		}
		e := &next.files[i]
		*e = entry{name: string(f.path), Object: git.Object{Mode: modeOf(f.stamp, f.indexed, settings)}, stamp: f.stamp}
		switch same, err := found.disk.holds(f.file, old); {
		case err != nil || ctx.Err() != nil:
			return captured{}, errors.Join(err, ctx.Err())
		case same && e.Mode == old.Mode:
			e.ID = old.ID
		default:
			fresh = append(fresh, e)
		}
		// A file this new could change again within the same tick.
		if max(e.ctime, e.mtime) >= started.Add(-coarsestTick).UnixNano() {
			e.ctime = 0
		}
	}
	if len(fresh) >= fewestToShare {
		if err := p.storeInBulk(ctx, found.disk, fresh, len(last.files) == 0); err != nil {
			return captured{}, err
		}
	}
	var err error
	next.tree, err = p.store.Edit(ctx, last.tree, func(ed *git.Editor) (err error) {
		for _, e := range append(dropped, rest...) {
			ed.Set(change.Path(e.name), git.Object{})
		}
		for _, e := range fresh {
			if f := e.file(); e.ID != "" {
				ed.Set(f.path, e.Object)
			} else if e.ID, err = found.disk.store(ed, f, f.path, e.Mode); err != nil {
				return err
			}
		}
		return nil
	})
	return next, err
}

// storeInBulk stores the content of files, in parallel, and gives them their ids.
// A first capture need not ask the store which of them it has.
func (p *Project) storeInBulk(ctx context.Context, d *disk, files []*entry, first bool) error {
	err := inParallel(files, func(part []*entry) (err error) {
		for i := 0; i < len(part) && err == nil; i++ {
			part[i].ID, err = d.digest(part[i].file(), git.HashBlob)
			err = cmp.Or(err, ctx.Err())
		}
		return err
	})
	var present []git.ID
	if err == nil && !first {
		present, err = p.store.Present(ctx, lists.Map(files, func(f *entry) git.ID { return f.ID })...)
	}
	if err != nil {
		return err
	}
	stored := map[git.ID]bool{}
	for _, id := range present {
		stored[id] = true
	}
	var unstored []*entry
	for _, f := range files {
		if !stored[f.ID] {
			stored[f.ID], unstored = true, append(unstored, f)
		}
	}
	return inParallel(unstored, func(part []*entry) error {
		return p.store.AddBulk(len(part), func(b *git.Bulk) error {
			for _, f := range part {
				id, err := d.digest(f.file(), b.Add)
				if err == nil && id != f.ID {
					err = fmt.Errorf("read %s: %w", f.file().path.Display(), errChanged)
				}
				if err := cmp.Or(err, ctx.Err()); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
