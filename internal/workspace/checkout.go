package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"remit/internal/change"
	"remit/internal/git"
)

// The permissions in a workspace, whatever the umask.
const (
	dirPerm        fs.FileMode = 0o755
	filePerm       fs.FileMode = 0o644
	executablePerm fs.FileMode = 0o755
)

// Overlay writes what tree changes into a workspace that was just synced, as a
// worker might have. The manifest stays as it is.
func (w *Workspace) Overlay(ctx context.Context, tree change.Tree) (err error) {
	m, err := openManifest(w.manifestFile())
	if err != nil {
		return err
	}
	defer m.close()
	deltas, err := w.project.store.Deltas(ctx, m.tree(), tree, git.WithDirectories)
	if len(deltas) == 0 {
		return err
	}
	d, err := w.open()
	if err != nil {
		return err
	}
	defer d.Close()
	defer w.explain("overlay", &err)
	return d.overlay(ctx, w.project.store, deltas)
}

func (d *disk) overlay(ctx context.Context, store git.Store, deltas []git.Delta) error {
	var dirs, dropped []change.Path
	var blobs []git.Entry
	view := newView(d, nil)
	for _, delta := range deltas {
		switch {
		case delta.New.Mode == git.Directory:
			dirs = append(dirs, delta.Path)
		case delta.New.Exists():
			blobs = append(blobs, git.Entry{Path: delta.Path, Object: delta.New})
		case delta.Old.Mode != git.Directory:
			f, err := view.look(delta.Path)
			if err != nil {
				return err
			}
			if f.isBlob() {
				dropped = append(dropped, f.path)
			}
		}
	}
	for _, p := range dropped {
		if err := d.Remove(string(p)); err != nil {
			return err
		}
		d.removeEmptyParents(p)
	}
	return d.checkout(ctx, store, dirs, blobs)
}

// checkout makes dirs and then writes blobs, in place of whatever is there.
// The parent of each must be among dirs, or known to be a directory.
func (d *disk) checkout(ctx context.Context, store git.Store, dirs []change.Path, blobs []git.Entry) error {
	if err := checkPaths(append(pathsOf(blobs), dirs...)...); err != nil {
		return err
	}
	for _, dir := range sorted(dirs) {
		if err := d.mkdir(dir); err != nil {
			return err
		}
	}
	return inParallel(blobs, func(part []git.Entry) error { return store.ReadBlobs(ctx, part, d.replace) })
}

// replace writes a blob in place of whatever is at its path.
func (d *disk) replace(e git.Entry, _ int64, content io.Reader) error {
	// A new inode leaves other links to the old one as they are.
	if st, err := d.stamp(e.Path); err != nil || st.exists() {
		if err := removeAll(d.Root, string(e.Path)); err != nil {
			return err
		}
	}
	perm := filePerm
	if e.Mode == git.Executable {
		perm = executablePerm
	}
	return d.create(e.Path, e.Mode, perm, content, func(f *os.File) error { return f.Chmod(perm) })
}

func checkPaths(paths ...change.Path) error {
	for _, p := range paths {
		if !git.ValidPath(p) {
			return forbidden(p)
		}
	}
	return nil
}

func forbidden(p change.Path) error {
	return fmt.Errorf("the tree holds the forbidden path %s", p.Display())
}

// mkdir makes p a directory with the usual permissions, and keeps its contents
// if it is one already.
func (d *disk) mkdir(p change.Path) error {
	st, err := d.stamp(p)
	if err != nil || st.isPlainDir() {
		return err
	}
	if !st.isDir() {
		if st.exists() {
			err = d.Remove(string(p))
		}
		if err := errors.Join(err, d.Mkdir(string(p), dirPerm)); err != nil {
			return err
		}
	}
	return d.Chmod(string(p), dirPerm)
}

// create makes a new link or file. It calls finish before closing a file.
func (d *disk) create(p change.Path, mode git.Mode, perm fs.FileMode, content io.Reader, finish func(*os.File) error) error {
	if mode == git.Symlink {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return d.Symlink(string(target), string(p))
	}
	f, err := d.OpenFile(string(p), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, finish(f), f.Close())
}

// removeEmptyParents removes the directories above p, for as long as they are empty.
func (d *disk) removeEmptyParents(p change.Path) {
	for dir := parent(p); dir != top; dir = parent(dir) {
		if st, err := d.stamp(dir); err != nil || !st.isDir() || d.Remove(string(dir)) != nil {
			return
		}
	}
}
