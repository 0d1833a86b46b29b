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
	"remit/internal/lists"
	"remit/internal/redact"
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

func openDisk(dir string) (*disk, error) { return diskAt(os.OpenRoot(dir)) }

// below opens a directory of d as a disk of its own.
func (d *disk) below(dir change.Path) (*disk, error) { return diskAt(d.OpenRoot(string(dir))) }

func diskAt(root *os.Root, err error) (*disk, error) {
	if err != nil {
		return nil, err
	}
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
	return lists.Map(names, func(name string) change.Path { return join(dir, name) }), err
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

// read returns the content of f, which the caller knows to be small.
func (d *disk) read(f file) (data []byte, err error) {
	_, err = d.digest(f, func(content io.Reader, size int64) (_ git.ID, err error) {
		data, err = io.ReadAll(io.LimitReader(content, size))
		return "", err
	})
	return data, err
}

// withholds reports whether the new file f stays out under rule, which may be nil.
// A secret-like name is no reason if the file is seen to hold only what is public.
func (d *disk) withholds(f file, rule func(change.Path) bool) bool {
	const maxBundle = 1 << 20 // A bundle of all public authorities takes a quarter of this.
	if rule == nil || !rule(f.path) {
		return false
	}
	if !f.path.SecretLike() || !f.kind().IsFile() || f.size > maxBundle {
		return true
	}
	data, err := d.read(f)
	return err != nil || !redact.OnlyPublic(data)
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

// A stamp is what lstat says of a path. No change to a file or to a directory's
// names leaves it the same, because no process can choose a ctime.
// The zero stamp means that nothing is there.
type stamp struct {
	mode         uint32
	size         int64
	mtime, ctime int64 // in nanoseconds
	inode        uint64
}

func (s stamp) exists() bool { return s.mode != 0 }

func (s stamp) isDir() bool { return s.mode&unix.S_IFMT == unix.S_IFDIR }

// isPlainDir reports whether s is of a directory as a checkout makes it.
func (s stamp) isPlainDir() bool { return s.mode == unix.S_IFDIR|uint32(dirPerm) }

// matches reports whether s vouches that a path still is as e records it.
func (s stamp) matches(e entry) bool { return s.exists() && s == e.stamp }

// isBlob reports whether s is of a regular file or a symbolic link.
func (s stamp) isBlob() bool { return s.kind() != 0 && !s.isDir() }

func (s stamp) perm() fs.FileMode { return fs.FileMode(s.mode).Perm() }

// kind returns the mode that git would record, or zero if there is none.
func (s stamp) kind() git.Mode {
	switch s.mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return git.Directory
	case unix.S_IFLNK:
		return git.Symlink
	case unix.S_IFREG:
		if s.mode&unix.S_IXUSR != 0 {
			return git.Executable
		}
		return git.Regular
	}
	return 0
}

// A cursor stamps paths that come directory by directory. With the directory
// open, the kernel has only the last part of each to look up.
type cursor struct {
	disk *disk
	dir  change.Path
	fd   int
	open bool
}

// stamp is [disk.stamp] of a name in dir.
func (c *cursor) stamp(dir change.Path, name string) (stamp, error) {
	if dir != c.dir {
		c.close()
		fd, err := unix.Openat(c.disk.fd, string(dir), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		c.dir, c.fd, c.open = dir, fd, err == nil
	}
	if c.open {
		if st, err := stampAt(c.fd, name); err == nil {
			return st, nil
		}
	}
	return c.disk.stamp(join(dir, name))
}

func (c *cursor) close() {
	if c.open {
		unix.Close(c.fd)
	}
	c.dir, c.open = "", false
}

func stampAt(fd int, name string) (stamp, error) {
	var st unix.Stat_t
	for {
		switch err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); {
		case err == nil:
			//nolint:unconvert // Mode has 16 bits on macOS.
			return stamp{uint32(st.Mode), st.Size, st.Mtim.Nano(), st.Ctim.Nano(), st.Ino}, nil
		case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
			return stamp{}, nil
		case !errors.Is(err, unix.EINTR):
			return stamp{}, err
		}
	}
}

// removeAll is [os.Root.RemoveAll] for directories of any permissions.
func removeAll(root *os.Root, name string) error {
	err := root.RemoveAll(name)
	if errors.Is(err, fs.ErrPermission) {
		unlock(root, name)
		err = root.RemoveAll(name)
	}
	return err
}

// unlock opens up name and the directories below it, as far as it can.
func unlock(root *os.Root, name string) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() || root.Chmod(name, 0o700) != nil {
		return
	}
	dir, err := root.OpenRoot(name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".") // What stays locked fails the removal.
	for _, e := range entries {
		if e.IsDir() {
			unlock(dir, e.Name())
		}
	}
}

// RemoveAll is [os.RemoveAll] for what a worker wrote, whatever its permissions.
func RemoveAll(path string) error {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return unlessAbsent(err)
	}
	defer root.Close()
	return removeAll(root, filepath.Base(path))
}
