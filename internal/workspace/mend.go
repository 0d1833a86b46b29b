package workspace

import (
	"context"
	"errors"

	"remit/internal/change"
	"remit/internal/git"
)

// Mend replaces a manifest that is damaged, or of another format, and touches no
// file. The last [Workspace.Sync] must have been to tree. The new manifest has no
// stamps, so the next snapshot reads every file.
func (w *Workspace) Mend(ctx context.Context, tree change.Tree) (err error) {
	defer w.explain("mend", &err)
	m, err := openManifest(w.manifestFile())
	if err == nil {
		m.close()
	}
	if !errors.Is(err, errDamaged) {
		return err
	}
	next, err := newDraft(w.manifestFile())
	if err != nil {
		return err
	}
	defer next.discard()
	objects := w.project.store.Reader(ctx)
	defer objects.Close()
	root, err := next.addTree(objects, git.ID(tree))
	if err != nil {
		return err
	}
	return next.save(tree, root)
}

// addTree adds the listings of a tree and of all below it, and returns its own.
func (d *draft) addTree(objects *git.Reader, id git.ID) (span, error) {
	entries, err := objects.Tree(id)
	l := make(listing, len(entries))
	for i := 0; i < len(l) && err == nil; i++ {
		l[i] = entry{name: string(entries[i].Path), Object: entries[i].Object}
		if l[i].Mode == git.Directory {
			l[i].below, err = d.addTree(objects, l[i].ID)
		}
	}
	return d.add(l), err
}
