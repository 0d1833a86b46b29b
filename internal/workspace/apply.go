package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"syscall"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
)

// stageDir holds the files of an apply until they are renamed into place.
// It lies in the work tree, because a rename cannot cross file systems.
const stageDir change.Path = ".remit-apply"

// Apply carries out plan in the work tree, wholly or not at all, and durably.
// If the files are no longer as planned, the error is [fault.Conflict].
//
// Files keep their permissions, but for a change of the executable bit.
// Directories that the change empties are removed. Once Apply has begun to
// change files, it ignores ctx. Only one Apply may run in a work tree at a time.
func (p *Project) Apply(ctx context.Context, src Source, plan change.Plan) error {
	t, err := p.openTarget(ctx, src, plan.Before, plan.After)
	if err != nil {
		return err
	}
	defer t.Close()
	// A crashed apply may have left staged files. The store has them all, so nothing is lost.
	if err := t.RemoveAll(string(stageDir)); err != nil || len(t.deltas) == 0 {
		return err
	}
	defer t.RemoveAll(string(stageDir)) //nolint:errcheck // The next apply tries again.

	respellings, err := p.respellings(ctx, t, plan)
	if err != nil {
		return err
	}
	t.deltas = deletionsFirst(t.deltas)
	if err := t.stage(ctx, p.store); err != nil {
		return cannotWrite(src, err)
	}
	if err := errors.Join(t.recheck(), ctx.Err()); err != nil {
		return err
	}
	_ = p.noteApply(src, t.deltas) // Without the record, the guard merely gives a needless warning.
	tx := transaction{disk: t.disk, respellings: respellings}
	if err := tx.run(t.deltas); err != nil {
		if failed := tx.rollBack(); failed != nil {
			return fault.New(fault.Unavailable, "the change is partly applied: %w", errors.Join(err, failed)).
				WithHint("remove the cause, and apply again to finish")
		}
		return cannotWrite(src, err)
	}
	return nil
}

func cannotWrite(src Source, err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fault.New(fault.Unavailable, "cannot write to %s: %w", src.Root, err).
		WithHint("the work tree is as it was; remove the cause, and apply again")
}

// stagedNew and stagedOld name the two sides of the i-th delta in [stageDir].
func stagedNew(i int) change.Path { return join(stageDir, "new-"+strconv.Itoa(i)) }
func stagedOld(i int) change.Path { return join(stageDir, "old-"+strconv.Itoa(i)) }

// stage writes every new file, and keeps every old one for a rollback.
func (t *target) stage(ctx context.Context, store git.Store) error {
	if err := t.Mkdir(string(stageDir), 0o700); err != nil {
		return err
	}
	// Hide the directory from git and from captures while it exists.
	if err := t.WriteFile(string(join(stageDir, ".gitignore")), []byte("*\n"), 0o600); err != nil {
		return err
	}
	var blobs []git.Entry
	perms := map[change.Path]fs.FileMode{}
	for i, d := range t.deltas {
		f, err := t.look(d.Path)
		if err != nil {
			return err
		}
		if d.New.Exists() {
			blobs = append(blobs, git.Entry{Path: stagedNew(i), Object: d.New})
		}
		if f.kind().IsFile() {
			perms[stagedOld(i)] = f.perm()
			perms[stagedNew(i)] = carryOver(f.perm(), d)
		}
		// A hard link keeps the old file itself. Where links are not supported, it comes from the store.
		if d.Old.Exists() && (!f.isBlob() || t.Link(string(d.Path), string(stagedOld(i))) != nil) {
			blobs = append(blobs, git.Entry{Path: stagedOld(i), Object: d.Old})
		}
	}
	return store.ReadBlobs(ctx, blobs, func(e git.Entry, _ int64, content io.Reader) error {
		// A new file is subject to the umask, as if git had written it.
		fresh := fs.FileMode(0o666)
		if e.Mode == git.Executable {
			fresh = 0o777
		}
		return t.create(e.Path, e.Mode, fresh, content, func(f *os.File) error {
			if perm, ok := perms[e.Path]; ok {
				return errors.Join(f.Chmod(perm), f.Sync())
			}
			return f.Sync()
		})
	})
}

// carryOver returns the permissions for the new version of a file that had perm.
func carryOver(perm fs.FileMode, d git.Delta) fs.FileMode {
	switch d.New.Mode {
	case d.Old.Mode:
		return perm
	case git.Executable:
		return perm | 0o100 | perm&0o044>>2 // The owner may execute it, and so may whoever can read it.
	default:
		return perm &^ 0o111
	}
}

// recheck looks at the work tree again, and fails unless each file is still the old side of its delta.
func (t *target) recheck() error {
	clear(t.seen)
	var changed []change.Path
	for _, d := range t.deltas {
		now, err := t.object(d.Path, d.Old.Mode)
		if now != d.Old || errors.Is(err, errChanged) {
			changed = append(changed, d.Path)
		} else if err != nil {
			return err
		}
	}
	if len(changed) > 0 {
		return fault.New(fault.Conflict, "%s changed while the change was being applied", enumerate(sorted(changed))).
			WithHint("nothing was written; apply again")
	}
	return t.checkWay(t.deltas)
}

// A transaction renames staged files into place, and can undo each step.
// At any moment, every path is either as it was or as it is to be.
type transaction struct {
	disk        *disk
	respellings respellings
	undo        []func() error
}

// run carries out deltas, which must be in the order in which they were staged: deletions first.
func (tx *transaction) run(deltas []git.Delta) error {
	dirs := pathSet{top: true}
	for i, d := range deltas {
		if err := tx.step(i, d); err != nil {
			return err
		}
		dirs.addLineage(parent(d.Path))
	}
	for dir := range dirs {
		if err := tx.flush(dir); err != nil {
			return err
		}
	}
	for _, d := range deltas {
		if !d.New.Exists() {
			tx.disk.removeEmptyParents(d.Path)
		}
	}
	return nil
}

func (tx *transaction) step(i int, d git.Delta) error {
	path := string(d.Path)
	restore := func() error { return tx.disk.Rename(string(stagedOld(i)), path) }
	if !d.New.Exists() {
		return tx.did(tx.disk.Remove(path), restore)
	}
	if !d.Old.Exists() {
		if err := tx.makeWay(d.Path); err != nil {
			return err
		}
		restore = func() error { return tx.disk.Remove(path) }
	}
	return tx.did(tx.disk.Rename(string(stagedNew(i)), path), restore)
}

// did takes the result of a step, and returns it. If the step succeeded, did records how to undo it.
func (tx *transaction) did(err error, undo func() error) error {
	if err == nil {
		tx.undo = append(tx.undo, undo)
	}
	return err
}

// makeWay makes the directories above p, and removes empty ones at p.
func (tx *transaction) makeWay(p change.Path) error {
	for dir := range lineage(parent(p)) {
		st, err := tx.disk.stamp(dir)
		if err != nil {
			return err
		}
		if st.isDir() {
			err = tx.respell(dir)
		} else {
			err = tx.did(tx.disk.Mkdir(string(dir), 0o777), func() error { return tx.disk.Remove(string(dir)) })
		}
		if err != nil {
			return err
		}
	}
	return tx.removeEmpty(p)
}

// removeEmpty removes the directory at p, if there is one. It fails if p is or holds anything but directories.
func (tx *transaction) removeEmpty(p change.Path) error {
	st, err := tx.disk.stamp(p)
	if err != nil || !st.exists() {
		return err
	}
	// This file has appeared since the last check, or its name differs from p only by case.
	if !st.isDir() {
		return errors.New(p.Display() + " is in the way")
	}
	children, err := tx.disk.children(p)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := tx.removeEmpty(child); err != nil {
			return err
		}
	}
	return tx.did(tx.disk.Remove(string(p)), func() error {
		return errors.Join(tx.disk.Mkdir(string(p), st.perm()), tx.disk.Chmod(string(p), st.perm()))
	})
}

// flush makes the names in dir durable, if it still is a directory.
func (tx *transaction) flush(dir change.Path) error {
	f, err := newView(tx.disk, nil).look(dir)
	if !f.isDir() {
		return err
	}
	handle, err := tx.disk.Open(string(dir))
	if err != nil {
		return err
	}
	defer handle.Close()
	// Some network file systems cannot flush a directory.
	if err := handle.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

func (tx *transaction) rollBack() (err error) {
	for _, undo := range slices.Backward(tx.undo) {
		err = errors.Join(err, undo())
	}
	return err
}
