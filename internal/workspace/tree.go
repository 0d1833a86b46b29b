package workspace

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"remit/internal/change"
	"remit/internal/git"
	"remit/internal/lists"
)

// Changes lists what differs between two trees, with renames detected.
func (p *Project) Changes(ctx context.Context, from, to change.Tree) ([]change.File, error) {
	deltas, err := p.deltas(ctx, from, to, git.WithRenames)
	if err != nil {
		return nil, err
	}
	var files []change.File
	for _, d := range deltas {
		f := change.File{Path: d.Path, From: d.From, Status: change.Modified}
		switch {
		case d.From != "":
			f.Status = change.Renamed
		case !d.Old.Exists():
			f.Status = change.Added
		case !d.New.Exists():
			f.Status = change.Deleted
		}
		files = append(files, f)
	}
	return files, nil
}

// deltas is [git.Repo.Deltas] of a store that may need mending.
func (p *Project) deltas(ctx context.Context, from, to change.Tree, detail git.Detail) (deltas []git.Delta, err error) {
	err = p.Mending(ctx, []change.Tree{from, to}, func() (err error) {
		deltas, err = p.store.Deltas(ctx, from, to, detail)
		return err
	})
	return deltas, err
}

// DiffOptions shape the output of [Project.Diff].
type DiffOptions = git.PatchOptions

// Diff writes the difference between two trees in the form that git apply
// takes. Content alone decides whether a file is binary, never an attribute.
func (p *Project) Diff(ctx context.Context, w io.Writer, from, to change.Tree, o DiffOptions) error {
	out := resumable{w: w}
	return p.Mending(ctx, []change.Tree{from, to}, func() error {
		out.offset = 0
		return p.store.Patch(ctx, &out, from, to, o)
	})
}

// A resumable lets its caller write the same text again from the start, after setting offset to 0. It
// passes on only the bytes that it has not passed on before.
type resumable struct {
	w              io.Writer
	offset, passed int
}

func (r *resumable) Write(p []byte) (int, error) {
	known := min(len(p), r.passed-r.offset)
	n, err := r.w.Write(p[known:])
	r.offset += known + n
	r.passed += n
	return known + n, err
}

// Graft returns onto with the given paths as they are in from, where they may
// be absent. A directory covers all below it.
func (p *Project) Graft(ctx context.Context, onto, from change.Tree, paths []change.Path) (change.Tree, error) {
	deltas, err := p.store.Deltas(ctx, onto, from, git.FilesOnly)
	if err != nil {
		return "", err
	}
	chosen := setOf(paths)
	deltas = slices.DeleteFunc(deltas, func(d git.Delta) bool { return !covers(chosen.has, d.Path) })
	return p.patch(ctx, onto, deltas)
}

// Write returns tree with the given regular files.
func (p *Project) Write(ctx context.Context, tree change.Tree, files map[change.Path][]byte) (change.Tree, error) {
	return p.store.Edit(ctx, tree, func(ed *git.Editor) error {
		for path, data := range files {
			if _, err := ed.Write(path, git.Regular, int64(len(data)), bytes.NewReader(data)); err != nil {
				return err
			}
		}
		return nil
	})
}

// patch returns tree with the new side of each delta.
func (p *Project) patch(ctx context.Context, tree change.Tree, deltas []git.Delta) (change.Tree, error) {
	return p.store.Edit(ctx, tree, func(ed *git.Editor) error {
		for _, d := range deletionsFirst(deltas) {
			ed.Set(d.Path, d.New)
		}
		return nil
	})
}

// deletionsFirst orders deltas so that a file and a directory can trade places.
func deletionsFirst(deltas []git.Delta) []git.Delta {
	deletions := lists.Filter(deltas, func(d git.Delta) bool { return !d.New.Exists() })
	return append(deletions, lists.Filter(deltas, func(d git.Delta) bool { return d.New.Exists() })...)
}

// Merge returns the three-way merge of two trees, or else no tree and the paths
// that conflict. It follows renamed files, but not renamed directories.
func (p *Project) Merge(ctx context.Context, base, ours, theirs change.Tree) (change.Tree, []change.Path, error) {
	return p.store.Merge(ctx, base, ours, theirs)
}

// deltasToWrite is [git.Repo.Deltas], but refuses a path that git would not check out.
func (p *Project) deltasToWrite(ctx context.Context, from, to change.Tree, detail git.Detail) ([]git.Delta, error) {
	deltas, err := p.store.Deltas(ctx, from, to, detail)
	for _, d := range deltas {
		if !git.ValidPath(d.Path) {
			return nil, forbidden(d.Path)
		}
	}
	return deltas, err
}

func forbidden(p change.Path) error {
	return fmt.Errorf("the tree holds the forbidden path %s", p.Display())
}
