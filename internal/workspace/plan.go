package workspace

import (
	"context"
	"fmt"
	"slices"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
)

// PlanApply plans to write the change from base to tree into the work tree,
// which it only reads. Edits that clash with the change, and anything that
// stands in its way, are a [fault.Conflict] that names the paths.
func (p *Project) PlanApply(ctx context.Context, src Source, base, tree change.Tree) (change.Plan, error) {
	lock, err := p.lock(ctx)
	if err != nil {
		return change.Plan{}, err
	}
	defer lock.Close()
	t, err := p.openTarget(ctx, src, base, tree)
	if err != nil {
		return change.Plan{}, err
	}
	defer t.Close()

	before, err := p.observe(ctx, t.view, t.settings, base, t.deltas)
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

// mergeRest merges the deltas that before does not hold yet. If the others took
// part, a rename that a crash left half done would conflict with itself.
func (p *Project) mergeRest(ctx context.Context, deltas []git.Delta, base, before, tree change.Tree) (change.Tree, error) {
	if before == base {
		return tree, nil
	}
	rest, err := p.store.Deltas(ctx, before, tree, git.FilesOnly)
	if err != nil {
		return "", err
	}
	pending := pathSet{}
	for _, d := range rest {
		pending[d.Path] = true
	}
	base, err = p.patch(ctx, base, slices.DeleteFunc(slices.Clone(deltas), func(d git.Delta) bool { return pending[d.Path] }))
	if err != nil {
		return "", err
	}
	after, conflicts, err := p.Merge(ctx, base, before, tree)
	if len(conflicts) > 0 {
		return "", fault.New(fault.Conflict, "the change conflicts with the work tree in %s", enumerate(conflicts)).
			WithHint("nothing was written; set your edits to those files aside and apply again, or run the task again from the work tree as it is")
	}
	return after, err
}

// A target is the source's work tree, seen with a change in mind.
type target struct {
	*view
	settings git.Settings
	deltas   []git.Delta
}

func (p *Project) openTarget(ctx context.Context, src Source, from, to change.Tree) (*target, error) {
	deltas, err := p.store.Deltas(ctx, from, to, git.FilesOnly)
	if err != nil {
		return nil, err
	}
	for _, d := range deltas {
		if err := checkPaths(d.Path); err != nil {
			return nil, err
		}
	}
	d, err := openDisk(src.Root)
	if err != nil {
		return nil, fmt.Errorf("open work tree: %w", err)
	}
	settings, err := src.repo().Settings(ctx)
	if err != nil {
		d.Close()
		return nil, err
	}
	return &target{newView(d, deltas), settings, deltas}, nil
}

// checkWay refuses new files whose place is taken by something that writes do
// not delete.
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
			f, err := v.look(p)
			if err != nil {
				return err
			}
			if f.isDir() && p != d.Path {
				continue
			}
			free, err := v.clearedBy(deleted, f)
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

// clearedBy reports whether the deletions leave at most empty directories of f.
func (v *view) clearedBy(deleted pathSet, f file) (bool, error) {
	if !f.isDir() {
		return !f.exists() || deleted[f.path], nil
	}
	children, err := v.children(f.path)
	if err != nil {
		return false, err
	}
	for _, p := range children {
		child, err := v.look(p)
		if err != nil {
			return false, err
		}
		if free, err := v.clearedBy(deleted, child); !free {
			return false, err
		}
	}
	return true, nil
}
