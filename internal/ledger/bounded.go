package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A boundedFile appends a stream's head to a file as it comes, and its tail
// on Close. What lies between is replaced by a line that says so.
type boundedFile struct {
	file *os.File
	room int // what is left of the head

	// ring holds the tail. Once it is full, its oldest byte is at next.
	ring     []byte
	size     int
	next     int
	overflow int64 // how many bytes came after the head
}

// openBounded keeps at most half bytes of the head, and as many of the tail.
func openBounded(path string, half int) (*boundedFile, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return &boundedFile{file: f, room: half, size: half}, err
}

func (b *boundedFile) write(p []byte) error {
	if len(p) <= b.room {
		b.room -= len(p)
		_, err := b.file.Write(p)
		return err
	}
	b.room = 0
	b.overflow += int64(len(p))
	if b.ring == nil {
		b.ring = make([]byte, b.size)
	}
	for len(p) > 0 {
		n := copy(b.ring[b.next:], p)
		p, b.next = p[n:], (b.next+n)%b.size
	}
	return nil
}

func (b *boundedFile) close() error {
	older, newer := []byte(nil), b.ring[:b.next]
	var err error
	if b.overflow >= int64(b.size) {
		// Begin at a whole line.
		var found bool
		if _, older, found = bytes.Cut(b.ring[b.next:], []byte("\n")); !found {
			_, newer, _ = bytes.Cut(newer, []byte("\n"))
		}
		_, err = fmt.Fprintf(b.file, "%s[%d bytes cut]\n", indent, b.overflow-int64(len(older)+len(newer)))
	}
	_, olderErr := b.file.Write(older)
	_, newerErr := b.file.Write(newer)
	return errors.Join(err, olderErr, newerErr, b.file.Close())
}
