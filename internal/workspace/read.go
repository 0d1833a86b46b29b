package workspace

import (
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
)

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
	if path == top {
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
	blob := []git.Entry{{Path: path, Object: o}}
	err = p.store.ReadBlobs(ctx, blob, func(e git.Entry, size int64, r io.Reader) (err error) {
		c, err = readContent(e, size, r)
		return err
	})
	return c, err
}

// ReadEach returns what tree holds at each of paths. It takes one process for them all.
func (p *Project) ReadEach(
	ctx context.Context, tree change.Tree, paths ...change.Path,
) (map[change.Path]Content, error) {
	objects := p.store.Reader(ctx)
	defer objects.Close()
	if _, err := objects.Tree(git.ID(tree)); err != nil {
		return nil, err
	}
	find := finder(objects)
	contents := map[change.Path]Content{}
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

// PathsWith is [git.Repo.PathsWith] on the project's store.
func (p *Project) PathsWith(ctx context.Context, tree change.Tree, parts ...string) ([]change.Path, error) {
	return p.store.PathsWith(ctx, tree, parts...)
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
				entries, _ := objects.Tree(o.ID) // A tree that is missing counts as empty.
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
func (p *Project) Compare(
	ctx context.Context, from, to change.Tree, visit func(path change.Path, before, after Content) error,
) error {
	deltas, err := p.deltas(ctx, from, to, git.FilesOnly)
	if err != nil {
		return err
	}
	return p.Mending(ctx, []change.Tree{from, to}, func() error {
		return p.compare(ctx, deltas, func(path change.Path, before, after Content) error {
			err := visit(path, before, after)
			if err == nil {
				deltas = deltas[1:] // A second attempt, after a mend, continues from here.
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
		deltas = deltas[1:]
		before, after = Content{}, Content{}
		return err
	})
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
