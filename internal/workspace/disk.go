package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"remit/internal/change"
	"remit/internal/git"
)

// A file is a path as it was seen on disk.
type file struct {
	path change.Path
	stamp
}

// A disk is a directory that no read or write can leave by a symbolic link.
// Its callers look at a path's parents before the path, and so follow none.
type disk struct {
	*os.Root
	dir *os.File
	fd  int
}

func openDisk(dir string) (*disk, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return diskAt(root)
}

// below opens a directory of d as a disk of its own.
func (d *disk) below(dir change.Path) (*disk, error) {
	root, err := d.OpenRoot(string(dir))
	if err != nil {
		return nil, err
	}
	return diskAt(root)
}

func diskAt(root *os.Root) (*disk, error) {
	f, err := root.Open(".")
	if err != nil {
		root.Close()
		return nil, err
	}
	return &disk{root, f, int(f.Fd())}, nil
}

func (d *disk) Close() error { return errors.Join(d.dir.Close(), d.Root.Close()) }

func (d *disk) abs(p change.Path) string { return filepath.Join(d.Name(), string(p)) }

// stamp takes one system call, where [os.Root.Lstat] takes two for each part of p.
func (d *disk) stamp(p change.Path) (stamp, error) {
	st, err := stampAt(d.fd, string(p))
	if err != nil {
		return stamp{}, &fs.PathError{Op: "lstat", Path: d.abs(p), Err: err}
	}
	return st, nil
}

// children lists the paths in a directory.
func (d *disk) children(dir change.Path) ([]change.Path, error) {
	f, err := d.OpenFile(string(dir), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	paths := make([]change.Path, len(names))
	for i, name := range names {
		paths[i] = join(dir, name)
	}
	return paths, err
}

// grant adds to the permissions of f, if it lacks any of perm.
func (d *disk) grant(f file, perm fs.FileMode) error {
	if f.perm()&perm == perm {
		return nil
	}
	return d.Chmod(string(f.path), f.perm()|perm)
}

// errChanged reports a file that changed between two looks at it.
var errChanged = errors.New("it changed while it was being read")

// digest passes the content of f, or its target if it is a link, to consume.
func (d *disk) digest(f file, consume func(content io.Reader, size int64) (git.ID, error)) (git.ID, error) {
	id, err := func() (git.ID, error) {
		if f.kind() == git.Symlink {
			target, err := d.Readlink(string(f.path))
			if err != nil {
				return "", err
			}
			return consume(strings.NewReader(target), int64(len(target)))
		}
		// Without O_NONBLOCK, a FIFO swapped in for the file would hang.
		content, err := d.OpenFile(string(f.path), os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			return "", err
		}
		defer content.Close()
		if info, err := content.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() != f.size {
			return "", errChanged
		}
		return consume(content, f.size)
	}()
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		err = errChanged
	}
	if err != nil {
		return "", fmt.Errorf("read %s: %w", f.path.Display(), err)
	}
	return id, nil
}

// holds reports whether f has the content that e records.
func (d *disk) holds(f file, e entry) (bool, error) {
	if f.matches(e) {
		return true, nil
	}
	if !e.Exists() || e.exists() && f.size != e.size {
		return false, nil
	}
	id, err := d.digest(f, git.HashBlob)
	return id == e.ID, err
}

// store writes f to the store, and puts it at the path to.
func (d *disk) store(ed *git.Editor, f file, to change.Path, mode git.Mode) (git.ID, error) {
	return d.digest(f, func(content io.Reader, size int64) (git.ID, error) { return ed.Write(to, mode, size, content) })
}
