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
	// Around the changed paths both sides have the commit that the base was taken at,
	// by which a merge tells what has been renamed since.
	around, err := d.User.TreeOf(ctx, git.ID(base.Commit))
	if base.Commit == "" || errors.Is(err, git.ErrMissing) {
		around, err = onto, nil
	}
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
	return d.Store.Move(ctx, before, onto, after)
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
