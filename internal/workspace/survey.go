package workspace

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"remit/internal/change"
	"remit/internal/git"
)

// A survey finds the files of the source that belong in a base.
type survey struct {
	disk     *disk
	store    git.Store
	withhold func(change.Path) bool
	dirs     pathSet // whether each path looked at is reached through real directories

	files            []sourceFile
	nested, withheld []change.Path
}

type sourceFile struct {
	file
	indexed git.Mode // zero if untracked
}

// repository adds the files of the repository at dir. What a repository tracks
// counts as tracked only if the source in turn tracks that repository.
func (s *survey) repository(ctx context.Context, repo git.Repo, dir change.Path, tracked bool) error {
	listed, err := repo.List(ctx)
	if err != nil && dir != top {
		// A submodule may have files, and no repository that works.
		listed, err = s.store.Over(s.disk.abs(dir)).List(ctx)
	}
	if err != nil {
		return err
	}
	for i := range listed {
		listed[i].Path = join(dir, listed[i].Path)
	}
	stamps, err := s.stamps(listed)
	if err != nil {
		return err
	}
	s.files = slices.Grow(s.files, len(listed))
	for i, l := range listed {
		isTracked := tracked && l.Mode != 0
		switch st := stamps[i]; {
		case l.Repository && !st.isBlob():
			s.nested = append(s.nested, l.Path)
			if err := s.descend(ctx, file{l.Path, st}, isTracked); err != nil {
				return err
			}
		case !st.isBlob(), l.Mode == 0 && !git.ValidPath(l.Path):
		case !isTracked && s.withhold != nil && s.withhold(l.Path):
			s.withheld = append(s.withheld, l.Path)
		default:
			s.files = append(s.files, sourceFile{file{l.Path, st}, l.Mode})
		}
	}
	return nil
}

func (s *survey) descend(ctx context.Context, dir file, tracked bool) error {
	if !dir.isDir() {
		return nil
	}
	if children, err := s.disk.children(dir.path); len(children) == 0 {
		return err
	}
	return s.repository(ctx, git.Nested(s.disk.abs(dir.path)), dir.path, tracked)
}

// stamps looks at all paths in parallel. One that lies behind a symbolic link,
// as when a link has replaced a tracked directory, is not there.
func (s *survey) stamps(listed []git.Listed) ([]stamp, error) {
	var reachable []int
	for i, l := range listed {
		ok, err := s.isDir(parent(l.Path))
		if err != nil {
			return nil, err
		}
		if ok {
			reachable = append(reachable, i)
		}
	}
	stamps := make([]stamp, len(listed))
	return stamps, inParallel(reachable, func(part []int) (err error) {
		at := cursor{disk: s.disk}
		defer at.close()
		for _, i := range part {
			if stamps[i], err = at.stamp(listed[i].Path); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *survey) isDir(path change.Path) (bool, error) {
	if ok, known := s.dirs[path]; known {
		return ok, nil
	}
	if ok, err := s.isDir(parent(path)); !ok {
		return false, err
	}
	st, err := s.disk.stamp(path)
	s.dirs[path] = st.isDir()
	return st.isDir(), err
}

// parallelism is as many threads as a file system rewards.
func parallelism() int { return min(runtime.GOMAXPROCS(0), 8) }

// inParallel gives work consecutive parts of items, or all of them if they are few.
func inParallel[T any](items []T, work func(part []T) error) error {
	const fewest = 200
	var g errgroup.Group
	for part := range slices.Chunk(items, max(len(items)/parallelism()+1, fewest)) {
		g.Go(func() error { return work(part) })
	}
	return g.Wait()
}
