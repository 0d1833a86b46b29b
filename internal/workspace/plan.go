package workspace

import (
	"context"
	"errors"
	"fmt"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/lists"
)

// ErrConflict is the cause of the error when the user's edits clash with the change.
var ErrConflict = errors.New("the change conflicts with the work tree")

// PlanApply plans to write the change from base to tree into the work tree,
// which it only reads. Edits that clash with the change, and anything that
// stands in its way, are a [fault.Conflict] that names the paths.
func (p *Project) PlanApply(ctx context.Context, src Source, base, tree change.Tree) (change.Plan, error) {
	unlock, err := p.lock(ctx)
	if err != nil {
		return change.Plan{}, err
	}
	defer unlock()
	t, err := p.openTarget(ctx, src, base, tree)
	if err != nil {
		return change.Plan{}, err
	}
	defer t.Close()

	before, err := p.observe(ctx, t, base)
	if err != nil {
		return change.Plan{}, err
	}
	after, err := p.mergeRest(ctx, t.deltas, base, before, tree)
	if err != nil {
		return change.Plan{}, err
	}
	writes, err := p.store.Deltas(ctx, before, after, git.FilesOnly)
	if err != nil {
		return change.Plan{}, err
	}
	if err := t.checkWay(writes); err != nil {
		return change.Plan{}, err
	}
	return change.Plan{Before: before, After: after, Merged: after != tree}, nil
}

// mergeRest merges into before the deltas that it does not hold yet. If the applied deltas took part
// too, a rename that a crash left half done would conflict with itself.
func (p *Project) mergeRest(
	ctx context.Context, deltas []git.Delta, base, before, tree change.Tree,
) (change.Tree, error) {
	if before == base {
		return tree, nil
	}
	rest, err := p.store.Deltas(ctx, before, tree, git.FilesOnly)
	if err != nil {
		return "", err
	}
	pending := setOf(lists.Map(rest, func(d git.Delta) change.Path { return d.Path }))
	base, err = p.patch(ctx, base, lists.Filter(deltas, func(d git.Delta) bool { return !pending[d.Path] }))
	if err != nil {
		return "", err
	}
	after, conflicts, err := p.Merge(ctx, base, before, tree)
	if len(conflicts) > 0 {
		return "", fault.New(fault.Conflict, "%w in %s", ErrConflict, enumerate(conflicts)).
			WithHint("nothing was written; set your edits to those files aside and apply again")
	}
	return after, err
}

// A target is the source's work tree, together with the deltas of a change to it.
type target struct {
	*view
	settings git.Settings
	deltas   []git.Delta
}

func (p *Project) openTarget(ctx context.Context, src Source, from, to change.Tree) (*target, error) {
	deltas, err := p.deltasToWrite(ctx, from, to, git.FilesOnly)
	if err != nil {
		return nil, err
	}
	d, err := openDisk(src.Root)
	if err != nil {
		return nil, fmt.Errorf("open work tree: %w", err)
	}
	settings, err := src.Git().Settings(ctx)
	if err != nil {
		d.Close()
		return nil, err
	}
	return &target{newView(d, deltas), settings, deltas}, nil
}

// checkWay returns a [fault.Conflict] if something is in the way of a new file, and writes do not delete it.
func (v *view) checkWay(writes []git.Delta) error {
	deleted := pathSet{}
	for _, d := range writes {
		deleted[d.Path] = !d.New.Exists()
	}
	var obstacles []change.Path
	for _, d := range writes {
		if d.Old.Exists() {
			continue
		}
		for p := range lineage(d.Path) {
			if f, _ := v.look(p); f.isDir() && p != d.Path {
				continue
			}
			free, err := v.clearedBy(deleted, p)
			if err != nil {
				return err
			}
			if !free {
				obstacles = append(obstacles, p)
			}
			break
		}
	}
	if len(obstacles) > 0 {
		return fault.New(fault.Conflict, "the change needs the place of %s", enumerate(sorted(obstacles))).
			WithHint("nothing was written; move that out of the way and apply again")
	}
	return nil
}

// clearedBy reports whether the deletions leave at most empty directories at p.
func (v *view) clearedBy(deleted pathSet, p change.Path) (bool, error) {
	if f, err := v.look(p); !f.isDir() {
		return err == nil && (!f.exists() || deleted[p]), err
	}
	children, err := v.children(p)
	for _, child := range children {
		if free, err := v.clearedBy(deleted, child); !free {
			return false, err
		}
	}
	return err == nil, err
}

// object returns the file or link at p as git would record it, without storing it. known is passed on
// to [modeOf].
func (t *target) object(p change.Path, known git.Mode) (git.Object, error) {
	f, err := t.look(p)
	if !f.isBlob() {
		return git.Object{}, err
	}
	id, err := t.digest(f, git.HashBlob)
	return git.Object{Mode: modeOf(f.stamp, known, t.settings), ID: id}, err
}

// observe returns tree with the paths of t's deltas as they are in the source.
// The old side of each delta must be what tree holds.
func (p *Project) observe(ctx context.Context, t *target, tree change.Tree) (change.Tree, error) {
	var edits []git.Delta
	for _, d := range t.deltas {
		known := d.Old.Mode
		if !known.IsFile() {
			known = d.New.Mode
		}
		now, err := t.object(d.Path, known)
		if err != nil {
			return "", err
		}
		if now != d.Old {
			edits = append(edits, git.Delta{Path: d.Path, New: now})
		}
	}
	return p.store.Edit(ctx, tree, func(ed *git.Editor) error {
		for _, d := range deletionsFirst(edits) {
			if !d.New.Exists() {
				ed.Set(d.Path, d.New)
			} else if _, err := t.store(ed, file{d.Path, t.seen[d.Path]}, d.Path, d.New.Mode); err != nil {
				return err
			}
		}
		return nil
	})
}
