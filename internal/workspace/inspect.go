package workspace

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"remit/internal/change"
	"remit/internal/git"
)

// maxPath is the longest new path that is taken. With one more name, and within
// a directory, it is still a path that every supported system can open.
const maxPath = 640

// An inspection is the drift of a workspace, less what the rules omit and the
// files that were touched but not changed.
type inspection struct {
	drift
	disk   *disk
	tree   change.Tree // the manifest's
	rules  Rules
	ignore *ignoreRules // nil if nothing is extra

	skipped, ignored []change.Path
}

func (w *Workspace) inspect(ctx context.Context, r Rules) (*inspection, error) {
	m, err := openManifest(w.manifestFile())
	if err != nil {
		return nil, err
	}
	defer m.close()
	d, err := w.open()
	if err != nil {
		return nil, err
	}
	in := &inspection{disk: d, tree: m.tree(), rules: r}
	if in.drift, err = scan(ctx, d, m); err == nil {
		err = in.dropUnchanged(ctx)
	}
	if err == nil && len(in.extra) > 0 {
		in.ignore, err = w.project.ignoreRules(ctx, m, in.extra, r.Excludes)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return in, nil
}

func (in *inspection) close() {
	if in.ignore != nil {
		in.ignore.close()
	}
	in.disk.Close()
}

func (in *inspection) dropUnchanged(ctx context.Context) error {
	omitted := func(p change.Path) bool { return covers(in.rules.Omit, p) }
	in.gone = slices.DeleteFunc(in.gone, func(e git.Entry) bool { return isConcealed(e.Path) || omitted(e.Path) })
	in.extra = slices.DeleteFunc(in.extra, func(f file) bool { return f.path == gitDir || omitted(f.path) })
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

// walk visits the files and links at or below the extra path f that the rules
// admit, and notes what is ignored or skipped.
func (in *inspection) walk(ctx context.Context, f file, visit func(file) error) error {
	if !f.exists() || in.rules.Omit != nil && in.rules.Omit(f.path) {
		return nil
	}
	if len(f.path) > maxPath || !git.ValidPath(f.path) {
		in.skipped = append(in.skipped, f.path)
		return nil
	}
	switch ignored, err := in.ignore.covers(f); {
	case err != nil:
		return err
	case ignored:
		in.ignored = append(in.ignored, f.path)
		return nil
	case f.isBlob():
		return visit(f)
	case !f.isDir():
		in.skipped = append(in.skipped, f.path)
		return nil
	}
	if err := errors.Join(ctx.Err(), in.disk.grant(f, 0o700)); err != nil {
		return err
	}
	children, err := in.disk.children(f.path)
	if err != nil {
		return err
	}
	for _, p := range sorted(children) {
		st, err := in.disk.stamp(p)
		if err == nil {
			err = in.walk(ctx, file{p, st}, visit)
		}
		if err != nil {
			return err
		}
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

	paths := pathsOf(in.gone)
	for _, f := range in.touched {
		paths = append(paths, f.path)
	}
	for _, f := range in.extra {
		if err := in.walk(ctx, f, func(file) error { return fs.SkipAll }); errors.Is(err, fs.SkipAll) {
			paths = append(paths, f.path)
		} else if err != nil {
			return nil, err
		}
	}
	dirty := setOf(paths)
	return sorted(slices.DeleteFunc(paths, func(p change.Path) bool { return dirty[parent(p)] })), nil
}
