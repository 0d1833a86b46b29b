package workspace

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"remit/internal/change"
	"remit/internal/git"
)

// drift is how a workspace departs from its manifest, going by stamps alone.
type drift struct {
	// gone lists the files and directories that are absent or of another sort.
	gone []git.Entry
	// touched lists the files that may have changed.
	touched []trackedFile
	// extra lists the topmost paths that the manifest does not account for.
	extra []file
}

// A trackedFile is a file on disk, with what the manifest has at its path.
type trackedFile struct {
	file
	was entry
}

// A scanner compares a workspace with its manifest, in parallel.
type scanner struct {
	disk     *disk
	manifest *manifest
	crew     crew

	mu sync.Mutex
	drift
}

// scan opens up any directory of the manifest that a worker has locked.
func scan(ctx context.Context, d *disk, m *manifest) (drift, error) {
	s := scanner{disk: d, manifest: m, crew: newCrew()}
	if err := s.directory(ctx, trackedFile{file{path: top}, m.root}); err != nil {
		return drift{}, err
	}
	slices.SortFunc(s.gone, func(a, b git.Entry) int { return cmp.Compare(a.Path, b.Path) })
	slices.SortFunc(s.touched, func(a, b trackedFile) int { return cmp.Compare(a.path, b.path) })
	slices.SortFunc(s.extra, func(a, b file) int { return cmp.Compare(a.path, b.path) })
	return s.drift, nil
}

func (s *scanner) directory(ctx context.Context, dir trackedFile) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var below []trackedFile
	err := s.manifest.read(dir.was, func(known listing) (err error) {
		if !dir.matches(dir.was) {
			if known, err = s.compareNames(dir.path, known); err != nil {
				return err
			}
		}
		below, err = s.compareStamps(dir.path, known)
		return err
	})
	if err != nil {
		return err
	}
	return share(s.crew, below, func(dir trackedFile) error {
		if err := s.disk.grant(dir.file, 0o700); err != nil {
			return err
		}
		return s.directory(ctx, dir)
	})
}

// compareNames notes the names that dir has gained and lost, and returns the
// entries that are left. An lstat could not tell: it finds a name in the wrong
// case on some file systems.
func (s *scanner) compareNames(dir change.Path, known listing) (listing, error) {
	children, err := s.disk.children(dir)
	if err != nil {
		return nil, err
	}
	unknown := setOf(children)
	left := known[:0]
	for _, e := range known {
		if p := join(dir, e.name); unknown[p] {
			delete(unknown, p)
			left = append(left, e)
		} else if err := s.note(file{path: p}, e); err != nil {
			return nil, err
		}
	}
	for p := range unknown {
		st, err := s.disk.stamp(p)
		if err == nil {
			err = s.note(file{p, st}, entry{})
		}
		if err != nil {
			return nil, err
		}
	}
	return left, nil
}

// compareStamps notes the entries of dir that differ, and returns its directories.
func (s *scanner) compareStamps(dir change.Path, known listing) (below []trackedFile, err error) {
	at := cursor{disk: s.disk}
	defer at.close()
	for _, e := range known {
		switch st, err := at.stamp(dir, e.name); {
		case err != nil:
			return nil, err
		case e.Mode == git.Directory && st.isDir():
			below = append(below, trackedFile{file{join(dir, e.name), st}, e})
		case !st.matches(e):
			if err := s.note(file{join(dir, e.name), st}, e); err != nil {
				return nil, err
			}
		}
	}
	return below, nil
}

// note records that f stands in the place of was. Either may be nothing.
func (s *scanner) note(f file, was entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if was.Exists() && was.Mode != git.Directory && f.isBlob() {
		s.touched = append(s.touched, trackedFile{f, was})
		return nil
	}
	if f.exists() {
		s.extra = append(s.extra, f)
	}
	if !was.Exists() {
		return nil
	}
	return s.manifest.walk(f.path, was, func(p change.Path, e entry) error {
		s.gone = append(s.gone, git.Entry{Path: p, Object: e.Object})
		return nil
	})
}
