package workspace

import (
	"context"
	"io"
	"io/fs"
	"os"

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
	return inParallel(blobs, func(part []git.Entry) error { return w.project.store.ReadBlobs(ctx, part, d.replace) })
}

// drop removes any file or link at p, and the directories that it leaves empty.
func (d *disk) drop(p change.Path) error {
	if f, err := newView(d, nil).look(p); !f.isBlob() {
		return err
	}
	defer d.removeEmptyParents(p)
	return d.Remove(string(p))
}

// replace writes a blob in place of whatever is at its path.
func (d *disk) replace(e git.Entry, _ int64, content io.Reader) error {
	// A new inode leaves other links to the old one as they are.
	if st, err := d.stamp(e.Path); err != nil || st.exists() {
		if err := removeAll(d.Root, string(e.Path)); err != nil {
			return err
		}
	}
	perm := fs.FileMode(0o644) // whatever the umask
	if e.Mode == git.Executable {
		perm = 0o755
	}
	return d.create(e.Path, e.Mode, perm, content, func(f *os.File) error { return f.Chmod(perm) })
}
