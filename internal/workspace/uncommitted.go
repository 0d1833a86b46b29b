package workspace

import (
	"context"
	"slices"

	"remit/internal/change"
	"remit/internal/git"
	"remit/internal/lists"
)

// Uncommitted lists the paths at which a base differs from a checkout of its commit.
// It skips what it cannot compare: files that need a filter, and other repositories.
func (p *Project) Uncommitted(ctx context.Context, src Source, base change.Base) ([]change.Path, error) {
	unlock, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	settings, err := src.Git().Settings(ctx)
	if err != nil {
		return nil, err
	}
	outside := func(path change.Path) bool { return !slices.ContainsFunc(base.Nested, path.Within) }
	r := revision{repo: src.Git(), treeish: git.ID(base.Commit), wanted: outside, filtered: skipFiltered}
	committed, err := p.captureRevision(ctx, src, &r)
	if err != nil {
		return nil, err
	}
	deltas, err := p.store.Deltas(ctx, committed, base.Tree, git.FilesOnly)
	skipped := setOf(r.skipped)
	deltas = lists.Filter(deltas, func(d git.Delta) bool {
		return outside(d.Path) && !skipped[d.Path] && (d.New.Exists() || !settings.Sparse)
	})
	return lists.Map(deltas, func(d git.Delta) change.Path { return d.Path }), err
}
