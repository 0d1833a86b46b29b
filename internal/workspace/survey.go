package workspace

import (
	"context"
	"slices"
	"sync"

	"remit/internal/change"
	"remit/internal/git"
)

// A survey finds the files of the source that belong in a base.
type survey struct {
	disk     *disk
	store    git.Store
	withhold func(change.Path) bool
	dirs     *view // remembers the directories that the files are in
	// early returns the stamps that were taken while git was listing the files.
	early func() listing

	files            []sourceFile
	nested, withheld []change.Path
}

type sourceFile struct {
	file
	indexed git.Mode // its mode in the index, or zero if it is untracked
}

// repository adds the files of the repository at dir. tracked says whether the source tracks that
// repository. If it does not, all the files count as untracked.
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
		case !isTracked && s.disk.withholds(file{l.Path, st}, s.withhold):
			s.withheld = append(s.withheld, l.Path)
		default:
			s.files = append(s.files, sourceFile{file{l.Path, st}, l.Mode})
		}
	}
	return nil
}

// descend adds the files of a submodule or a nested repository, if it has any.
func (s *survey) descend(ctx context.Context, dir file, tracked bool) error {
	if !dir.isDir() {
		return nil
	}
	if children, err := s.disk.children(dir.path); len(children) == 0 {
		return err
	}
	return s.repository(ctx, git.Nested(s.disk.abs(dir.path)), dir.path, tracked)
}

// stamps returns a stamp for each listed path, and takes in parallel those that it lacks. A path
// behind a symbolic link counts as absent, as when a link has replaced a tracked directory.
func (s *survey) stamps(listed []git.Listed) ([]stamp, error) {
	stamps, early := make([]stamp, len(listed)), s.early()
	rest := early
	var unstamped []int
	for i, l := range listed {
		dir, err := s.dirs.look(parent(l.Path))
		if err != nil {
			return nil, err
		}
		if !dir.isDir() {
			continue
		}
		// Git lists the tracked paths in order, so most need no search.
		if len(rest) > 0 && rest[0].name == string(l.Path) {
			stamps[i], rest = rest[0].stamp, rest[1:]
		} else if at, found := early.search(string(l.Path)); found {
			stamps[i], rest = early[at].stamp, early[at+1:]
		}
		if !stamps[i].exists() {
			unstamped = append(unstamped, i)
		}
	}
	return stamps, inParallel(unstamped, func(part []int) (err error) {
		at := cursor{disk: s.disk}
		defer at.close()
		for _, i := range part {
			if stamps[i], err = at.stamp(split(listed[i].Path)); err != nil {
				return err
			}
		}
		return nil
	})
}

// restamp returns the files of the last capture with the stamps that they have now. It ignores errors:
// if git lists such a file, [survey.stamps] tries again and reports the error.
func (s *survey) restamp(last listing) listing {
	var dirs sync.WaitGroup
	defer dirs.Wait()
	dirs.Go(func() {
		for _, e := range last {
			_, _ = s.dirs.look(parent(change.Path(e.name)))
		}
	})
	files := slices.Clone(last)
	_ = inParallel(files, func(part []entry) error {
		at := cursor{disk: s.disk}
		defer at.close()
		for i := range part {
			part[i].stamp, _ = at.stamp(split(part[i].file().path))
		}
		return nil
	})
	return files
}
