package git

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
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

// A Bulk writes blobs straight into a pack, as gitformat-pack(5) describes it.
// That is several times faster than git, most of whose time goes to hashing.
// Like an [Editor], it leaves compression to [Store.Retain].
type Bulk struct {
	out     *summedWriter
	deflate *zlib.Writer
	offset  uint64 // of the next byte
	crc     uint32 // of the current object so far
	objects []packed
}

// packed says where a pack holds an object.
type packed struct {
	id     [sha1.Size]byte
	offset uint64
	crc    uint32
}

// AddBulk stores the blobs that write adds, or none if it fails. There must be
// count of them, all different.
func (s Store) AddBulk(count int, write func(*Bulk) error) error {
	dir := filepath.Join(s.Objects(), "pack")
	var (
		b   Bulk
		sum []byte
	)
	pack, err := draftFile(dir, func(w io.Writer) (err error) {
		sum, err = b.writePack(w, count, write)
		return err
	})
	if err != nil {
		return err
	}
	defer os.Remove(pack)
	index, err := draftFile(dir, func(w io.Writer) error { return writePackIndex(w, b.objects, sum) })
	if err != nil {
		return err
	}
	defer os.Remove(index)
	// Git sees a pack only once it has an index.
	name := filepath.Join(dir, fmt.Sprintf("pack-%x", sum))
	if err := os.Rename(pack, name+".pack"); err != nil {
		return err
	}
	return os.Rename(index, name+".idx")
}

// draftFile makes a durable file in dir, under a name that git passes over.
func draftFile(dir string, write func(io.Writer) error) (string, error) {
	f, err := os.CreateTemp(dir, "tmp_pack_")
	if err != nil {
		return "", err
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}

func (b *Bulk) writePack(w io.Writer, count int, write func(*Bulk) error) (sum []byte, err error) {
	b.out = newSummedWriter(w)
	if b.deflate, err = zlib.NewWriterLevel(nil, zlib.NoCompression); err != nil {
		return nil, err
	}
	if _, err := b.put(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(count))); err != nil {
		return nil, err
	}
	if err := write(b); err != nil {
		return nil, err
	}
	if len(b.objects) != count {
		return nil, fmt.Errorf("a pack of %d objects got %d", count, len(b.objects))
	}
	return b.out.finish()
}

// Add stores the next size bytes of content. If content has fewer, the error is
// [io.EOF] and the bulk must be given up.
func (b *Bulk) Add(content io.Reader, size int64) (ID, error) {
	// The header has the type and four bits of the size, then the rest of the size.
	const blobType, more = 3 << 4, 0x80
	header := []byte{blobType | byte(size&0x0f)}
	if size > 0x0f {
		header[0] |= more
		header = binary.AppendUvarint(header, uint64(size>>4))
	}
	o := packed{offset: b.offset}
	b.crc = 0
	if _, err := b.put(header); err != nil {
		return "", err
	}
	b.deflate.Reset(writerFunc(b.put))
	id, err := HashBlob(io.TeeReader(content, b.deflate), size)
	if err := errors.Join(err, b.deflate.Close()); err != nil {
		return "", err
	}
	o.crc = b.crc
	_, err = hex.Decode(o.id[:], []byte(id))
	b.objects = append(b.objects, o)
	return id, err
}

func (b *Bulk) put(p []byte) (int, error) {
	b.offset, b.crc = b.offset+uint64(len(p)), crc32.Update(b.crc, crc32.IEEETable, p)
	return b.out.Write(p)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// writePackIndex writes version 2 of the index of the pack with the given sum.
func writePackIndex(w io.Writer, objects []packed, sum []byte) error {
	// An offset from here on is in a table of its own, and this bit marks its number.
	const large = 1 << 31
	slices.SortFunc(objects, func(a, b packed) int { return bytes.Compare(a.id[:], b.id[:]) })
	var fanout, ids, crcs, offsets, largeOffsets []byte
	for first, n := 0, 0; first <= 0xff; first++ {
		for n < len(objects) && int(objects[n].id[0]) == first {
			n++
		}
		fanout = binary.BigEndian.AppendUint32(fanout, uint32(n))
	}
	for _, o := range objects {
		offset := uint32(o.offset)
		if o.offset >= large {
			offset = large | uint32(len(largeOffsets)/8)
			largeOffsets = binary.BigEndian.AppendUint64(largeOffsets, o.offset)
		}
		ids, crcs, offsets = append(ids, o.id[:]...), binary.BigEndian.AppendUint32(crcs, o.crc), binary.BigEndian.AppendUint32(offsets, offset)
	}
	out := newSummedWriter(w)
	if _, err := out.Write(slices.Concat([]byte("\xfftOc\x00\x00\x00\x02"), fanout, ids, crcs, offsets, largeOffsets, sum)); err != nil {
		return err
	}
	_, err := out.finish()
	return err
}
