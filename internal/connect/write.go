package connect

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"remit/internal/fault"
	"remit/internal/realpath"
)

const (
	maxFileSize   = 1 << 20
	byteOrderMark = "\uFEFF"
)

// A replacement is the new text for a file.
type replacement struct {
	// path has its links resolved, so that replacing the file leaves a link to it in place.
	path          string
	before, after string
	// old is nil if there is no file yet.
	old fs.FileInfo
}

// prepare reads the file of an edit, and merges the edit into it in memory.
func prepare(root string, e edit) (replacement, error) {
	r, err := read(filepath.Join(root, e.path))
	if err != nil {
		return r, fault.New(fault.InvalidConfig, "cannot use %s: %w", e.path, err).
			WithHint("nothing was written; repair or remove it")
	}
	d := document{name: e.path, body: strings.TrimPrefix(r.before, byteOrderMark)}
	mark := strings.TrimSuffix(r.before, d.body)
	e.merge(&d)
	r.after = mark + d.body
	return r, d.err
}

// inspect runs e on its file in memory, for an edit that only reads. It ignores errors.
func (e edit) inspect(root string) { _, _ = prepare(root, e) }

func read(path string) (r replacement, err error) {
	if r.path, err = realpath.Strict(path); err != nil {
		return r, err
	}
	if slices.Contains(strings.Split(r.path, "/"), ".git") {
		return r, errors.New("it leads into a .git directory")
	}
	r.old, err = os.Stat(r.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return r, nil
	case err != nil:
		return r, err
	case !r.old.Mode().IsRegular():
		return r, errors.New("it is not a regular file")
	case r.old.Size() > maxFileSize:
		return r, errors.New("it is larger than 1 MiB")
	}
	data, err := os.ReadFile(r.path)
	r.before = string(data)
	return r, err
}

// replaceAll makes all the replacements, or undoes those that it made. A
// reader sees each file either as it was or as it will be.
func replaceAll(replacements []replacement) (err error) {
	var undo []func() error
	defer func() {
		if err == nil {
			return
		}
		for _, step := range slices.Backward(undo) {
			err = errors.Join(err, step())
		}
	}()
	// All drafts are written first, so that the likely failures come before any file is replaced.
	drafts := make([]*renameio.PendingFile, len(replacements))
	for i, r := range replacements {
		dir := filepath.Dir(r.path)
		if err := os.Mkdir(dir, 0o777); err == nil {
			undo = append(undo, func() error { return os.Remove(dir) })
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if drafts[i], err = r.draft(r.after); err != nil {
			return err
		}
		undo = append(undo, drafts[i].Cleanup)
	}
	for i, r := range replacements {
		if err := drafts[i].CloseAtomicallyReplace(); err != nil {
			return err
		}
		undo = append(undo, r.restore)
	}
	return nil
}

// draft writes text beside the file, with the file's mode.
func (r replacement) draft(text string) (*renameio.PendingFile, error) {
	mode := renameio.WithPermissions(0o666)
	if r.old != nil {
		mode = renameio.WithStaticPermissions(r.old.Mode())
	}
	f, err := renameio.NewPendingFile(r.path, mode, renameio.WithTempDir(filepath.Dir(r.path)))
	if err != nil {
		return nil, err
	}
	_, err = f.WriteString(text)
	if err := errors.Join(err, f.Sync()); err != nil {
		return nil, errors.Join(err, f.Cleanup())
	}
	return f, nil
}

func (r replacement) restore() error {
	if r.old == nil {
		return os.Remove(r.path)
	}
	draft, err := r.draft(r.before)
	if err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}
