package workspace

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"remit/internal/change"
	"remit/internal/git"
	"remit/internal/lists"
)

// A trackedFile is a file on disk, with what the manifest has at its path.
type trackedFile struct {
	file
	was entry
}

func (f trackedFile) onDisk() file { return f.file }

func byPath(a, b trackedFile) int { return cmp.Compare(a.path, b.path) }

// scan compares dir and all below it with the manifest, in parallel and by stamps alone. If a worker
// has made a directory of the manifest inaccessible, scan restores its permissions.
func (in *inspection) scan(ctx context.Context, limiter *semaphore.Weighted, dir trackedFile) error {
	below, err := in.compare(dir)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	return fanOut(limiter, below, func(dir trackedFile) error {
		if err := in.disk.grant(dir.file, 0o700); err != nil {
			return err
		}
		return in.scan(ctx, limiter, dir)
	})
}

// compare notes the entries of dir that differ, and returns its directories.
func (in *inspection) compare(dir trackedFile) (below []trackedFile, err error) {
	// Only a listing shows which names dir has gained and lost. On some file systems, lstat also finds
	// a name in the wrong case.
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

// note records that the disk has f, which may be absent, where the manifest has was.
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

// An inspection holds the differences between a workspace and its manifest. It leaves out what the
// rules omit, and the files that were touched but not changed.
type inspection struct {
	disk     *disk
	manifest *manifest
	rules    Rules
	ignore   *ignoreRules // nil if nothing is extra

	mu      sync.Mutex    // guards these three during the scan
	gone    []trackedFile // the files and directories that are absent or of another sort
	touched []trackedFile // the files that have changed
	extra   []change.Path // the topmost paths that the manifest does not account for
}

func (w *Workspace) inspect(ctx context.Context, r Rules) (*inspection, error) {
	m, err := openManifest(w.manifestFile())
	if err != nil {
		return nil, err
	}
	d, err := w.open()
	if err != nil {
		m.close()
		return nil, err
	}
	in := &inspection{disk: d, manifest: m, rules: r}
	err = in.scan(ctx, newLimiter(), trackedFile{file{path: top}, m.root})
	if err == nil {
		err = in.dropUnchanged(ctx)
	}
	if err == nil && len(in.extra) > 0 {
		in.ignore, err = w.project.ignoreRules(ctx, d, r)
	}
	if err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (in *inspection) close() {
	if in.ignore != nil {
		in.ignore.close()
	}
	in.disk.Close()
	in.manifest.close()
}

// dropUnchanged sorts what the scan found, and drops the paths that are omitted or have not really changed.
func (in *inspection) dropUnchanged(ctx context.Context) error {
	slices.SortFunc(in.gone, byPath)
	slices.SortFunc(in.touched, byPath)
	slices.Sort(in.extra)
	omitted := func(p change.Path) bool { return covers(in.rules.Omit, p) }
	in.gone = slices.DeleteFunc(in.gone, func(f trackedFile) bool { return isConcealed(f.path) || omitted(f.path) })
	in.extra = slices.DeleteFunc(in.extra, func(p change.Path) bool { return p == gitDir || omitted(p) })
	var changed []trackedFile
	for _, f := range in.touched {
		if omitted(f.path) {
			continue
		}
		if err := errors.Join(ctx.Err(), in.makeReadable(f.file)); err != nil {
			return err
		}
		same, err := in.disk.holds(f.file, f.was)
		if err != nil {
			return err
		}
		if !same || f.kind() != f.was.Mode {
			changed = append(changed, f)
		}
	}
	in.touched = changed
	return nil
}

func (in *inspection) makeReadable(f file) error {
	if f.kind() == git.Symlink {
		return nil
	}
	return in.disk.grant(f, 0o400)
}

// deleted returns the files of the manifest that are gone.
func (in *inspection) deleted() []trackedFile {
	return lists.Filter(in.gone, func(f trackedFile) bool { return f.was.Mode != git.Directory })
}

// changed reports whether the file at p is new or has been edited.
func (in *inspection) changed(p change.Path) bool {
	_, edited := slices.BinarySearchFunc(in.touched, trackedFile{file: file{path: p}}, byPath)
	return edited || covers(func(step change.Path) bool {
		_, isNew := slices.BinarySearch(in.extra, step)
		return isNew
	}, p)
}
