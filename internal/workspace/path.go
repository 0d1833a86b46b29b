package workspace

import (
	"iter"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/lists"
)

// top is the path of a tree's root directory.
const top change.Path = "."

func parent(p change.Path) change.Path {
	if i := strings.LastIndexByte(string(p), '/'); i >= 0 {
		return p[:i]
	}
	return top
}

// split returns the directory that p is in, and its name there.
func split(p change.Path) (dir change.Path, name string) {
	return parent(p), string(p[strings.LastIndexByte(string(p), '/')+1:])
}

func join[S ~string](dir change.Path, rest S) change.Path {
	if dir == top {
		return change.Path(rest)
	}
	return dir + "/" + change.Path(rest)
}

// lineage yields "a", "a/b" and "a/b/c" for "a/b/c", and nothing for [top].
func lineage(p change.Path) iter.Seq[change.Path] {
	return func(yield func(change.Path) bool) {
		for i := range len(p) {
			if p[i] == '/' && !yield(p[:i]) {
				return
			}
		}
		if p != top {
			yield(p)
		}
	}
}

// covers reports whether match holds for p or a directory above it.
// A nil match covers nothing.
func covers(match func(change.Path) bool, p change.Path) bool {
	for step := range lineage(p) {
		if match != nil && match(step) {
			return true
		}
	}
	return false
}

type pathSet map[change.Path]bool

func setOf(paths []change.Path) pathSet {
	s := make(pathSet, len(paths))
	for _, p := range paths {
		s[p] = true
	}
	return s
}

func (s pathSet) has(p change.Path) bool { return s[p] }

// addLineage adds p and the directories above it, but for [top].
func (s pathSet) addLineage(p change.Path) {
	for step := range lineage(p) {
		s[step] = true
	}
}

// sorted orders paths in place, so that each directory precedes its contents,
// and drops repeats.
func sorted(paths []change.Path) []change.Path {
	slices.Sort(paths)
	return slices.Compact(paths)
}

// enumerate names paths in a message, the first few of them if they are many.
func enumerate(paths []change.Path) string {
	return lists.AtMost(10, lists.Map(paths, change.Path.Display), len(paths))
}
