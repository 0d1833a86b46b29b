package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/semaphore"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
)

// Rules say what a snapshot leaves out. Either function may be nil.
type Rules struct {
	// Withhold is asked of new files only.
	Withhold func(change.Path) bool
	// Omit leaves a path as the manifest has it, and reports nothing.
	// A directory covers all below it.
	Omit func(change.Path) bool
	// Excludes holds ignore rules that rank below those of .gitignore files.
	Excludes string
}

// Snapshot stores the tree of the last [Workspace.Sync] with what has changed
// since. The .gitignore files of that tree decide what is ignored, never the
// worker's. Files that a worker made unreadable are made readable.
// A change past [change.MaxFiles] or [change.MaxBytes] is [fault.TooLarge].
func (w *Workspace) Snapshot(ctx context.Context, r Rules) (s change.Snapshot, err error) {
	defer w.explain("snapshot", &err)
	err = w.project.Mending(ctx, nil, func() (err error) { s, err = w.snapshot(ctx, r); return err })
	return s, err
}

func (w *Workspace) snapshot(ctx context.Context, r Rules) (change.Snapshot, error) {
	in, err := w.inspect(ctx, r)
	if err != nil {
		return change.Snapshot{}, err
	}
	defer in.close()
	deleted := slices.DeleteFunc(in.gone, func(e git.Entry) bool { return e.Mode == git.Directory })
	files, withheld, err := in.collect(ctx, len(deleted))
	if err != nil {
		return change.Snapshot{}, err
	}
	tree, err := w.project.store.Edit(ctx, in.manifest.tree(), func(ed *git.Editor) error {
		for _, e := range deleted {
			ed.Set(e.Path, git.Object{})
		}
		for _, f := range files {
			if err := in.makeReadable(f); err != nil {
				return err
			}
			if _, err := in.disk.store(ed, f, f.path, f.kind()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return change.Snapshot{}, err
	}
	return change.Snapshot{
		Tree: tree, Withheld: sorted(withheld), Skipped: sorted(in.skipped), Ignored: sorted(in.ignored),
	}, nil
}

// collect returns the files to store. It gives up as soon as they are too much.
func (in *inspection) collect(ctx context.Context, deletions int) (files []file, withheld []change.Path, err error) {
	var size int64
	add := func(f file) error {
		files, size = append(files, f), size+f.size
		return checkSize(deletions+len(files)+len(withheld), size, f.path)
	}
	if deletions > 0 {
		if err := checkSize(deletions, 0, in.gone[0].Path); err != nil {
			return nil, nil, err
		}
	}
	for _, f := range in.touched {
		if err := add(f.file); err != nil {
			return nil, nil, err
		}
	}
	for _, p := range in.extra {
		err := in.walk(ctx, p, func(f file) error {
			if in.rules.Withhold != nil && in.rules.Withhold(f.path) {
				withheld = append(withheld, f.path)
				return nil
			}
			return add(f)
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return files, withheld, nil
}

func checkSize(files int, bytes int64, last change.Path) error {
	const hint = "add generated files to the repository's .gitignore, or split the task"
	switch {
	case files > change.MaxFiles:
		return fault.New(fault.TooLarge, "the change has more than %d files, among them %s", change.MaxFiles, last.Display()).WithHint(hint)
	case bytes > change.MaxBytes:
		return fault.New(fault.TooLarge, "the change passes %d MiB with %s", change.MaxBytes>>20, last.Display()).WithHint(hint)
	}
	return nil
}

// maxPath is the longest new path that is taken. With one more name, and within
// a directory, it is still a path that every supported system can open.
const maxPath = 640

// An inspection is how a workspace departs from its manifest, less what the rules
// omit and the files that were touched but not changed.
type inspection struct {
	disk     *disk
	manifest *manifest
	rules    Rules
	ignore   *ignoreRules // nil if nothing is extra

	mu      sync.Mutex    // guards these three during the scan
	gone    []git.Entry   // the files and directories that are absent or of another sort
	touched []trackedFile // the files that have changed
	extra   []change.Path // the topmost paths that the manifest does not account for

	skipped, ignored []change.Path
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
	if err = in.scan(ctx, newLimiter(), trackedFile{file{path: top}, m.root}); err == nil {
		err = in.dropUnchanged(ctx)
	}
	if err == nil && len(in.extra) > 0 {
		in.ignore, err = w.project.ignoreRules(ctx, m, in.extra, r.Excludes)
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

// dropUnchanged also puts what the scan found in order.
func (in *inspection) dropUnchanged(ctx context.Context) error {
	slices.SortFunc(in.gone, func(a, b git.Entry) int { return cmp.Compare(a.Path, b.Path) })
	slices.SortFunc(in.touched, func(a, b trackedFile) int { return cmp.Compare(a.path, b.path) })
	slices.Sort(in.extra)
	omitted := func(p change.Path) bool { return covers(in.rules.Omit, p) }
	in.gone = slices.DeleteFunc(in.gone, func(e git.Entry) bool { return isConcealed(e.Path) || omitted(e.Path) })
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

// walk visits the files and links at or below the extra path p that the rules
// admit, and notes what is ignored or skipped.
func (in *inspection) walk(ctx context.Context, p change.Path, visit func(file) error) error {
	st, err := in.disk.stamp(p)
	if !st.exists() || in.rules.Omit != nil && in.rules.Omit(p) {
		return err
	}
	if len(p) > maxPath || !git.ValidPath(p) {
		in.skipped = append(in.skipped, p)
		return nil
	}
	f := file{p, st}
	switch ignored, err := in.ignore.covers(f); {
	case err != nil:
		return err
	case ignored:
		in.ignored = append(in.ignored, p)
		return nil
	case f.isBlob():
		return visit(f)
	case !f.isDir():
		in.skipped = append(in.skipped, p)
		return nil
	}
	if err := errors.Join(ctx.Err(), in.disk.grant(f, 0o700)); err != nil {
		return err
	}
	children, err := in.disk.children(p)
	slices.Sort(children)
	for i := 0; i < len(children) && err == nil; i++ {
		err = in.walk(ctx, children[i], visit)
	}
	return err
}

// Dirty lists the topmost paths that differ from the last [Workspace.Sync] and
// are neither ignored nor omitted. A new directory counts only if it holds such
// a file. Dirty stores nothing, withholds nothing and has no limit of size.
func (w *Workspace) Dirty(ctx context.Context, r Rules) (_ []change.Path, err error) {
	defer w.explain("inspect", &err)
	in, err := w.inspect(ctx, r)
	if err != nil {
		return nil, err
	}
	defer in.close()

	paths := pathsOf(in.gone)
	for _, f := range in.touched {
		paths = append(paths, f.path)
	}
	for _, p := range in.extra {
		if err := in.walk(ctx, p, func(file) error { return fs.SkipAll }); errors.Is(err, fs.SkipAll) {
			paths = append(paths, p)
		} else if err != nil {
			return nil, err
		}
	}
	dirty := setOf(paths)
	return sorted(slices.DeleteFunc(paths, func(p change.Path) bool { return dirty[parent(p)] })), nil
}

// ignoreRules are those of a manifest's tree. Git applies them in a mock-up of
// the workspace that holds nothing but them and empty directories.
type ignoreRules struct {
	scratch string
	git     git.Ignorer
}

// ignoreRules returns the rules that bear on extra paths and on all below them.
func (p *Project) ignoreRules(
	ctx context.Context, m *manifest, extra []change.Path, excludes string,
) (*ignoreRules, error) {
	dirs := pathSet{top: true}
	for _, path := range extra {
		dirs.addLineage(parent(path))
	}
	var files []git.Entry
	err := m.walk(top, m.root, func(path change.Path, e entry) error {
		if e.Mode.IsFile() && e.name == ".gitignore" {
			files = append(files, git.Entry{Path: path, Object: e.Object})
		} else if !dirs[path] {
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	scratch, err := p.tempDir(scratchDir)
	if err != nil {
		return nil, err
	}
	r := &ignoreRules{scratch: scratch}
	excludesFile := filepath.Join(scratch, "excludes")
	err = errors.Join(
		os.WriteFile(excludesFile, []byte(excludes), 0o600),
		os.Mkdir(r.mock(top), 0o700),
		p.store.ReadBlobs(ctx, files, r.write),
	)
	if err == nil {
		r.git, err = p.store.Over(r.mock(top)).Ignorer(ctx, excludesFile)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	return r, nil
}

func (r *ignoreRules) mock(p change.Path) string { return filepath.Join(r.scratch, "tree", string(p)) }

func (r *ignoreRules) write(e git.Entry, size int64, content io.Reader) error {
	c, err := readContent(e, size, content)
	if err := errors.Join(err, os.MkdirAll(r.mock(parent(e.Path)), 0o700)); err != nil {
		return err
	}
	return os.WriteFile(r.mock(e.Path), c.Data, 0o600)
}

func (r *ignoreRules) covers(f file) (bool, error) {
	// A trailing slash would not do: "build/*" matches "build/", though not
	// the directory. A directory may also have replaced a .gitignore.
	if f.isDir() {
		if err := os.MkdirAll(r.mock(f.path), 0o700); err != nil && !errors.Is(err, syscall.ENOTDIR) {
			return false, err
		}
	}
	return r.git.Ignored(f.path)
}

func (r *ignoreRules) close() {
	r.git.Close()
	_ = os.RemoveAll(r.scratch) // Prune clears what stays.
}

// A trackedFile is a file on disk, with what the manifest has at its path.
type trackedFile struct {
	file
	was entry
}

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
		in.gone = append(in.gone, git.Entry{Path: p, Object: e.Object})
		return nil
	})
}
