package mcp

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"remit/internal/api"
	"remit/internal/fault"
)

// A page is a stretch of a [part]. It ends with a whole character.
type page struct {
	api.Page
	start cursor
}

// head returns p with at most size bytes, and with the cursor for what follows.
func (p page) head(size int) page {
	if len(p.Text) <= size {
		return p
	}
	end := 0
	for i := range p.Text {
		if i > size {
			break
		}
		end = i
	}
	next := p.start
	next.offset += int64(end)
	p.Text, p.Next = p.Text[:end], new(next.String())
	return p
}

// A cursor is a place in one version of one text.
type cursor struct {
	subject string
	offset  int64
	version string
}

// place is the offset with a checksum, so that a cursor that was mistyped, or
// is from another text, is told apart from one that is merely old.
func (c cursor) place() string {
	return fmt.Sprintf("%d.%s.", c.offset, fingerprint(fmt.Sprint(c.offset, " ", c.subject)))
}

func (c cursor) String() string { return c.place() + fingerprint(c.version) }

func fingerprint(text string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) }

// start returns where req begins in the current version of a text about id.
func (req partRequest) start(id, version string) (cursor, error) {
	c := cursor{subject: fmt.Sprintf("%s %s %s", id, req.Part, req.Path), version: version}
	if req.Cursor == "" {
		return c, nil
	}
	digits, _, _ := strings.Cut(req.Cursor, ".")
	offset, err := strconv.ParseUint(digits, 10, 63)
	c.offset = int64(offset)
	switch {
	case err != nil, !strings.HasPrefix(req.Cursor, c.place()), len(req.Cursor) != len(c.String()):
		return c, fault.New(fault.InvalidArgument, "%.40q is not a cursor of this %s", req.Cursor, req.Part).
			WithHint("pass next_cursor as it came, with the same job, part and path; or leave it out to start again")
	case req.Cursor != c.String():
		return c, req.outdated()
	}
	return c, nil
}

func (req partRequest) outdated() error {
	return fault.New(fault.InvalidArgument, "the %s has changed since its first page was read", req.Part).
		WithHint("leave out the cursor to start again")
}

// page returns the page that req asks for, of the text that write produces.
func (req partRequest) page(id, version string, write func(*window) error) (page, error) {
	start, err := req.start(id, version)
	if err != nil {
		return page{}, err
	}
	// The surplus shows where the last character ends, and that more follows.
	w := window{skip: start.offset, size: req.Size + utf8.UTFMax}
	if err := write(&w); err != nil && !w.full() {
		return page{}, err
	}
	return page{api.Page{Text: string(w.text)}, start}.head(req.Size), nil
}

// pageOf is page for a text that is at hand, and so is its own version.
func (req partRequest) pageOf(id string, text *bytes.Buffer) (page, error) {
	return req.page(id, text.String(), func(w *window) error {
		_, err := text.WriteTo(w)
		return err
	})
}

// A window keeps size bytes of a stream, after skipping some.
// Then it fails, which spares the writer the rest.
type window struct {
	skip int64
	size int
	text []byte
}

var errWindowFull = errors.New("the page is full")

func (w *window) full() bool { return len(w.text) == w.size }

func (w *window) Write(p []byte) (int, error) {
	skipped := int(min(w.skip, int64(len(p))))
	kept := min(len(p)-skipped, w.size-len(w.text))
	w.skip -= int64(skipped)
	w.text = append(w.text, p[skipped:skipped+kept]...)
	if w.full() {
		return skipped + kept, errWindowFull
	}
	return len(p), nil
}
