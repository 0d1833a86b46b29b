package workspace

import (
	"context"
	"crypto/rand"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"remit/internal/change"
	"remit/internal/git"
)

// respellings maps the new path of each directory that a change renames only by case to its old path.
type respellings map[change.Path]change.Path

// respellings returns the respellings in plan, which t is about to carry out.
func (p *Project) respellings(ctx context.Context, t *target, plan change.Plan) (respellings, error) {
	for _, spellings := range t.spellings {
		if len(spellings) > 1 { // Few changes have any, so most need no run of git.
			deltas, err := p.store.Deltas(ctx, plan.Before, plan.After, git.WithDirectories)
			return findRespellings(deltas), err
		}
	}
	return nil, nil
}

// findRespellings finds the respellings in deltas, which must include directories. A directory that
// keeps any file under its old name does not count as renamed.
func findRespellings(deltas []git.Delta) respellings {
	removed := map[string]change.Path{}
	for _, d := range deltas {
		if d.Old.Mode == git.Directory && !d.New.Exists() {
			removed[strings.ToLower(string(d.Path))] = d.Path
		}
	}
	found := respellings{}
	for _, d := range deltas {
		if old, ok := removed[strings.ToLower(string(d.Path))]; ok && d.New.Mode == git.Directory && !d.Old.Exists() {
			found[d.Path] = old
		}
	}
	return found
}

// respell makes sure that the existing directory dir is spelled exactly so. On a file system that
// ignores case, it may still have the old name of a directory that the change renames.
func (tx *transaction) respell(dir change.Path) error {
	old, ok := tx.respellings[dir]
	if !ok {
		return nil
	}
	delete(tx.respellings, dir)
	_, name := split(old)
	old = join(parent(dir), name) // Its parents have their new names by now.
	siblings, err := tx.disk.children(parent(dir))
	if err != nil || slices.Contains(siblings, dir) || !slices.Contains(siblings, old) {
		return err
	}
	// Linux ignores a rename from one name of a file to another, so this goes through a third name.
	// That name is not in [stageDir], which is deleted after a crash, because the directory may hold
	// untracked files of the user's.
	between := dir + "." + change.Path(rand.Text())
	if err := tx.rename(old, between); err != nil {
		return err
	}
	return tx.rename(between, dir)
}

func (tx *transaction) rename(from, to change.Path) error {
	return tx.did(tx.disk.renameSibling(from, to), func() error { return tx.disk.renameSibling(to, from) })
}

// renameSibling renames a path within its directory. It avoids [os.Root.Rename], which looks up the
// new name first: FUSE may still have that name cached for the directory that was just renamed.
func (d *disk) renameSibling(from, to change.Path) error {
	dir, oldName := split(from)
	_, newName := split(to)
	in, err := d.below(dir)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := unix.Renameat(in.fd, oldName, in.fd, newName); err != nil {
		return &os.LinkError{Op: "rename", Old: d.abs(from), New: d.abs(to), Err: err}
	}
	return nil
}
