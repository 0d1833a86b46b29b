package workspace

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"remit/internal/change"
	"remit/internal/git"
)

// drift is how a workspace departs from its manifest, going by stamps alone.
type drift struct {
	// gone lists the files and directories that are absent or of another sort.
	gone []change.Path
	// touched lists the files that may have changed.
	touched []file
	// extra lists the topmost paths that the manifest does not account for.
	extra []file
	// listed names the directories whose stamps did not vouch for them.
	listed []change.Path
}

// A scanner compares a workspace with its manifest, in parallel.
type scanner struct {
	disk     *disk
	manifest *manifest
	children map[change.Path][]change.Path
	group    errgroup.Group

	mu sync.Mutex
	drift
}

// scan opens up any directory of the manifest that a worker has locked.
func scan(ctx context.Context, d *disk, m *manifest) (drift, error) {
	s := scanner{disk: d, manifest: m, children: map[change.Path][]change.Path{}}
	for p := range m.entries {
		dir := parent(p)
		s.children[dir] = append(s.children[dir], p)
	}
	s.group.SetLimit(parallelism())
	s.group.Go(func() error { return s.directory(ctx, top, false) })
	if err := s.group.Wait(); err != nil {
		return drift{}, err
	}
	byPath := func(a, b file) int { return cmp.Compare(a.path, b.path) }
	slices.SortFunc(s.touched, byPath)
	slices.SortFunc(s.extra, byPath)
	return s.drift, nil
}

func (s *scanner) directory(ctx context.Context, dir change.Path, sameNames bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	paths := s.children[dir]
	if !sameNames {
		var err error
		if paths, err = s.list(dir); err != nil {
			return err
		}
	}
	at := cursor{disk: s.disk}
	defer at.close()
	for _, p := range paths {
		st, err := at.stamp(p)
		if err == nil {
			err = s.compare(ctx, file{p, st})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// list returns the paths in dir, and notes those that are gone. An lstat could
// not tell: it finds a name in the wrong case on some file systems.
func (s *scanner) list(dir change.Path) ([]change.Path, error) {
	paths, err := s.disk.children(dir)
	if err != nil {
		return nil, err
	}
	present := setOf(paths)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = append(s.listed, dir)
	for _, p := range s.children[dir] {
		if !present[p] {
			s.lose(p)
		}
	}
	return paths, nil
}

func (s *scanner) compare(ctx context.Context, f file) error {
	e, known := s.manifest.entries[f.path]
	if e.Mode == git.Directory && f.isDir() {
		if err := s.disk.grant(f, 0o700); err != nil {
			return err
		}
		descend := func() error { return s.directory(ctx, f.path, f.stamp == e.stamp) }
		if s.group.TryGo(descend) {
			return nil
		}
		return descend()
	}
	if f.exists() && f.stamp == e.stamp {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known && e.Mode != git.Directory && f.isBlob() {
		s.touched = append(s.touched, f)
		return nil
	}
	if known {
		s.lose(f.path)
	}
	if f.exists() {
		s.extra = append(s.extra, f)
	}
	return nil
}

func (s *scanner) lose(p change.Path) {
	s.gone = append(s.gone, p)
	for _, child := range s.children[p] {
		s.lose(child)
	}
}
