package connect

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"remit/internal/fault"
	"remit/internal/lists"
	"remit/internal/realpath"
)

const (
	maxFileSize   = 1 << 20
	byteOrderMark = "\uFEFF"
)

// A replacement is the new text for a file.
type replacement struct {
	// path is free of links, so that a link stays one.
	path          string
	before, after string
	// old is nil if there is no file yet.
	old fs.FileInfo
}

// prepare reads the file of an edit, and merges the edit into it in memory.
func prepare(root string, e edit) (replacement, error) {
	r, err := read(filepath.Join(root, e.path))
	if err != nil {
		return r, fault.New(fault.InvalidConfig, "cannot use %s: %w", e.path, err).WithHint("nothing was written; repair or remove it")
	}
	d := document{name: e.path, body: strings.TrimPrefix(r.before, byteOrderMark)}
	mark := strings.TrimSuffix(r.before, d.body)
	e.merge(&d)
	r.after = mark + d.body
	return r, d.err
}

// look runs e on a file that can be read, for the sake of what e finds there.
func (e edit) look(root string) { _, _ = prepare(root, e) }

func read(path string) (r replacement, err error) {
	if r.path, err = realpath.Strict(path); err != nil {
		return r, err
	}
	if slices.Contains(strings.Split(r.path, "/"), ".git") {
		return r, errors.New("it leads into a .git directory")
	}
	switch r.old, err = os.Stat(r.path); {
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
		for i := len(undo) - 1; i >= 0 && err != nil; i-- {
			err = errors.Join(err, undo[i]())
		}
	}()
	// Whatever is likely to fail does so before the first file is touched.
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

// A document is a client's file that is being edited.
type document struct {
	// body has no byte order mark.
	name, body string
	// err is the first reason why an edit could not be made.
	err error
}

// newline returns the line ending that the file uses.
func (d *document) newline() string {
	if strings.Contains(d.body, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// lineAt returns the number of the line that holds a byte offset.
func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}

func (d *document) refuse(line int, format string, args ...any) {
	if d.err == nil {
		d.err = fault.New(fault.InvalidConfig, "%s:%d: %s", d.name, line, fmt.Sprintf(format, args...)).
			WithHint("nothing was written; repair the file, or leave out --write and merge the settings by hand")
	}
}

// A literal is a value, written so that JSON and TOML both read it.
type literal string

func text(s string) literal {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // A string always encodes.
	return literal(strings.TrimSpace(b.String()))
}

func texts(items ...string) literal {
	quoted := lists.Map(items, func(item string) string { return string(text(item)) })
	return literal("[" + strings.Join(quoted, ", ") + "]")
}

func number(n int) literal { return literal(strconv.Itoa(n)) }
