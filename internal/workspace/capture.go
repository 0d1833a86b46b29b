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
		meta     git.Metadata
		g        errgroup.Group
	)
	found.early = sync.OnceValue(func() listing {
		last, lastErr = p.lastCapture()
		return found.restamp(last.files)
	})
	g.Go(func() error { return found.repository(ctx, src.Git(), top, true) })
	g.Go(func() error {
		found.early()
		return lastErr
	})
	g.Go(func() (err error) {
		settings, err = src.Git().Settings(ctx)
		return err
	})
	g.Go(func() (err error) {
		meta, head, err = readHead(ctx, src.Git())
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
	history, err := p.history(src, head, meta, settings)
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

// readHead returns the metadata of repo and the commit at HEAD, which is empty before the first commit.
func readHead(ctx context.Context, repo git.Repo) (git.Metadata, git.ID, error) {
	meta, err := repo.Metadata(ctx)
	if err != nil || meta.Tip != "" {
		return meta, meta.Tip, err
	}
	head, err := repo.Commit(ctx, "HEAD")
	if errors.Is(err, git.ErrMissing) {
		return meta, "", nil
	}
	return meta, head, err
}

// modeOf returns the mode of a file in the source. If git is told not to trust executable bits, a
// regular file keeps the known mode, which is the one that the index or a tree has for it.
func modeOf(s stamp, known git.Mode, settings git.Settings) git.Mode {
	switch {
	case settings.FileMode || !s.kind().IsFile():
		return s.kind()
	case known.IsFile():
		return known
	}
	return git.Regular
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
	return writeManifest(path, c.tree, func(mw *manifestWriter) (span, error) { return mw.add(c.files), nil })
}

// coarsestTick is the step of the coarsest file system clock, FAT's.
const coarsestTick = 2 * time.Second

// record stores what differs from the last capture, and returns the new one.
func (p *Project) record(
	ctx context.Context, found *survey, last captured, settings git.Settings, started time.Time,
) (captured, error) {
	slices.SortFunc(found.files, func(a, b sourceFile) int { return cmp.Compare(a.path, b.path) })
	found.files = slices.CompactFunc(found.files, func(a, b sourceFile) bool { return a.path == b.path })
	var (
		next    = captured{files: make(listing, len(found.files))}
		rest    = last.files
		dropped listing
		fresh   []*entry // new or changed files, which have no ID until they are stored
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
		*e = entry{name: string(f.path), stamp: f.stamp}
		e.Mode = modeOf(f.stamp, f.indexed, settings)
		same, err := found.disk.holds(f.file, old)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return captured{}, err
		}
		if same && e.Mode == old.Mode {
			e.ID = old.ID
		} else {
			fresh = append(fresh, e)
		}
		// A file this new could change again within the same tick and keep its stamp.
		// Without a ctime it matches nothing, so the next capture reads it again.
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
			f := e.file()
			if e.ID != "" {
				ed.Set(f.path, e.Object)
				continue
			}
			if e.ID, err = found.disk.store(ed, f, f.path, e.Mode); err != nil {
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
		for _, f := range part {
			f.ID, err = d.digest(f.file(), git.HashBlob)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	var present []git.ID
	if !first {
		present, err = p.store.Present(ctx, lists.Map(files, func(f *entry) git.ID { return f.ID })...)
		if err != nil {
			return err
		}
	}
	stored := map[git.ID]bool{}
	for _, id := range present {
		stored[id] = true
	}
	var unstored []*entry
	for _, f := range files {
		if !stored[f.ID] {
			stored[f.ID] = true
			unstored = append(unstored, f)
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
