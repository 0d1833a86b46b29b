package git

import (
	"bufio"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"

	"remit/internal/change"
)

// A Reader reads objects, one request at a time, through a single process.
// It starts that process when it first needs it.
type Reader struct {
	start func() (*coprocess, error)
	git   *coprocess
}

// Reader returns a reader of r's objects. The caller must close it.
func (r Repo) Reader(ctx context.Context) *Reader {
	// With --buffer git answers only after "flush", so no pipe fills up.
	return &Reader{start: func() (*coprocess, error) {
		return r.start(ctx, "cat-file", "--batch-command", "--buffer")
	}}
}

// Close ends the process.
func (r *Reader) Close() {
	if r.git != nil {
		_ = r.git.finish() // Every answer has been read in full.
		r.git = nil
	}
}

// A Visitor takes the content of an entry, which is valid only during the call.
type Visitor func(e Entry, size int64, content io.Reader) error

// ReadBlobs is [Reader.Read] with a process of its own.
func (r Repo) ReadBlobs(ctx context.Context, entries []Entry, visit Visitor) error {
	reader := r.Reader(ctx)
	defer reader.Close()
	return reader.Read(entries, visit)
}

// Read visits each entry in turn, and stops at the first error.
func (r *Reader) Read(entries []Entry, visit Visitor) (err error) {
	if len(entries) == 0 {
		return nil
	}
	if r.git == nil {
		if r.git, err = r.start(); err != nil {
			return err
		}
	}
	for _, e := range entries {
		fmt.Fprintln(r.git.in, "contents", e.ID)
	}
	fmt.Fprintln(r.git.in, "flush")
	err = r.git.in.Flush()
	for i := 0; i < len(entries) && err == nil; i++ {
		err = r.next(entries[i], visit)
	}
	if err != nil {
		err, r.git = r.git.abort(err), nil
	}
	return err
}

func (r *Reader) next(e Entry, visit Visitor) error {
	header, err := r.git.out.ReadString('\n')
	if err != nil {
		return fmt.Errorf("read object %s: %w", e.ID, err)
	}
	// The header is the id, and then the type and the size, or "missing".
	size, err := strconv.ParseInt(strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:]), 10, 64)
	if err != nil {
		return fmt.Errorf("read object %s: %w", e.ID, ErrMissing)
	}
	c := &content{LimitedReader: io.LimitedReader{R: r.git.out, N: size}, buffer: r.git.out}
	if err := visit(e, size, c); err != nil {
		return err
	}
	// A newline follows the content, so this also fails if git was cut short.
	if _, err := r.git.out.Discard(int(c.N) + 1); err != nil {
		return fmt.Errorf("read object %s: %w", e.ID, err)
	}
	return nil
}

// content is the bytes of one object in git's output.
type content struct {
	io.LimitedReader
	buffer *bufio.Reader
}

// WriteTo spares [io.Copy] a buffer for each object.
func (c *content) WriteTo(w io.Writer) (written int64, err error) {
	for c.N > 0 && err == nil {
		var chunk []byte
		if chunk, err = c.buffer.Peek(int(min(c.N, pipeBuffer))); err == nil {
			var n int
			n, err = w.Write(chunk)
			_, _ = c.buffer.Discard(n) // They are in the buffer.
			c.N, written = c.N-int64(n), written+int64(n)
		}
	}
	return written, err
}

// Tree returns what a tree holds, by name and in git's order.
func (r *Reader) Tree(id ID) (entries []Entry, err error) {
	var raw strings.Builder
	err = r.Read([]Entry{{Object: Object{Directory, id}}}, func(_ Entry, _ int64, content io.Reader) error {
		_, err := io.Copy(&raw, content)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Each entry is a mode in octal, a space, a name, a NUL and an id in binary.
	for rest, size := raw.String(), len(id)/2; rest != ""; rest = rest[size:] {
		var mode, name string
		mode, rest, _ = strings.Cut(rest, " ")
		name, rest, _ = strings.Cut(rest, "\x00")
		if len(rest) < size || parseMode(mode) == 0 {
			return nil, fmt.Errorf("object %s is not a tree", id)
		}
		entries = append(entries, Entry{change.Path(name), Object{parseMode(mode).canonical(), ID(hex.EncodeToString([]byte(rest[:size])))}})
	}
	return entries, nil
}
