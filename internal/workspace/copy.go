package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/git"
)

// CopyIn copies files and directories from the work tree at source into w, which was just synced. It
// overwrites no file of w's tree, and skips the paths that source lacks. It returns the topmost paths
// that it wrote.
func (w *Workspace) CopyIn(source string, paths []change.Path) (copied []change.Path, err error) {
	defer w.explain("copy into", &err)
	m, err := openManifest(w.manifestFile())
	if err != nil {
		return nil, err
	}
	defer m.close()
	d, err := w.open()
	if err != nil {
		return nil, err
	}
	defer d.Close()
	from := os.DirFS(source)
	for _, wanted := range paths {
		err = errors.Join(err, fs.WalkDir(from, string(wanted), func(name string, e fs.DirEntry, err error) error {
			if err != nil {
				return unlessAbsent(err)
			}
			p := change.Path(name)
			switch held, err := m.holder(p); {
			case err != nil:
				return err
			case held.Mode == git.Directory && e.IsDir():
				return nil
			case !held.Exists():
				copied = append(copied, p)
				cleared := errors.Join(removeAll(d.Root, name), d.MkdirAll(path.Dir(name), dirPerm))
				if err := errors.Join(cleared, d.copyAll(from, name)); err != nil {
					return err
				}
			}
			if e.IsDir() {
				return fs.SkipDir
			}
			return nil
		}))
	}
	return copied, err
}

// holder returns the entry that occupies p: the one at p itself, or a file or a link that stands where
// one of p's directories would be. It returns the zero entry if p is free.
func (m *manifest) holder(p change.Path) (entry, error) {
	at := m.root
	for name := range strings.SplitSeq(string(p), "/") {
		entries, err := m.list(at)
		at = entries.find(name, true)
		if err != nil || !at.Exists() {
			return entries.find(name, false), err
		}
	}
	return at, nil
}

// copyAll copies root and all the files, links and directories below it.
// If root itself is a link, it is followed.
func (d *disk) copyAll(from fs.FS, root string) error {
	return fs.WalkDir(from, root, func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case e.IsDir():
			return d.mkdir(change.Path(name))
		case e.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(from, name)
			return errors.Join(err, d.Symlink(target, name))
		case e.Type().IsRegular():
			return d.copyFile(from, name, name)
		}
		return nil
	})
}

// copyFile copies a file, with its permissions and its time, in place of whatever is at to.
func (d *disk) copyFile(from fs.FS, name, to string) error {
	f, err := from.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err := errors.Join(err, removeAll(d.Root, to)); err != nil {
		return err
	}
	return d.create(change.Path(to), git.Regular, info.Mode().Perm(), f, func(*os.File) error {
		return d.Chtimes(to, time.Time{}, info.ModTime())
	})
}

// Delete removes paths from w, whatever they are. It follows no link out of w.
func (w *Workspace) Delete(paths []change.Path) (err error) {
	defer w.explain("delete from", &err)
	d, err := w.open()
	if err != nil {
		return err
	}
	defer d.Close()
	for _, p := range paths {
		if f, failed := newView(d, nil).look(p); failed == nil && f.exists() {
			err = errors.Join(err, removeAll(d.Root, string(p)))
		}
	}
	return err
}

// LinkBeside puts a link to dir beside w's files, so that "../NAME" leads there, where NAME is the last
// element of dir. It does nothing if that name is taken.
func (w *Workspace) LinkBeside(dir string) error {
	if err := os.Symlink(dir, filepath.Join(w.StateDir(), filepath.Base(dir))); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
