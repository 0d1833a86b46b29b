package workspace

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/git"
)

// Export writes a pack with all that it takes to have trees, for a project that
// has those in have. Any of have that p lacks is passed over.
func (p *Project) Export(ctx context.Context, w io.Writer, trees, have []change.Tree) error {
	ids := make([]git.ID, len(have))
	for i, tree := range have {
		ids[i] = git.ID(tree)
	}
	present, err := p.store.Present(ctx, ids...)
	if err != nil {
		return err
	}
	have = slices.DeleteFunc(slices.Clone(have), func(t change.Tree) bool { return !slices.Contains(present, git.ID(t)) })
	return p.store.Pack(ctx, w, trees, have)
}

// Import stores a pack that nothing vouches for. It fails unless every object is
// well formed, and p then has all of trees.
func (p *Project) Import(ctx context.Context, pack io.Reader, trees []change.Tree) error {
	if err := p.create(); err != nil {
		return err
	}
	if err := p.store.Unpack(ctx, pack); err != nil {
		return fmt.Errorf("import a pack: %w", err)
	}
	if err := p.store.Whole(ctx, trees); err != nil {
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
	marks, err := p.list(recentDir)
	written := map[string]time.Time{}
	for _, mark := range marks {
		if info, err := mark.Info(); err == nil {
			written[mark.Name()] = info.ModTime()
		}
	}
	slices.SortFunc(marks, func(a, b fs.DirEntry) int { return written[b.Name()].Compare(written[a.Name()]) })
	var trees []change.Tree
	for _, mark := range marks[:min(n, len(marks))] {
		trees = append(trees, change.Tree(mark.Name()))
	}
	return trees, err
}

// Vet returns an error unless [Workspace.Snapshot] could have made tree of base:
// it keeps to the same limits, and holds only files and links at valid paths.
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
	sizes, err := p.store.Sizes(ctx, added)
	if err != nil {
		return err
	}
	var total int64
	for _, size := range sizes {
		total += size
	}
	return checkSize(len(deltas), total, deltas[len(deltas)-1].Path)
}
