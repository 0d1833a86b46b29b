package sandbox

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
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

// A view describes the file system as a command sees it, at any level. Its keys are real paths. A path
// has the access of the longest key that contains it, and is readable if no key does.
type view map[string]access

// set gives the access a to each of paths that exists. The root directory is skipped.
func (v view) set(a access, paths ...string) {
	for _, path := range paths {
		if resolved, ok := resolve(path); ok && resolved != "/" {
			v[resolved] = a
		}
	}
}

// nearest returns the longest key that contains path, or "/" if there is none.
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

// paths returns the keys in order, so that a directory comes before its contents.
func (v view) paths() []string { return slices.Sorted(maps.Keys(v)) }
