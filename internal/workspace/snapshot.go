package workspace

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/lists"
)

// Rules say what a snapshot leaves out. Any function may be nil.
type Rules struct {
	// Withhold selects new files to leave out. A file with a secret-like name is kept all the same if
	// it holds only public keys or certificates.
	Withhold func(change.Path) bool
	// Omit selects paths that stay as the manifest has them, and are not reported. A directory covers
	// all below it.
	Omit func(change.Path) bool
	// Ignore names new paths that are ignored whatever the ignore rules say.
	Ignore func(change.Path) bool
	// Excludes holds ignore rules that rank below those of .gitignore files.
	Excludes string
	// Moved is [change.Snapshot.Moved] of the snapshot from which the work continued.
	Moved []change.File
}

// Snapshot stores the tree of the last [Workspace.Sync] with what has changed
// since. The .gitignore files on disk decide which new files are ignored. A file
// of that tree is neither ignored nor withheld, even if it has been moved.
// Files that a worker made unreadable are made readable.
// A change past [change.MaxFiles] or [change.MaxBytes] is [fault.TooLarge].
func (w *Workspace) Snapshot(ctx context.Context, r Rules) (s change.Snapshot, err error) {
	defer w.explain("snapshot", &err)
	err = w.project.Mending(ctx, nil, func() (err error) {
		s, err = w.snapshot(ctx, r)
		return err
	})
	return s, err
}

func (w *Workspace) snapshot(ctx context.Context, r Rules) (change.Snapshot, error) {
	in, err := w.inspect(ctx, r)
	if err != nil {
		return change.Snapshot{}, err
	}
	defer in.close()
	found, err := in.collect(ctx, nil)
	if err != nil {
		return change.Snapshot{}, err
	}
	moved, err := in.findMoves(ctx, found)
	if err == nil && len(moved) > 0 {
		found, err = in.collect(ctx, moved)
	}
	if err != nil {
		return change.Snapshot{}, err
	}
	tree, err := w.project.store.Edit(ctx, in.manifest.tree(), func(ed *git.Editor) error {
		for _, f := range in.deleted() {
			ed.Set(f.path, git.Object{})
		}
		for _, f := range slices.Concat(lists.Map(in.touched, trackedFile.onDisk), found.added) {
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
	snapshot := change.Snapshot{
		Tree: tree, Moved: moved, Withheld: sorted(found.withheld), Skipped: sorted(found.skipped),
	}
	editedRules := lists.Filter(slices.Sorted(maps.Keys(found.ignoredBy)), in.changed)
	snapshot.SetIgnored(sorted(found.ignored), editedRules)
	return snapshot, nil
}

// A collection sorts the new paths of a workspace by what becomes of them.
type collection struct {
	// moved holds the new paths of tracked files, and the directories above them.
	moved pathSet

	added                      []file
	withheld, skipped, ignored []change.Path
	// ignoredBy holds the .gitignore files whose rules left something out.
	ignoredBy pathSet
}

func newCollection(moved []change.File) *collection {
	c := &collection{moved: pathSet{}, ignoredBy: pathSet{}}
	for _, f := range moved {
		c.moved.addLineage(f.Path)
	}
	return c
}

// collect sorts the new paths. It gives up as soon as the change is too large.
func (in *inspection) collect(ctx context.Context, moved []change.File) (*collection, error) {
	var (
		c     = newCollection(moved)
		files int
		bytes int64
	)
	count := func(f file) error {
		files++
		bytes += f.size
		return checkSize(files+len(c.withheld), bytes, f.path)
	}
	for _, f := range slices.Concat(in.deleted(), in.touched) {
		if err := count(f.file); err != nil {
			return nil, err
		}
	}
	for _, p := range in.extra {
		err := in.walk(ctx, p, c, func(f file) error {
			if !c.moved[f.path] && in.disk.withholds(f, in.rules.Withhold) {
				c.withheld = append(c.withheld, f.path)
				return nil
			}
			c.added = append(c.added, f)
			return count(f)
		})
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func checkSize(files int, bytes int64, last change.Path) error {
	const hint = "add generated files to the repository's .gitignore, or split the task"
	switch {
	case files > change.MaxFiles:
		return fault.New(fault.TooLarge, "the change has more than %d files, among them %s",
			change.MaxFiles, last.Display()).WithHint(hint)
	case bytes > change.MaxBytes:
		return fault.New(fault.TooLarge, "the change passes %d MiB with %s",
			change.MaxBytes>>20, last.Display()).WithHint(hint)
	}
	return nil
}

// maxPath is the length of the longest new path that a snapshot takes. It leaves room for the
// workspace's own path and one more name, within the limit of every supported system.
const maxPath = 640

// look returns what is at the new path p, or nothing if the rules omit it.
func (in *inspection) look(p change.Path) (file, error) {
	if in.rules.Omit != nil && in.rules.Omit(p) {
		return file{path: p}, nil
	}
	st, err := in.disk.stamp(p)
	return file{p, st}, err
}

// storable reports whether a tree can have the new path p.
func storable(p change.Path) bool { return len(p) <= maxPath && git.ValidPath(p) }

// enter lists a new directory in order. It first restores any permissions that a worker took away.
func (in *inspection) enter(ctx context.Context, dir file) ([]change.Path, error) {
	if err := errors.Join(ctx.Err(), in.disk.grant(dir, 0o700)); err != nil {
		return nil, err
	}
	children, err := in.disk.children(dir.path)
	return sorted(children), err
}

// walk visits the files and links at or below the extra path p that the rules
// admit, and notes in c what is ignored or skipped.
func (in *inspection) walk(ctx context.Context, p change.Path, c *collection, visit func(file) error) error {
	f, err := in.look(p)
	if !f.exists() {
		return err
	}
	if !storable(p) {
		c.skipped = append(c.skipped, p)
		return nil
	}
	switch ignored, by, err := in.ignore.covers(f); {
	case err != nil:
		return err
	case ignored && !c.moved[p]:
		c.ignored = append(c.ignored, p)
		if by != "" {
			c.ignoredBy[by] = true
		}
		return nil
	case f.isBlob():
		return visit(f)
	case !f.isDir():
		c.skipped = append(c.skipped, p)
		return nil
	}
	children, err := in.enter(ctx, f)
	if err != nil {
		return err
	}
	before := len(c.ignored)
	for _, child := range children {
		if err := in.walk(ctx, child, c, visit); err != nil {
			return err
		}
	}
	// Like git status, name a directory in place of all its entries.
	if len(children) > 0 && slices.Equal(c.ignored[before:], children) {
		c.ignored = append(c.ignored[:before], p)
	}
	return nil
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

	var paths []change.Path
	for _, f := range slices.Concat(in.gone, in.touched) {
		paths = append(paths, f.path)
	}
	for _, p := range in.extra {
		err := in.walk(ctx, p, newCollection(nil), func(file) error { return fs.SkipAll })
		if errors.Is(err, fs.SkipAll) {
			paths = append(paths, p)
		} else if err != nil {
			return nil, err
		}
	}
	dirty := setOf(paths)
	return sorted(slices.DeleteFunc(paths, func(p change.Path) bool { return dirty[parent(p)] })), nil
}
