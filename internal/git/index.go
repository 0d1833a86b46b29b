package git

import (
	"bufio"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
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

// An IndexWriter writes a SHA-1 index file of version 2, as gitformat-index(5)
// describes it.
type IndexWriter struct {
	out    *summedWriter
	record []byte
}

// NewIndexWriter begins an index that will get count entries.
func NewIndexWriter(w io.Writer, count int) *IndexWriter {
	out := newSummedWriter(w)
	_, _ = out.Write(binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x02"), uint32(count))) // Close reports a failure.
	return &IndexWriter{out: out}
}

// Add writes an entry, whose path must sort after those before it.
func (w *IndexWriter) Add(e IndexEntry) error {
	const (
		assumeValid = 0x8000
		maxLength   = 0x0fff
		alignment   = 8
	)
	b := w.record[:0]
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
	b = append(b, make([]byte, alignment-len(b)%alignment)...)
	w.record = b
	_, err = w.out.Write(b)
	return err
}

// Close ends the index. It does not close the underlying writer.
func (w *IndexWriter) Close() error {
	_, err := w.out.finish()
	return err
}

// A summedWriter buffers one of git's files, which end in their own SHA-1.
type summedWriter struct {
	*bufio.Writer
	file io.Writer
	sum  hash.Hash
}

func newSummedWriter(w io.Writer) *summedWriter {
	sum := sha1.New()
	return &summedWriter{bufio.NewWriterSize(io.MultiWriter(w, sum), pipeBuffer), w, sum}
}

// finish writes the sum, and returns it.
func (w *summedWriter) finish() ([]byte, error) {
	if err := w.Flush(); err != nil {
		return nil, err
	}
	sum := w.sum.Sum(nil)
	_, err := w.file.Write(sum)
	return sum, err
}
