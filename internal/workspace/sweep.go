package workspace

import (
	"sync"

	"remit/internal/change"
	"remit/internal/git"
)

// A sweeper removes what a tree does not hold, but for what is to be kept.
type sweeper struct {
	disk *disk
	last *manifest

	mu   sync.Mutex
	keep func(change.Path) bool // nil keeps nothing
}

func (s *sweeper) keeps(p change.Path) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keep != nil && s.keep(p)
}

// removeTracked removes the last tree's own files at or below p, which are never kept.
// Siblings is the last tree's listing of the directory that p is in.
func (s *sweeper) removeTracked(p change.Path, siblings listing) error {
	st, err := s.disk.stamp(p)
	_, name := split(p)
	was := siblings.find(name, st.isDir())
	switch {
	case err != nil || !was.Exists() || !st.exists():
		return err
	case was.Mode != git.Directory:
		return s.disk.Remove(string(p))
	}
	if err := s.disk.mkdir(p); err != nil {
		return err
	}
	below, err := s.last.list(was)
	for i := 0; i < len(below) && err == nil; i++ {
		err = s.removeTracked(join(p, below[i].name), below)
	}
	return err
}

// sweep removes the untracked path p but for what is kept, and reports whether
// any of it remains.
func (s *sweeper) sweep(p change.Path) (remains bool, err error) {
	if s.keep == nil || p == gitDir || len(p) > maxPath {
		return false, removeAll(s.disk.Root, string(p))
	}
	st, err := s.disk.stamp(p)
	if err != nil || !st.exists() || s.keeps(p) {
		return st.exists(), err
	}
	if st.isDir() {
		if err := s.disk.mkdir(p); err != nil {
			return false, err
		}
		children, err := s.disk.children(p)
		if err != nil {
			return false, err
		}
		for _, child := range children {
			kept, err := s.sweep(child)
			if err != nil {
				return false, err
			}
			remains = remains || kept
		}
	}
	if remains {
		return true, nil
	}
	return false, s.disk.Remove(string(p))
}
