// Package atomicfile replaces a file so that a reader sees all of the old one or
// all of the new one. It does not wait for the disk, so a power cut may lose the
// content: for a file that must survive one, use github.com/google/renameio.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path with what fill writes. The file, and any
// directory that Write has to make for it, is for its owner only.
func Write(path string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := WriteIn(root, filepath.Base(path), 0o600, fill); err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err} // The root's errors name only the draft.
	}
	return nil
}

// WriteIn replaces the named file in root with what fill writes. After an error
// the old file is as it was.
func WriteIn(root *os.Root, name string, perm fs.FileMode, fill func(io.Writer) error) error {
	draft := filepath.Join(filepath.Dir(name), ".new-"+rand.Text())
	f, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	err = errors.Join(fill(f), f.Close())
	if err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(draft))
	}
	return nil
}
