package workspace

import (
	"context"
	"errors"
	"io"
	"slices"

	"remit/internal/change"
	"remit/internal/patch"
)

// A Change is what leads from a base to a tree.
type Change struct{ Base, Tree change.Tree }

// Move applies c on top of onto. It returns the result, or else no tree and the paths that conflict.
// It follows the files and the directories that either side has renamed.
func (p *Project) Move(
	ctx context.Context, c Change, onto change.Tree,
) (tree change.Tree, conflicts []change.Path, err error) {
	err = p.Mending(ctx, []change.Tree{c.Base, c.Tree, onto}, func() (err error) {
		tree, conflicts, err = p.store.Move(ctx, c.Base, onto, c.Tree)
		return err
	})
	return tree, conflicts, err
}

// Salvage keeps what it can of a change that conflicts with onto. kept is the change's own tree
// without its edits to the conflicting files, and moved is onto with the remaining edits.
func (p *Project) Salvage(
	ctx context.Context, c Change, onto change.Tree, conflicts []change.Path,
) (kept, moved change.Tree, err error) {
	theirs, errTheirs := p.Changes(ctx, c.Base, onto)
	own, errOwn := p.Changes(ctx, c.Base, c.Tree)
	if err := errors.Join(errTheirs, errOwn); err != nil {
		return "", "", err
	}
	// A conflict is reported under one name, and the change may have the file under another.
	dropped := setOf(conflicts)
	for _, f := range slices.Concat(theirs, own) {
		if f.From != "" && (dropped[f.From] || dropped[f.Path]) {
			dropped[f.From], dropped[f.Path] = true, true
			conflicts = append(slices.Clip(conflicts), f.From, f.Path)
		}
	}
	if kept, err = p.Graft(ctx, c.Tree, c.Base, conflicts); err != nil {
		return "", "", err
	}
	moved, conflicts, err = p.Move(ctx, Change{c.Base, kept}, onto)
	if len(conflicts) > 0 {
		return c.Base, onto, nil // The rest conflicts too, so none of the change is kept.
	}
	return kept, moved, err
}

// SamePatch reports whether two changes have the same changed and context lines: see [patch.DigestOf].
func (p *Project) SamePatch(ctx context.Context, a, b Change) (bool, error) {
	first, errFirst := p.digestPatch(ctx, a)
	second, errSecond := p.digestPatch(ctx, b)
	return first == second, errors.Join(errFirst, errSecond)
}

func (p *Project) digestPatch(ctx context.Context, c Change) (patch.Digest, error) {
	text, sink := io.Pipe()
	defer text.Close()
	go func() { sink.CloseWithError(p.Diff(ctx, sink, c.Base, c.Tree, DiffOptions{Binary: true})) }()
	return patch.DigestOf(text)
}
