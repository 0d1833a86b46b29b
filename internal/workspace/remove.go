package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// removeAll is [os.Root.RemoveAll] for directories of any permissions.
func removeAll(root *os.Root, name string) error {
	err := root.RemoveAll(name)
	if errors.Is(err, fs.ErrPermission) {
		unlock(root, name)
		err = root.RemoveAll(name)
	}
	return err
}

// unlock opens up name and the directories below it, as far as it can.
func unlock(root *os.Root, name string) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() || root.Chmod(name, 0o700) != nil {
		return
	}
	dir, err := root.OpenRoot(name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".") // What stays locked fails the removal.
	for _, e := range entries {
		if e.IsDir() {
			unlock(dir, e.Name())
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
