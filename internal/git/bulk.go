package git

import (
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
)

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
