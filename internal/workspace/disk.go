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

// A disk is an open directory. No read or write can escape from it through a symbolic link. Callers
// look at a path's parents before the path itself, so links within it are not followed either.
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

// stamp returns the stamp of p. It makes one system call, where [os.Root.Lstat] makes two for each
// element of p.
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

// A consumer reads the size bytes of a blob, and returns its id.
type consumer func(content io.Reader, size int64) (git.ID, error)

// digest passes the content of f, or its target if it is a link, to consume.
// If f has vanished or has another size by now, the error is [errChanged].
func (d *disk) digest(f file, consume consumer) (git.ID, error) {
	id, err := d.feed(f, consume)
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		err = errChanged
	}
	if err != nil {
		return "", fmt.Errorf("read %s: %w", f.path.Display(), err)
	}
	return id, nil
}

// feed is [disk.digest] with its errors as they came.
func (d *disk) feed(f file, consume consumer) (git.ID, error) {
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
}

// read returns the content of f, which the caller knows to be small.
func (d *disk) read(f file) (data []byte, err error) {
	_, err = d.digest(f, func(content io.Reader, size int64) (_ git.ID, err error) {
		data, err = io.ReadAll(io.LimitReader(content, size))
		return "", err
	})
	return data, err
}

// withholds reports whether rule, which may be nil, keeps the new file f out of a tree. A file with a
// secret-like name is let in all the same if it holds only public keys or certificates.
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
	return d.digest(f, func(content io.Reader, size int64) (git.ID, error) {
		return ed.Write(to, mode, size, content)
	})
}

// dirPerm is the permissions of a directory in a workspace, whatever the umask.
const dirPerm fs.FileMode = 0o755

// mkdir makes p a directory with the usual permissions, and keeps its contents
// if it is one already.
func (d *disk) mkdir(p change.Path) error {
	st, err := d.stamp(p)
	if err != nil || st.isPlainDir() {
		return err
	}
	if !st.isDir() {
		if st.exists() {
			err = d.Remove(string(p))
		}
		if err := errors.Join(err, d.Mkdir(string(p), dirPerm)); err != nil {
			return err
		}
	}
	return d.Chmod(string(p), dirPerm)
}

// create makes a new link or file. It calls finish before closing a file.
func (d *disk) create(
	p change.Path, mode git.Mode, perm fs.FileMode, content io.Reader, finish func(*os.File) error,
) error {
	if mode == git.Symlink {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return d.Symlink(string(target), string(p))
	}
	f, err := d.OpenFile(string(p), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, finish(f), f.Close())
}

// replace writes a blob in place of whatever is at its path.
func (d *disk) replace(e git.Entry, _ int64, content io.Reader) error {
	// Writing in place would also change any hard link to the old file.
	if st, err := d.stamp(e.Path); err != nil || st.exists() {
		if err := removeAll(d.Root, string(e.Path)); err != nil {
			return err
		}
	}
	perm := fs.FileMode(0o644) // whatever the umask
	if e.Mode == git.Executable {
		perm = 0o755
	}
	return d.create(e.Path, e.Mode, perm, content, func(f *os.File) error { return f.Chmod(perm) })
}
