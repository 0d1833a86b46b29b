package workspace

import (
	"os"
	"path/filepath"
	"strings"
)

// Extent returns the directories that make up the repository whose work tree
// is root: root itself and, if they lie elsewhere, its git directory and the
// main work tree. It runs no git, and so needs no repository in working order.
func Extent(root string) []string {
	dir := filepath.Join(root, gitDir)
	dir = follow(dir, "gitdir: ", dir)
	dir = follow(filepath.Join(dir, "commondir"), "", dir)
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil || strings.HasPrefix(dir, root+"/") {
		return []string{root}
	}
	if filepath.Base(dir) == gitDir {
		dir = filepath.Dir(dir)
	}
	return []string{root, dir}
}

// follow returns the path that file holds after prefix, or else fallback.
func follow(file, prefix, fallback string) string {
	text, err := os.ReadFile(file)
	path, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	switch {
	case err != nil || !ok:
		return fallback
	case filepath.IsAbs(path):
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}
