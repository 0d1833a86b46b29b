package git

import (
	"bufio"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"remit/internal/change"
)

// A Reader reads objects through git processes, which it starts on demand and reuses. It is safe for
// concurrent use.
type Reader struct {
	start func() (*coprocess, error)

	mu   sync.Mutex
	idle []*coprocess
}

// Reader returns a reader of r's objects. The caller must close it.
func (r Repo) Reader(ctx context.Context) *Reader {
	// With --buffer git answers only after "flush", so no pipe fills up.
	return &Reader{start: func() (*coprocess, error) {
		return r.start(ctx, "cat-file", "--batch-command", "--buffer")
	}}
}

// Close ends the processes. No read may be under way, or follow.
func (r *Reader) Close() {
	for _, git := range r.idle {
		_ = git.finish() // Every answer has been read in full.
	}
}

// borrow returns a process for the caller alone.
func (r *Reader) borrow() (git *coprocess, err error) {
	r.mu.Lock()
	if last := len(r.idle) - 1; last >= 0 {
		git, r.idle = r.idle[last], r.idle[:last]
	}
	r.mu.Unlock()
	if git == nil {
		return r.start()
	}
	return git, nil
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
func (r *Reader) Read(entries []Entry, visit Visitor) error {
	if len(entries) == 0 {
		return nil
	}
	git, err := r.borrow()
	if err != nil {
		return err
	}
	for _, e := range entries {
		fmt.Fprintln(git.in, "contents", e.ID)
	}
	fmt.Fprintln(git.in, "flush")
	if err := git.in.Flush(); err != nil {
		return git.abort(err)
	}
	for _, e := range entries {
		if err := readObject(git.out, e, visit); err != nil {
			return git.abort(err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = append(r.idle, git)
	return nil
}

func readObject(out *bufio.Reader, e Entry, visit Visitor) error {
	header, err := out.ReadString('\n')
	if err != nil {
		return fmt.Errorf("read object %s: %w", e.ID, err)
	}
	// The header is the id, and then the type and the size, or "missing".
	size, err := strconv.ParseInt(strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:]), 10, 64)
	if err != nil {
		return fmt.Errorf("read object %s: %w", e.ID, ErrMissing)
	}
	c := &content{io.LimitedReader{R: out, N: size}}
	if err := visit(e, size, c); err != nil {
		return err
	}
	// A newline follows the content, so this also fails if git was cut short.
	if _, err := out.Discard(int(c.N) + 1); err != nil {
		return fmt.Errorf("read object %s: %w", e.ID, err)
	}
	return nil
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
		o := Object{parseMode(mode).canonical(), ID(hex.EncodeToString([]byte(rest[:size])))}
		entries = append(entries, Entry{change.Path(name), o})
	}
	return entries, nil
}
