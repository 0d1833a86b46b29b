package testrun

import (
	"bufio"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"remit/internal/change"
)

// maxReport bounds what is read of one file.
const maxReport = 256 << 20

// reports yields the name and the content of each regular file below dir that matches pattern. It
// reads dir as a [tree].
func reports(dir, pattern string) iter.Seq2[string, io.Reader] {
	return func(yield func(string, io.Reader) bool) {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return
		}
		defer root.Close()
		names, _ := doublestar.Glob(tree{root}, pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
		for _, name := range names {
			f, err := tree{root}.Open(name)
			if err != nil {
				continue
			}
			more := yield(name, io.LimitReader(f, maxReport))
			f.Close()
			if !more {
				return
			}
		}
	}
}

// inTree returns the path in the tree of an absolute one that the command reported, or "" if it lies outside.
func (req Request) inTree(path string) change.Path {
	if rel, err := filepath.Rel(req.Inside, path); err == nil && filepath.IsLocal(rel) {
		return change.Path(rel)
	}
	return ""
}

// locate returns the file of the tree that a runner means by name, or "". A relative
// name starts at the root of the runner's project: the check's directory, or one above.
func (req Request) locate(files fs.FS, name string) change.Path {
	dir := path.Clean(string(req.Check.Dir))
	if path.IsAbs(name) {
		dir, name = ".", string(req.inTree(name))
	}
	for ; name != ""; dir = path.Dir(dir) {
		if file := path.Join(dir, name); isFile(files, file) {
			return change.Path(file)
		}
		if dir == path.Dir(dir) {
			break
		}
	}
	return ""
}

// A tree is a directory that a command may have written, and so cannot be trusted. Reading it follows
// no link that leads outside, and never blocks on a named pipe.
type tree struct{ root *os.Root }

// Open implements [fs.FS] for directories and regular files.
func (t tree) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	f, err := t.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		f.Close()
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	return f, nil
}

// maxSource bounds what is read of a source file.
const maxSource = 16 << 20

// text returns the content of a file, or "" if that cannot be read.
func text(files fs.FS, name string) string {
	f, err := files.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	content, _ := io.ReadAll(io.LimitReader(f, maxSource))
	return string(content)
}

// isFile reports whether name is a regular file.
func isFile(files fs.FS, name string) bool {
	info, err := fs.Stat(files, name)
	return err == nil && info.Mode().IsRegular()
}

// sourceDirs yields the directories that may hold the project's own packages.
func sourceDirs(files fs.FS) iter.Seq[string] {
	return func(yield func(string) bool) {
		_ = fs.WalkDir(files, ".", func(dir string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || !entry.IsDir():
				return nil
			case dir != "." && isForeign(entry.Name()):
				return fs.SkipDir
			case !yield(dir):
				return fs.SkipAll
			}
			return nil
		})
	}
}

// isForeign reports whether a directory of that name is hidden, or holds fixtures or dependencies.
// Those in Go's module cache are named MODULE@VERSION.
func isForeign(name string) bool {
	return name == "node_modules" || name == "vendor" || name == "testdata" ||
		strings.HasPrefix(name, ".") || strings.Contains(name, "@")
}

// linesOf yields the lines of r without their ends, however long they are.
func linesOf(r io.Reader) iter.Seq[string] {
	return func(yield func(string) bool) {
		lines := bufio.NewScanner(r)
		lines.Buffer(nil, maxReport)
		for lines.Scan() {
			if !yield(lines.Text()) {
				return
			}
		}
	}
}
