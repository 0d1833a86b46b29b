package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"remit/internal/change"
	"remit/internal/git"
	"remit/internal/lists"
)

// A Draft turns a project's changes into trees of the source repository. Those trees hold the bytes
// that git would store, after the user's filters and conversions. The source sees none of them until
// the draft is published.
type Draft struct {
	git.Draft
	project *Project
	src     Source
	dir     string
}

// Draft begins a draft in dir, an absolute path that the caller removes afterwards.
func (p *Project) Draft(ctx context.Context, src Source, dir string) (*Draft, error) {
	draft, err := src.Git().Draft(ctx, filepath.Join(dir, "draft.git"))
	return &Draft{draft, p, src, dir}, err
}

// Stack applies the change from base to tree on top of onto, which is a tree of the source. It returns
// the result, or else the paths that conflict. Nothing else of base, such as uncommitted work, enters
// the result.
func (d *Draft) Stack(
	ctx context.Context, onto change.Tree, base change.Base, tree change.Tree,
) (change.Tree, []change.Path, error) {
	deltas, err := d.project.deltasToWrite(ctx, base.Tree, tree, git.FilesOnly)
	if err != nil {
		return "", nil, err
	}
	rest, err := d.surroundings(ctx, base, onto)
	if err != nil {
		return "", nil, err
	}
	before, err := d.put(ctx, rest, onto, lists.Map(deltas, func(d git.Delta) git.Delta {
		return git.Delta{Path: d.Path, New: d.Old}
	}))
	if err != nil {
		return "", nil, err
	}
	after, err := d.put(ctx, rest, onto, deltas)
	if err != nil {
		return "", nil, err
	}
	stacked, conflicts, err := d.Store.Move(ctx, before, onto, after)
	if len(conflicts) == 0 {
		return stacked, nil, err
	}
	if before, err = d.realign(ctx, before, onto, base.Tree, conflicts); err != nil {
		return "", nil, err
	}
	return d.Store.Move(ctx, before, onto, after)
}

// surroundings returns the tree that both sides of a change share at the paths which the change does
// not touch. A merge needs those paths to tell what has been renamed since. The tree is that of the
// base's commit, plus the additions and deletions on which the base and onto agree.
func (d *Draft) surroundings(ctx context.Context, base change.Base, onto change.Tree) (change.Tree, error) {
	committed, err := d.User.TreeOf(ctx, git.ID(base.Commit))
	if base.Commit == "" || errors.Is(err, git.ErrMissing) {
		return onto, nil
	}
	if err != nil {
		return "", err
	}
	since, err := d.Store.Deltas(ctx, committed, onto, git.FilesOnly)
	since = lists.Filter(since, func(d git.Delta) bool { return d.Old.Exists() != d.New.Exists() })
	if len(since) == 0 {
		return committed, err
	}
	files, err := d.project.store.Files(ctx, git.ID(base.Tree))
	if err != nil {
		return "", err
	}
	inBase := setOf(pathsOf(files))
	return d.Store.Edit(ctx, committed, func(ed *git.Editor) error {
		for _, delta := range deletionsFirst(since) {
			if inBase[delta.Path] == delta.New.Exists() {
				ed.Set(delta.Path, delta.New)
			}
		}
		return nil
	})
}

// realign removes false conflicts. It returns before with onto's version of each of paths that checks
// out exactly as base has it. Adding such a file again need not give the blob that is stored: the blob
// may be older than the file's attributes, or a filter may encrypt it.
func (d *Draft) realign(ctx context.Context, before, onto, base change.Tree, paths []change.Path) (change.Tree, error) {
	unlock, err := d.project.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	wanted := setOf(paths)
	r := revision{repo: d.User, treeish: git.ID(onto), wanted: wanted.has, filtered: runFilter}
	checkout, err := d.project.captureRevision(ctx, d.src, &r)
	if err != nil {
		return "", err
	}
	differences, errBase := d.project.store.Deltas(ctx, checkout, base, git.FilesOnly)
	stored, errStored := d.Store.Deltas(ctx, before, onto, git.FilesOnly)
	if err := errors.Join(errBase, errStored); err != nil {
		return "", err
	}
	for _, delta := range differences {
		delete(wanted, delta.Path)
	}
	return d.Store.Edit(ctx, before, func(ed *git.Editor) error {
		for _, delta := range stored {
			if wanted[delta.Path] && delta.Old.Exists() && delta.New.Exists() {
				ed.Set(delta.Path, delta.New)
			}
		}
		return nil
	})
}

// put returns tree with the new side of each delta, stored as git add would store it in a checkout of onto.
func (d *Draft) put(ctx context.Context, tree, onto change.Tree, deltas []git.Delta) (change.Tree, error) {
	var files []git.Entry
	var removed []change.Path
	for _, delta := range deltas {
		if delta.New.Exists() {
			files = append(files, git.Entry{Path: delta.Path, Object: delta.New})
		} else if delta.Old.Exists() {
			removed = append(removed, delta.Path)
		}
	}
	scratch, err := os.MkdirTemp(d.dir, "add")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	dir := filepath.Join(scratch, "files")
	if err := d.write(ctx, dir, files); err != nil {
		return "", fmt.Errorf("write the files of a commit: %w", err)
	}
	ids, err := d.Add(ctx, onto, dir, pathsOf(files), removed)
	if err != nil {
		return "", err
	}
	return d.Store.Edit(ctx, tree, func(ed *git.Editor) error {
		for _, delta := range deletionsFirst(deltas) {
			ed.Set(delta.Path, git.Object{Mode: delta.New.Mode, ID: ids[delta.Path]})
		}
		return nil
	})
}

func (d *Draft) write(ctx context.Context, dir string, files []git.Entry) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	to, err := openDisk(dir)
	if err != nil {
		return err
	}
	defer to.Close()
	return d.project.store.ReadBlobs(ctx, files, func(e git.Entry, size int64, content io.Reader) error {
		if err := to.MkdirAll(filepath.Dir(string(e.Path)), 0o700); err != nil {
			return err
		}
		return to.replace(e, size, content)
	})
}

// Checkout stores in the project the files that a fresh checkout of tree would hold, and runs the
// user's filters to get them. The base that it returns has the history of commit.
func (d *Draft) Checkout(ctx context.Context, tree change.Tree, commit git.ID) (change.Base, error) {
	r := revision{repo: d.User, treeish: git.ID(tree), filtered: runFilter}
	return d.project.captureBase(ctx, d.src, r, commit)
}
