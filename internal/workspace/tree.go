package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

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

// A resumable passes each byte of a text on once, however often the text begins again.
type resumable struct {
	w              io.Writer
	offset, passed int
}

func (r *resumable) Write(p []byte) (int, error) {
	known := min(len(p), r.passed-r.offset)
	n, err := r.w.Write(p[known:])
	r.offset, r.passed = r.offset+known+n, r.passed+n
	return known + n, err
}

// Content is what a tree holds at a path. A directory counts as nothing.
type Content struct {
	// Data is the file's bytes, or the target of a link.
	Data   []byte
	Link   bool
	Exists bool
}

func readContent(e git.Entry, size int64, r io.Reader) (Content, error) {
	c := Content{Data: make([]byte, size), Link: e.Mode == git.Symlink, Exists: true}
	_, err := io.ReadFull(r, c.Data)
	return c, err
}

// Holds reports whether tree has a file or a directory at path.
func (p *Project) Holds(ctx context.Context, tree change.Tree, path change.Path) (bool, error) {
	if path == "." {
		return true, nil
	}
	o, err := p.store.Lookup(ctx, tree, path)
	return o.Exists(), err
}

// ReadFile returns what tree holds at path.
func (p *Project) ReadFile(ctx context.Context, tree change.Tree, path change.Path) (Content, error) {
	o, err := p.store.Lookup(ctx, tree, path)
	if err != nil || !o.Exists() || o.Mode == git.Directory {
		return Content{}, err
	}
	var c Content
	err = p.store.ReadBlobs(ctx, []git.Entry{{Path: path, Object: o}}, func(e git.Entry, size int64, r io.Reader) (err error) {
		c, err = readContent(e, size, r)
		return err
	})
	return c, err
}

// ReadEach returns what tree holds at each of paths. It takes one process for them all.
func (p *Project) ReadEach(ctx context.Context, tree change.Tree, paths ...change.Path) (map[change.Path]Content, error) {
	objects := p.store.Reader(ctx)
	defer objects.Close()
	if _, err := objects.Tree(git.ID(tree)); err != nil {
		return nil, err
	}
	find, contents := finder(objects), map[change.Path]Content{}
	var wanted []git.Entry
	for _, path := range paths {
		if o := find(FileAt{tree, path}); o.Mode.IsFile() || o.Mode == git.Symlink {
			wanted = append(wanted, git.Entry{Path: path, Object: o})
		}
	}
	return contents, objects.Read(wanted, func(e git.Entry, size int64, r io.Reader) (err error) {
		contents[e.Path], err = readContent(e, size, r)
		return err
	})
}

// Paths lists the files of tree.
func (p *Project) Paths(ctx context.Context, tree change.Tree) ([]change.Path, error) {
	files, err := p.store.Files(ctx, git.ID(tree))
	return pathsOf(files), err
}

// A FileAt names a path of a tree.
type FileAt struct {
	Tree change.Tree
	Path change.Path
}

// finder returns a function that looks files up, and reads each directory once.
func finder(objects *git.Reader) func(FileAt) git.Object {
	dirs := map[git.ID]map[change.Path]git.Object{}
	return func(file FileAt) git.Object {
		o := git.Object{Mode: git.Directory, ID: git.ID(file.Tree)}
		for name := range strings.SplitSeq(string(file.Path), "/") {
			if o.Mode == git.Directory && dirs[o.ID] == nil {
				entries, _ := objects.Tree(o.ID) // One that is gone holds nothing.
				dirs[o.ID] = map[change.Path]git.Object{}
				for _, e := range entries {
					dirs[o.ID][e.Path] = e.Object
				}
			}
			o = dirs[o.ID][change.Path(name)]
		}
		return o
	}
}

// ReadFiles visits those of files that are regular, and no larger than largest.
// It takes one process for them all.
func (p *Project) ReadFiles(
	ctx context.Context, files iter.Seq[FileAt], largest int64, visit func(FileAt, []byte),
) error {
	objects := p.store.Reader(ctx)
	defer objects.Close()
	find := finder(objects)
	for file := range files {
		o := find(file)
		if !o.Mode.IsFile() {
			continue
		}
		err := objects.Read([]git.Entry{{Path: file.Path, Object: o}}, func(e git.Entry, size int64, r io.Reader) error {
			if size > largest {
				return nil
			}
			c, err := readContent(e, size, r)
			if err == nil {
				visit(file, c.Data)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Compare calls visit for each path that differs between two trees, and stops
// at its first error. It detects no renames, and holds one path in memory.
func (p *Project) Compare(ctx context.Context, from, to change.Tree, visit func(path change.Path, before, after Content) error) error {
	deltas, err := p.deltas(ctx, from, to, git.FilesOnly)
	if err != nil {
		return err
	}
	return p.Mending(ctx, []change.Tree{from, to}, func() error {
		return p.compare(ctx, deltas, func(path change.Path, before, after Content) error {
			err := visit(path, before, after)
			if err == nil {
				deltas = deltas[1:] // Another try goes on from here.
			}
			return err
		})
	})
}

func (p *Project) compare(
	ctx context.Context, deltas []git.Delta, visit func(change.Path, Content, Content) error,
) error {
	var blobs []git.Entry
	for _, d := range deltas {
		for _, o := range []git.Object{d.Old, d.New} {
			if o.Exists() {
				blobs = append(blobs, git.Entry{Path: d.Path, Object: o})
			}
		}
	}
	var before, after Content
	return p.store.ReadBlobs(ctx, blobs, func(e git.Entry, size int64, r io.Reader) error {
		c, err := readContent(e, size, r)
		if err != nil {
			return err
		}
		if e.Object == deltas[0].New {
			after = c
		} else {
			before = c
		}
		if deltas[0].New.Exists() && !after.Exists {
			return nil // The new side comes next.
		}
		err = visit(e.Path, before, after)
		deltas, before, after = deltas[1:], Content{}, Content{}
		return err
	})
}

// Graft returns onto with the given paths as they are in from, where they may
// be absent. A directory covers all below it.
func (p *Project) Graft(ctx context.Context, onto, from change.Tree, paths []change.Path) (change.Tree, error) {
	deltas, err := p.store.Deltas(ctx, onto, from, git.FilesOnly)
	if err != nil {
		return "", err
	}
	chosen := setOf(paths)
	return p.patch(ctx, onto, slices.DeleteFunc(deltas, func(d git.Delta) bool { return !covers(chosen.has, d.Path) }))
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

// HasFile reports whether any file of tree matches.
func (p *Project) HasFile(ctx context.Context, tree change.Tree, match func(change.Path) bool) (bool, error) {
	files, err := p.deltas(ctx, git.EmptyTree, tree, git.FilesOnly)
	return slices.ContainsFunc(files, func(f git.Delta) bool { return match(f.Path) }), err
}

// Digest returns a hash of the names, modes and contents of those files of
// tree that match.
func (p *Project) Digest(ctx context.Context, tree change.Tree, match func(change.Path) bool) (string, error) {
	files, err := p.deltas(ctx, git.EmptyTree, tree, git.FilesOnly)
	if err != nil {
		return "", err
	}
	h := sha256.New()
	for _, f := range files {
		if match(f.Path) {
			fmt.Fprintf(h, "%q %o %s\n", f.Path, f.New.Mode, f.New.ID)
		}
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}
