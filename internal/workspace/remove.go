package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"remit/internal/change"
)

// removeAll is [os.Root.RemoveAll] for directories of any permissions.
func removeAll(root *os.Root, name string) error {
	err := root.RemoveAll(name)
	if errors.Is(err, fs.ErrPermission) {
		makeRemovable(root, name)
		err = root.RemoveAll(name)
	}
	return err
}

// makeRemovable gives the owner full access to name and the directories below it, as far as it can.
func makeRemovable(root *os.Root, name string) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() || root.Chmod(name, 0o700) != nil {
		return
	}
	dir, err := root.OpenRoot(name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".") // The removal reports whatever is still inaccessible.
	for _, e := range entries {
		if e.IsDir() {
			makeRemovable(dir, e.Name())
		}
	}
}

// RemoveAll is [os.RemoveAll] for what a worker wrote, whatever its permissions.
func RemoveAll(path string) error {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return unlessAbsent(err)
	}
	defer root.Close()
	return removeAll(root, filepath.Base(path))
}

// removeEmptyParents removes the directories above p, for as long as they are empty.
func (d *disk) removeEmptyParents(p change.Path) {
	for dir := parent(p); dir != top; dir = parent(dir) {
		if st, err := d.stamp(dir); err != nil || !st.isDir() || d.Remove(string(dir)) != nil {
			return
		}
	}
}

// drop removes any file or link at p, and the directories that it leaves empty.
func (d *disk) drop(p change.Path) error {
	if f, err := newView(d, nil).look(p); !f.isBlob() {
		return err
	}
	defer d.removeEmptyParents(p)
	return d.Remove(string(p))
}
