package workspace

import (
	"context"

	"remit/internal/change"
	"remit/internal/git"
)

// Overlay writes what tree changes into a workspace that was just synced, as a
// worker might have. The manifest stays as it is.
func (w *Workspace) Overlay(ctx context.Context, tree change.Tree) (err error) {
	defer w.explain("overlay", &err)
	return w.project.Mending(ctx, []change.Tree{tree}, func() error { return w.overlay(ctx, tree) })
}

func (w *Workspace) overlay(ctx context.Context, tree change.Tree) error {
	m, err := openManifest(w.manifestFile())
	if err != nil {
		return err
	}
	defer m.close()
	deltas, err := w.project.deltasToWrite(ctx, m.tree(), tree, git.WithDirectories)
	if len(deltas) == 0 {
		return err
	}
	d, err := w.open()
	if err != nil {
		return err
	}
	defer d.Close()
	var blobs []git.Entry
	// A directory comes before what it holds, so no link is followed.
	for _, delta := range deletionsFirst(deltas) {
		switch {
		case delta.New.Mode == git.Directory:
			err = d.mkdir(delta.Path)
		case delta.New.Exists():
			blobs = append(blobs, git.Entry{Path: delta.Path, Object: delta.New})
		case delta.Old.Mode != git.Directory:
			err = d.drop(delta.Path)
		}
		if err != nil {
			return err
		}
	}
	return inParallel(blobs, func(part []git.Entry) error {
		return w.project.store.ReadBlobs(ctx, part, d.replace)
	})
}
