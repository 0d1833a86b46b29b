package git

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"remit/internal/change"
)

// An Editor changes a tree, in the order of the calls made to it. A file
// replaces a directory in its way and the reverse; empty directories vanish.
// After its first error it does nothing, and [Repo.Edit] returns that error.
type Editor struct {
	start func() (*coprocess, error)
	git   *coprocess
	err   error
}

// Edit returns the tree that edit makes of base. It stores the new objects
// with one process, or none if edit changes nothing, and writes no ref.
func (r Repo) Edit(ctx context.Context, base change.Tree, edit func(*Editor) error) (change.Tree, error) {
	e := &Editor{start: func() (*coprocess, error) { return r.startImport(ctx, base) }}
	err := edit(e)
	err = cmp.Or(e.err, err)
	switch {
	case e.git == nil && err != nil:
		return "", err
	case e.git == nil:
		return base, nil
	case err != nil:
		return "", e.git.abort(err)
	}
	return e.finish()
}

func (r Repo) startImport(ctx context.Context, base change.Tree) (*coprocess, error) {
	// Compression would take a third of the time of a first capture, and decompression a third of each
	// checkout. [Store.Retain] compresses later.
	r = r.with("-c", "pack.compression=0")
	d, err := r.start(ctx, "fast-import", "--quiet", "--done", "--depth=0", "--big-file-threshold=16m")
	if err != nil {
		return nil, err
	}
	// Two imports that write the same pack at once fail on its .keep file.
	// A random message keeps the packs apart.
	message := rand.Text()
	fmt.Fprintf(d.in, "commit refs/edit\ncommitter %s\ndata %d\n%s\n", signature, len(message), message)
	if base != EmptyTree {
		fmt.Fprintf(d.in, "M 040000 %s \"\"\n", base)
	}
	return d, nil
}

func (e *Editor) finish() (change.Tree, error) {
	// Resetting the branch keeps git from writing a ref.
	fmt.Fprint(e.git.in, "ls \"\"\n\nreset refs/edit\n\ndone\n")
	var tree change.Tree
	err := e.git.in.Flush()
	if err == nil {
		_, err = fmt.Fscanf(e.git.out, "040000 tree %s", &tree)
	}
	if err != nil {
		return "", e.git.abort(fmt.Errorf("write tree: %w", err))
	}
	return tree, e.git.finish()
}

// Set puts an object that is already stored at path. The zero Object deletes.
func (e *Editor) Set(path change.Path, o Object) {
	if o.Exists() {
		e.send("M %o %s %s\n", o.Mode, o.ID, quote(path))
	} else {
		e.send("D %s\n", quote(path))
	}
}

// Write stores the next size bytes of content, and puts them at path.
// If content has fewer, the error is [io.EOF] and the edit must be given up.
func (e *Editor) Write(path change.Path, mode Mode, size int64, content io.Reader) (ID, error) {
	e.send("M %o inline %s\ndata %d\n", mode, quote(path), size)
	if e.err != nil {
		return "", e.err
	}
	id, err := HashBlob(io.TeeReader(content, e.git.in), size)
	if err == nil {
		e.send("\n")
	}
	return id, err
}

func (e *Editor) send(format string, args ...any) {
	if e.git == nil && e.err == nil {
		e.git, e.err = e.start()
	}
	if e.err == nil {
		_, e.err = fmt.Fprintf(e.git.in, format, args...)
	}
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// quote returns s in double quotes, as fast-import, config files and alternates all read it.
func quote[S ~string](s S) string { return `"` + escaper.Replace(string(s)) + `"` }
