package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"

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
	// All that a crashed apply staged is in the store too.
	if err := t.RemoveAll(string(stageDir)); err != nil || len(t.deltas) == 0 {
		return err
	}
	defer t.RemoveAll(string(stageDir)) //nolint:errcheck // The next apply tries again.

	t.deltas = deletionsFirst(t.deltas)
	if err := t.stage(ctx, p.store); err != nil {
		return cannotWrite(src, err)
	}
	if err := errors.Join(t.recheck(), ctx.Err()); err != nil {
		return err
	}
	tx := transaction{disk: t.disk}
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
	// Neither git nor a capture is to see the directory meanwhile.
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
			perms[stagedOld(i)], perms[stagedNew(i)] = f.perm(), carryOver(f.perm(), d)
		}
		// A hard link is the very file, but not every file system has them.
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
		return perm | 0o100 | perm&0o044>>2
	default:
		return perm &^ 0o111
	}
}

// recheck takes a fresh look, to see that the files still are the deltas' old sides.
func (t *target) recheck() error {
	clear(t.seen)
	var changed []change.Path
	for _, d := range t.deltas {
		now, err := t.object(d.Path, d.Old.Mode, t.settings)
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
