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

// A Draft turns a project's changes into trees of its source: with the bytes that git stores,
// and not those that it checks out. The source sees none of it until it is published.
type Draft struct {
	git.Draft
	project *Project
	src     Source
	dir     string
}

// Draft begins one in dir, which is an absolute path that the caller removes.
func (p *Project) Draft(ctx context.Context, src Source, dir string) (*Draft, error) {
	draft, err := src.Git().Draft(ctx, filepath.Join(dir, "draft.git"))
	return &Draft{draft, p, src, dir}, err
}

// Stack returns onto, a tree of the source's, with the change from base to tree; or else
// the paths that conflict. Whatever else base holds, such as uncommitted work, stays out.
func (d *Draft) Stack(
	ctx context.Context, onto change.Tree, base change.Base, tree change.Tree,
) (change.Tree, []change.Path, error) {
	deltas, err := d.project.deltasToWrite(ctx, base.Tree, tree, git.FilesOnly)
	if err != nil {
		return "", nil, err
	}
	around, err := d.around(ctx, base, onto)
	if err != nil {
		return "", nil, err
	}
	before, err := d.put(ctx, around, onto, lists.Map(deltas, func(d git.Delta) git.Delta {
		return git.Delta{Path: d.Path, New: d.Old}
	}))
	if err != nil {
		return "", nil, err
	}
	after, err := d.put(ctx, around, onto, deltas)
	if err != nil {
		return "", nil, err
	}
	with, conflicts, err := d.Store.Move(ctx, before, onto, after)
	if len(conflicts) == 0 {
		return with, nil, err
	}
	if before, err = d.realign(ctx, before, onto, base.Tree, conflicts); err != nil {
		return "", nil, err
	}
	return d.Store.Move(ctx, before, onto, after)
}

// around returns what both sides of a change have at its other paths, by which a merge tells what has been
// renamed since: the base's commit, with the files that have come or gone in the base as they have in onto.
func (d *Draft) around(ctx context.Context, base change.Base, onto change.Tree) (change.Tree, error) {
	committed, err := d.User.TreeOf(ctx, git.ID(base.Commit))
	if base.Commit == "" || errors.Is(err, git.ErrMissing) {
		return onto, nil
	} else if err != nil {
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

// realign returns before with those files of onto, among paths, that check out just as base has them. Adding such a
// file again need not give what is stored: it may be older than its attributes, or have a filter that encrypts.
func (d *Draft) realign(ctx context.Context, before, onto, base change.Tree, paths []change.Path) (change.Tree, error) {
	unlock, err := d.project.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	wanted := setOf(paths)
	r := revision{repo: d.User, treeish: git.ID(onto), wanted: func(p change.Path) bool { return wanted[p] }, filtered: runFilter}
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

// put returns around with the new side of each delta, as git add would store that in a checkout of onto.
func (d *Draft) put(ctx context.Context, around, onto change.Tree, deltas []git.Delta) (change.Tree, error) {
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
	return d.Store.Edit(ctx, around, func(ed *git.Editor) error {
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

// Checkout stores in the project what a fresh checkout of tree would hold, for which it runs
// the user's filters. The result has the history of commit.
func (d *Draft) Checkout(ctx context.Context, tree change.Tree, commit git.ID) (change.Base, error) {
	r := revision{repo: d.User, treeish: git.ID(tree), filtered: runFilter}
	return d.project.captureBase(ctx, d.src, r, commit)
}
