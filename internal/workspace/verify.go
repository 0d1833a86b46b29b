package workspace

import (
	"context"
	"errors"
	"slices"

	"remit/internal/change"
	"remit/internal/git"
)

// A Match says how far a path still holds a change.
type Match string

const (
	// Exact means that the path is as the change left it.
	Exact Match = "exact"
	// Contained means that later edits alter no line that the change added,
	// put back none that it removed, and keep any mode that it set.
	Contained Match = "contained"
	// Differs means anything else.
	Differs Match = "differs"
)

// A PathMatch is the verdict on one path of a change.
type PathMatch struct {
	Path   change.Path
	Status Match
}

// Verify tells, for each path of the change from base to tree, whether rev
// holds it. An empty rev means the work tree. A rename counts as two paths.
func (p *Project) Verify(ctx context.Context, src Source, rev string, base, tree change.Tree) ([]PathMatch, error) {
	unlock, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	// Going backwards makes tree the side that the source is compared with.
	t, err := p.openTarget(ctx, src, tree, base)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	found, err := p.objectsAt(ctx, src, rev, t, tree)
	if err != nil {
		return nil, err
	}
	matches := make([]PathMatch, len(t.deltas))
	for i, d := range t.deltas {
		matches[i].Path = d.Path
		if matches[i].Status, err = p.match(ctx, d.New, d.Old, found[d.Path]); err != nil {
			return nil, err
		}
	}
	return matches, nil
}

// objectsAt stores and returns what rev, or the work tree if rev is empty, holds at the target's paths.
func (p *Project) objectsAt(
	ctx context.Context, src Source, rev string, t *target, tree change.Tree,
) (map[change.Path]git.Object, error) {
	found := map[change.Path]git.Object{}
	var known, actual change.Tree
	var err error
	if rev == "" {
		for _, d := range t.deltas {
			found[d.Path] = d.Old
		}
		known = tree
		actual, err = p.observe(ctx, t, tree)
	} else {
		known = git.EmptyTree
		actual, err = p.capturePaths(ctx, src, rev, t.deltas)
	}
	if err != nil {
		return nil, err
	}
	deltas, err := p.store.Deltas(ctx, known, actual, git.FilesOnly)
	for _, d := range deltas {
		found[d.Path] = d.New
	}
	return found, err
}

// capturePaths stores a tree with only the files that rev has at the paths of deltas.
func (p *Project) capturePaths(ctx context.Context, src Source, rev string, deltas []git.Delta) (change.Tree, error) {
	commit, err := src.Resolve(ctx, rev)
	if err != nil {
		return "", err
	}
	wanted := pathSet{}
	for _, d := range deltas {
		wanted.addLineage(d.Path)
	}
	return p.captureRevision(ctx, src, &revision{repo: src.Git(), treeish: git.ID(commit), wanted: wanted.has})
}

// match judges one path, which a change took from before to after.
func (p *Project) match(ctx context.Context, before, after, now git.Object) (Match, error) {
	setsMode := (before.Mode == git.Executable) != (after.Mode == git.Executable) || before.Mode == git.Symlink
	switch {
	case now == after:
		return Exact, nil
	case !now.Mode.IsFile(), !after.Mode.IsFile(), setsMode && now.Mode != after.Mode:
		return Differs, nil
	case now.ID == after.ID, before.ID == after.ID:
		return Contained, nil
	case now.ID == before.ID:
		return Differs, nil
	}
	ok, err := p.keepsLines(ctx, before.ID, after.ID, now.ID)
	switch {
	case ok:
		return Contained, nil
	case err == nil, errors.Is(err, git.ErrBinary):
		return Differs, nil
	}
	return "", err
}

// keepsLines reports whether the edit from after to now leaves the edit from
// before to after standing. For a new file, before is empty.
func (p *Project) keepsLines(ctx context.Context, before, after, now git.ID) (bool, error) {
	laterRemoved, laterAdded, err := p.store.ChangedLines(ctx, after, now)
	if err != nil || before == "" {
		return err == nil && len(laterRemoved) == 0, err
	}
	removed, added, err := p.store.ChangedLines(ctx, before, after)
	if err != nil || slices.ContainsFunc(laterRemoved, among(added)) {
		return false, err
	}
	stillRemoved, _, err := p.store.ChangedLines(ctx, before, now)
	if err != nil {
		return false, err
	}
	// A removed line is back only if its text was written again in its old place.
	// The same text elsewhere, such as a closing brace, does not count.
	written := map[string]bool{}
	for _, line := range laterAdded {
		written[line.Text] = true
	}
	isRemoved := among(stillRemoved)
	return !slices.ContainsFunc(removed, func(l git.Line) bool { return written[l.Text] && !isRemoved(l) }), nil
}

// among returns a test for the given lines of one blob, which are in order.
func among(lines []git.Line) func(git.Line) bool {
	return func(line git.Line) bool {
		_, ok := slices.BinarySearchFunc(lines, line, func(a, b git.Line) int { return a.Number - b.Number })
		return ok
	}
}
