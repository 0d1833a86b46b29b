// Package realpath follows the symbolic links in a path whose end need not exist.
package realpath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Resolve follows the links in as much of path as it can, and keeps the rest
// as it is written.
func Resolve(path string) string {
	resolved, _ := Strict(path)
	return resolved
}

// Strict is like [Resolve], but also reports an error unless the rest is simply
// not there yet. A link that leads nowhere is such an error.
func Strict(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved, nil
	}
	if filepath.Dir(path) == path {
		return path, err
	}
	dir, dirErr := Strict(filepath.Dir(path))
	resolved = filepath.Join(dir, filepath.Base(path))
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	if _, err := os.Lstat(path); err == nil {
		return resolved, errors.New("it links to something that does not exist")
	}
	return resolved, dirErr
}
