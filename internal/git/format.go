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

// A Bulk writes blobs straight into a pack, as gitformat-pack(5) describes it.
// That is several times faster than git, most of whose time goes to hashing.
// Like an [Editor], it leaves compression to [Store.Retain].
type Bulk struct {
	out     tally
	deflate *zlib.Writer
	objects []packed
}

// A tally counts and checks the bytes that go into a pack.
type tally struct {
	w      io.Writer
	offset uint64 // of the next byte
	crc    uint32 // of the current object so far
}

func (t *tally) Write(p []byte) (int, error) {
	t.offset, t.crc = t.offset+uint64(len(p)), crc32.Update(t.crc, crc32.IEEETable, p)
	return t.w.Write(p)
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
	var b Bulk
	b.deflate, _ = zlib.NewWriterLevel(nil, zlib.NoCompression) // The level is valid.
	sum, err := s.addPackFile(".pack", func(w io.Writer) ([]byte, error) {
		return writeSummed(w, func(out *bufio.Writer) error {
			b.out.w = out
			_, _ = b.out.Write(header("PACK", count))
			if err := write(&b); err != nil || len(b.objects) == count {
				return err
			}
			return fmt.Errorf("a pack of %d objects got %d", count, len(b.objects))
		})
	})
	if err != nil {
		return err
	}
	// Git sees a pack only once it has an index.
	_, err = s.addPackFile(".idx", func(w io.Writer) ([]byte, error) { return sum, writePackIndex(w, b.objects, sum) })
	return err
}

// addPackFile makes a durable file, and names it after the sum that write
// returns. Until it is whole, it has a name that git passes over.
func (s Store) addPackFile(ext string, write func(io.Writer) (sum []byte, err error)) ([]byte, error) {
	dir := filepath.Join(s.Objects(), "pack")
	f, err := os.CreateTemp(dir, "tmp_pack_")
	if err != nil {
		return nil, err
	}
	defer os.Remove(f.Name())
	sum, err := write(f)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return nil, err
	}
	return sum, os.Rename(f.Name(), filepath.Join(dir, fmt.Sprintf("pack-%x%s", sum, ext)))
}

// Add stores the next size bytes of content. If content has fewer, the error is
// [io.EOF] and the bulk must be given up.
func (b *Bulk) Add(content io.Reader, size int64) (ID, error) {
	// The header has the type and four bits of the size, then the rest of the size.
	const blobType, more = 3 << 4, 0x80
	head := []byte{blobType | byte(size&0x0f)}
	if size > 0x0f {
		head[0] |= more
		head = binary.AppendUvarint(head, uint64(size>>4))
	}
	o := packed{offset: b.out.offset}
	b.out.crc = 0
	_, _ = b.out.Write(head) // A failure stays, for the next write to report.
	b.deflate.Reset(&b.out)
	id, err := HashBlob(io.TeeReader(content, b.deflate), size)
	if err := errors.Join(err, b.deflate.Close()); err != nil {
		return "", err
	}
	o.crc = b.out.crc
	_, err = hex.Decode(o.id[:], []byte(id))
	b.objects = append(b.objects, o)
	return id, err
}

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
	index := slices.Concat([]byte("\xfftOc\x00\x00\x00\x02"), fanout, ids, crcs, offsets, largeOffsets, sum)
	own := sha1.Sum(index)
	_, err := w.Write(append(index, own[:]...))
	return err
}
