package workspace

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"remit/internal/change"
	"remit/internal/git"
)

// Export writes a pack with the objects of trees, for a project that already has the trees in have. It
// ignores any tree in have that p lacks.
func (p *Project) Export(ctx context.Context, w io.Writer, trees, have []change.Tree) error {
	return p.store.Pack(ctx, w, trees, have)
}

// Import stores an untrusted pack. It fails unless every object is well formed, and p ends up with all
// of trees.
func (p *Project) Import(ctx context.Context, pack io.Reader, trees []change.Tree) error {
	if err := p.create(); err != nil {
		return err
	}
	if err := p.store.Unpack(ctx, pack, trees); err != nil {
		return fmt.Errorf("import a pack: %w", err)
	}
	for _, tree := range trees {
		if err := p.markRecent(tree); err != nil {
			return err
		}
	}
	return nil
}

// Latest returns up to n of the trees that were last captured or imported.
func (p *Project) Latest(n int) ([]change.Tree, error) {
	marked, err := p.recent()
	trees := slices.SortedFunc(maps.Keys(marked), func(a, b change.Tree) int { return marked[b].Compare(marked[a]) })
	return trees[:min(n, len(trees))], err
}

// Vet returns an error unless [Workspace.Snapshot] could have made tree from base: the change keeps to
// the same limits, and has only files and links at valid paths.
func (p *Project) Vet(ctx context.Context, base, tree change.Tree) error {
	deltas, err := p.store.Deltas(ctx, base, tree, git.FilesOnly)
	if err != nil || len(deltas) == 0 {
		return err
	}
	var added []git.ID
	for _, d := range deltas {
		if !git.ValidPath(d.Path) || d.New.Mode == git.Submodule {
			return fmt.Errorf("the tree holds the forbidden entry %s", d.Path.Display())
		}
		if d.New.Exists() {
			added = append(added, d.New.ID)
		}
	}
	total, err := p.store.Size(ctx, added)
	if err != nil {
		return err
	}
	return checkSize(len(deltas), total, deltas[len(deltas)-1].Path)
}
