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

// respellings holds the old path of each directory that a change renames only by case, under its new path.
type respellings map[change.Path]change.Path

// respellings returns those of plan, which t is to carry out.
func (p *Project) respellings(ctx context.Context, t *target, plan change.Plan) (respellings, error) {
	for _, spellings := range t.spellings {
		if len(spellings) > 1 { // Few changes have any, and the others are spared a run of git.
			deltas, err := p.store.Deltas(ctx, plan.Before, plan.After, git.WithDirectories)
			return findRespellings(deltas), err
		}
	}
	return nil, nil
}

// findRespellings takes deltas that include the directories.
// One that keeps any file under its old name is not renamed.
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

// respell gives the existing directory dir that very name. Where the file system
// ignores case, it may be the directory that the change renames, under its old one.
func (tx *transaction) respell(dir change.Path) error {
	old, ok := tx.respellings[dir]
	if !ok {
		return nil
	}
	delete(tx.respellings, dir)
	_, name := split(old)
	old = join(parent(dir), name) // Those above it have their new names by now.
	siblings, err := tx.disk.children(parent(dir))
	if err != nil || slices.Contains(siblings, dir) || !slices.Contains(siblings, old) {
		return err
	}
	// Linux does nothing for a rename from one name of a file to another. The name in between
	// is not in [stageDir], which is deleted after a crash: the user's untracked files come along.
	between := dir + "." + change.Path(rand.Text())
	if err := tx.rename(old, between); err != nil {
		return err
	}
	return tx.rename(between, dir)
}

func (tx *transaction) rename(from, to change.Path) error {
	return tx.did(tx.disk.renameSibling(from, to), func() error { return tx.disk.renameSibling(to, from) })
}

// renameSibling gives from another name in its directory. [os.Root.Rename] would look
// for to first, and FUSE may still have that name cached for the directory that has left it.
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
