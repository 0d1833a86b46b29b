package git

import (
	"bufio"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"
)

// An IndexEntry is a file with the stat data that core.checkStat=minimal compares.
type IndexEntry struct {
	Entry
	Size         int64
	Mtime, Ctime time.Time
	// AssumeUnchanged keeps git from looking at the file.
	AssumeUnchanged bool
}

// WriteIndex writes a SHA-1 index file of version 2, as gitformat-index(5)
// describes it. Fill must add count entries, in the order of their paths.
func WriteIndex(w io.Writer, count int, fill func(add func(IndexEntry) error) error) error {
	_, err := writeSummed(w, func(out *bufio.Writer) error {
		_, _ = out.Write(header("DIRC", count))
		return fill(func(e IndexEntry) error { return e.write(out) })
	})
	return err
}

func (e IndexEntry) write(out *bufio.Writer) error {
	const (
		assumeValid = 0x8000
		maxLength   = 0x0fff
		alignment   = 8
	)
	b := out.AvailableBuffer()
	for _, field := range [...]int64{
		e.Ctime.Unix(), int64(e.Ctime.Nanosecond()), e.Mtime.Unix(), int64(e.Mtime.Nanosecond()),
		0, 0, int64(e.Mode), 0, 0, e.Size, // no device, inode, user or group
	} {
		b = binary.BigEndian.AppendUint32(b, uint32(field))
	}
	b, err := hex.AppendDecode(b, []byte(e.ID))
	if err != nil {
		return fmt.Errorf("write index entry %s: %w", e.Path.Display(), err)
	}
	flags := uint16(min(len(e.Path), maxLength))
	if e.AssumeUnchanged {
		flags |= assumeValid
	}
	b = append(binary.BigEndian.AppendUint16(b, flags), e.Path...)
	_, err = out.Write(append(b, make([]byte, alignment-len(b)%alignment)...))
	return err
}

// header begins version 2 of a file of count entries.
func header(magic string, count int) []byte {
	return binary.BigEndian.AppendUint32([]byte(magic+"\x00\x00\x00\x02"), uint32(count))
}

// writeSummed writes one of git's files, which end in their own SHA-1, and
// returns that sum. It reports any failure to write, so fill need not.
func writeSummed(w io.Writer, fill func(*bufio.Writer) error) (sum []byte, err error) {
	h := sha1.New()
	out := bufio.NewWriterSize(io.MultiWriter(w, h), pipeBuffer)
	if err := errors.Join(fill(out), out.Flush()); err != nil {
		return nil, err
	}
	sum = h.Sum(nil)
	_, err = w.Write(sum)
	return sum, err
}
