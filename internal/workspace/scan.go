package workspace

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/semaphore"

	"remit/internal/change"
	"remit/internal/git"
)

// A trackedFile is a file on disk, with what the manifest has at its path.
type trackedFile struct {
	file
	was entry
}

func (f trackedFile) onDisk() file { return f.file }

func byPath(a, b trackedFile) int { return cmp.Compare(a.path, b.path) }

// scan compares dir and all below it with the manifest, in parallel and by stamps
// alone. It opens up any directory of the manifest that a worker has locked.
func (in *inspection) scan(ctx context.Context, limiter *semaphore.Weighted, dir trackedFile) error {
	below, err := in.compare(dir)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	return share(limiter, below, func(dir trackedFile) error {
		if err := in.disk.grant(dir.file, 0o700); err != nil {
			return err
		}
		return in.scan(ctx, limiter, dir)
	})
}

// compare notes the entries of dir that differ, and returns its directories.
func (in *inspection) compare(dir trackedFile) (below []trackedFile, err error) {
	// An lstat could not tell what names dir has gained and lost: it finds one in
	// the wrong case on some file systems.
	var unknown pathSet
	sameNames := dir.matches(dir.was)
	if !sameNames {
		children, err := in.disk.children(dir.path)
		if err != nil {
			return nil, err
		}
		unknown = setOf(children)
	}
	at := cursor{disk: in.disk}
	defer at.close()
	err = in.manifest.each(dir.was, func(r record) error {
		if !sameNames {
			p := join(dir.path, string(r.name()))
			if !unknown[p] {
				return in.note(file{path: p}, r.entry())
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
			return in.note(f, was)
		}
		below = append(below, trackedFile{f, was})
		return nil
	})
	in.mu.Lock()
	defer in.mu.Unlock()
	in.extra = slices.AppendSeq(in.extra, maps.Keys(unknown))
	return below, err
}

// note records that f, which may be nothing, stands in the place of was.
func (in *inspection) note(f file, was entry) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if was.Mode != git.Directory && f.isBlob() {
		in.touched = append(in.touched, trackedFile{f, was})
		return nil
	}
	if f.exists() {
		in.extra = append(in.extra, f.path)
	}
	return in.manifest.walk(f.path, was, func(p change.Path, e entry) error {
		in.gone = append(in.gone, trackedFile{file{path: p}, e})
		return nil
	})
}
