package workspace

import (
	"errors"
	"slices"
	"syscall"

	"remit/internal/change"
	"remit/internal/git"
)

// A transaction renames staged files into place, and can undo each step.
// At any moment, every path is either as it was or as it is to be.
type transaction struct {
	disk *disk
	undo []func() error
}

// run takes the deltas as they were staged, with the deletions first.
func (tx *transaction) run(deltas []git.Delta) error {
	for i, d := range deltas {
		if err := tx.step(i, d); err != nil {
			return err
		}
	}
	dirs := pathSet{top: true}
	for _, d := range deltas {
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

// did notes how to undo a step, unless the step failed with err.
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
		if err == nil && !st.isDir() {
			err = tx.did(tx.disk.Mkdir(string(dir), 0o777), func() error { return tx.disk.Remove(string(dir)) })
		}
		if err != nil {
			return err
		}
	}
	return tx.removeEmpty(p)
}

func (tx *transaction) removeEmpty(p change.Path) error {
	st, err := tx.disk.stamp(p)
	if err != nil || !st.exists() {
		return err
	}
	// It appeared just now, or it has the same name in another case.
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
