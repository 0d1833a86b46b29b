package workspace

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"

	"remit/internal/change"
	"remit/internal/git"
)

// A stamp is what lstat says of a path. Any change to a file, or to the names in a directory, changes
// its stamp, because no process can choose a ctime. The zero stamp means that nothing is there.
type stamp struct {
	mode         uint32
	size         int64
	mtime, ctime int64 // in nanoseconds
	inode        uint64
}

func (s stamp) exists() bool { return s.mode != 0 }

func (s stamp) isDir() bool { return s.mode&unix.S_IFMT == unix.S_IFDIR }

// isPlainDir reports whether s describes a directory with the permissions that a sync gives it.
func (s stamp) isPlainDir() bool { return s.mode == unix.S_IFDIR|uint32(dirPerm) }

// matches reports whether s proves that a path is still as e records it.
func (s stamp) matches(e entry) bool { return s.exists() && s == e.stamp }

// isBlob reports whether s describes a regular file or a symbolic link.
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

// stampAt returns the stamp of name, which is relative to the open directory fd.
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
