package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An access says what a command may do with a file or a tree.
type access string

const (
	hidden   access = "hidden"
	readable access = "read"
	writable access = "write"
	// replaced is a directory that bubblewrap swaps for an empty, writable one.
	replaced access = "replaced"
)

// conceals reports whether a keeps the host's files out of sight.
func (a access) conceals() bool { return a == hidden || a == replaced }

// A view describes the file system as a command sees it, whatever the level.
// Its keys are real paths; each governs all below it that no longer key does.
type view map[string]access

// set gives a to those of paths that exist.
func (v view) set(a access, paths ...string) {
	for _, path := range paths {
		if resolved, ok := resolve(path); ok && resolved != "/" {
			v[resolved] = a
		}
	}
}

// nearest returns the key that decides for path, or "/" if none does.
func (v view) nearest(path string) string {
	for path != "/" && v[path] == "" {
		path = filepath.Dir(path)
	}
	return path
}

// at returns the access to the absolute path.
func (v view) at(path string) access { return cmp.Or(v[v.nearest(path)], readable) }

// below reports whether some key beneath dir has one of the given accesses.
func (v view) below(dir string, accesses ...access) bool {
	for path, a := range v {
		if path != dir && within(dir, path) && slices.Contains(accesses, a) {
			return true
		}
	}
	return false
}

// paths returns the keys, each directory before what it holds.
func (v view) paths() []string { return slices.Sorted(maps.Keys(v)) }

// within reports whether path is dir or lies beneath it. Both must be clean.
func within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// cutDir returns what follows dir in path, which is nothing or begins with a slash.
func cutDir(path, dir string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, dir)
	return rest, ok && (rest == "" || rest[0] == '/')
}

// resolve returns the real path of an absolute path that exists.
func resolve(path string) (string, bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	resolved, err := filepath.EvalSymlinks(path)
	return resolved, err == nil
}

// realPath returns the real path of path, or path itself if it has none.
func realPath(path string) string {
	if resolved, ok := resolve(path); ok {
		return resolved
	}
	return filepath.Clean(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
