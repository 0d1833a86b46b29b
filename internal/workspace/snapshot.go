package workspace

import (
	"context"
	"slices"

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
func (w *Workspace) Snapshot(ctx context.Context, r Rules) (_ change.Snapshot, err error) {
	defer w.explain("snapshot", &err)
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
	tree, err := w.project.store.Edit(ctx, in.tree, func(ed *git.Editor) error {
		for _, e := range deleted {
			if err := ed.Set(e.Path, git.Object{}); err != nil {
				return err
			}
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
	for _, f := range in.extra {
		err := in.walk(ctx, f, func(f file) error {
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
