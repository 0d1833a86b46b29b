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
)

// A Bulk writes blobs straight into a pack, as gitformat-pack(5) describes it.
// That is several times faster than git, most of whose time goes to hashing.
// Like an [Editor], it leaves compression to [Store.Retain].
type Bulk struct {
	out     packWriter
	deflate *zlib.Writer
	objects []packed
}

// A packWriter keeps the offset and the checksum of the bytes that go into a pack.
type packWriter struct {
	w      io.Writer
	offset uint64 // of the next byte
	crc    uint32 // of the current object so far
}

func (pw *packWriter) Write(p []byte) (int, error) {
	pw.offset += uint64(len(p))
	pw.crc = crc32.Update(pw.crc, crc32.IEEETable, p)
	return pw.w.Write(p)
}

// packed says where a pack holds an object.
type packed struct {
	id     [sha1.Size]byte
	offset uint64
	crc    uint32
}

// AddBulk stores the blobs that write adds, or none of them if it fails. write must add exactly count
// blobs, all different.
func (s Store) AddBulk(count int, write func(*Bulk) error) error {
	var b Bulk
	b.deflate, _ = zlib.NewWriterLevel(nil, zlib.NoCompression) // The level is valid.
	sum, err := s.addPackFile(".pack", func(w io.Writer) ([]byte, error) {
		return writeSummed(w, func(out *bufio.Writer) error {
			b.out.w = out
			_, _ = b.out.Write(header("PACK", count))
			if err := write(&b); err != nil {
				return err
			}
			if len(b.objects) != count {
				return fmt.Errorf("a pack of %d objects got %d", count, len(b.objects))
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	// Git sees a pack only once it has an index.
	_, err = s.addPackFile(".idx", func(w io.Writer) ([]byte, error) {
		return sum, writePackIndex(w, b.objects, sum)
	})
	return err
}

// addPackFile makes a durable file, and names it after the sum that write
// returns. Until it is whole, it has a name that git ignores.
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
	_, _ = b.out.Write(head) // The buffer keeps any error, and the next write reports it.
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
	// Offsets this large go into a separate table. The usual one then has their position there, with this bit set.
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
		ids = append(ids, o.id[:]...)
		crcs = binary.BigEndian.AppendUint32(crcs, o.crc)
		offsets = binary.BigEndian.AppendUint32(offsets, offset)
	}
	index := slices.Concat([]byte("\xfftOc\x00\x00\x00\x02"), fanout, ids, crcs, offsets, largeOffsets, sum)
	own := sha1.Sum(index)
	_, err := w.Write(append(index, own[:]...))
	return err
}
