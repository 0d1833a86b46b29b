package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/git"
)

// captured is the manifest of a capture. It has a single listing, in which each
// file is named by its whole path.
type captured struct {
	tree  change.Tree
	files listing
}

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
	d, err := newDraft(path)
	if err != nil {
		return err
	}
	defer d.discard()
	return d.save(c.tree, d.add(c.files))
}

// coarsestTick is the step of the coarsest file system clock, FAT's.
const coarsestTick = 2 * time.Second

// A freshFile is a file of the source that the last capture does not have.
type freshFile struct {
	file
	entry *entry // its ID is empty until it is stored
}

// record stores what differs from the last capture, and returns the new one.
func (p *Project) record(ctx context.Context, found *survey, last captured, settings git.Settings, started time.Time) (captured, error) {
	slices.SortFunc(found.files, func(a, b sourceFile) int { return cmp.Compare(a.path, b.path) })
	found.files = slices.CompactFunc(found.files, func(a, b sourceFile) bool { return a.path == b.path })
	var (
		next    = captured{files: make(listing, len(found.files))}
		rest    = last.files
		dropped listing
		fresh   []freshFile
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
			fresh = append(fresh, freshFile{f.file, e})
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
	next.tree, err = p.store.Edit(ctx, last.tree, func(ed *git.Editor) error {
		return found.disk.edit(ed, append(dropped, rest...), fresh)
	})
	return next, err
}

// edit takes the dropped files out of a tree, and puts the fresh ones in.
func (d *disk) edit(ed *git.Editor, dropped listing, fresh []freshFile) (err error) {
	for _, e := range dropped {
		if err := ed.Set(change.Path(e.name), git.Object{}); err != nil {
			return err
		}
	}
	for _, f := range fresh {
		if f.entry.ID != "" {
			err = ed.Set(f.path, f.entry.Object)
		} else {
			f.entry.ID, err = d.store(ed, f.file, f.path, f.entry.Mode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// storeInBulk stores the content of files, in parallel, and gives them their ids.
// A first capture need not ask the store which of them it has.
func (p *Project) storeInBulk(ctx context.Context, d *disk, files []freshFile, first bool) error {
	err := inParallel(files, func(part []freshFile) (err error) {
		for i := 0; i < len(part) && err == nil; i++ {
			part[i].entry.ID, err = d.digest(part[i].file, git.HashBlob)
			err = cmp.Or(err, ctx.Err())
		}
		return err
	})
	if err != nil {
		return err
	}
	stored := map[git.ID]bool{}
	if !first {
		ids := make([]git.ID, len(files))
		for i, f := range files {
			ids[i] = f.entry.ID
		}
		if ids, err = p.store.Present(ctx, ids...); err != nil {
			return err
		}
		for _, id := range ids {
			stored[id] = true
		}
	}
	var unstored []freshFile
	for _, f := range files {
		if !stored[f.entry.ID] {
			stored[f.entry.ID], unstored = true, append(unstored, f)
		}
	}
	return inParallel(unstored, func(part []freshFile) error {
		return p.store.AddBulk(len(part), func(b *git.Bulk) error {
			for _, f := range part {
				id, err := d.digest(f.file, b.Add)
				if err == nil && id != f.entry.ID {
					err = fmt.Errorf("read %s: %w", f.path.Display(), errChanged)
				}
				if err := cmp.Or(err, ctx.Err()); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
