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
	limiter  limiter

	mu sync.Mutex
	drift
}

// scan opens up any directory of the manifest that a worker has locked.
func scan(ctx context.Context, d *disk, m *manifest) (drift, error) {
	s := scanner{disk: d, manifest: m, limiter: newLimiter()}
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
	below, err := s.compare(dir)
	if err != nil {
		return err
	}
	return share(s.limiter, below, func(dir trackedFile) error {
		if err := s.disk.grant(dir.file, 0o700); err != nil {
			return err
		}
		return s.directory(ctx, dir)
	})
}

// compare notes the entries of dir that differ, and returns its directories.
func (s *scanner) compare(dir trackedFile) (below []trackedFile, err error) {
	// An lstat could not tell what names dir has gained and lost: it finds one in
	// the wrong case on some file systems.
	var unknown pathSet
	sameNames := dir.matches(dir.was)
	if !sameNames {
		children, err := s.disk.children(dir.path)
		if err != nil {
			return nil, err
		}
		unknown = setOf(children)
	}
	at := cursor{disk: s.disk}
	defer at.close()
	err = s.manifest.each(dir.was, func(r record) error {
		if !sameNames {
			p := join(dir.path, string(r.name()))
			if !unknown[p] {
				return s.note(file{path: p}, r.entry())
			}
			delete(unknown, p)
		}
		st, err := at.stamp(dir.path, string(r.name()))
		if err != nil || r.mode() != git.Directory && st.exists() && st == r.stamp() {
			return err
		}
		was := r.entry()
		f := file{join(dir.path, was.name), st}
		if was.Mode != git.Directory || !st.isDir() {
			return s.note(f, was)
		}
		below = append(below, trackedFile{f, was})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return below, s.noteExtra(unknown)
}

func (s *scanner) noteExtra(paths pathSet) error {
	for p := range paths {
		st, err := s.disk.stamp(p)
		if err == nil {
			err = s.note(file{p, st}, entry{})
		}
		if err != nil {
			return err
		}
	}
	return nil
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
