package workspace

import (
	"bufio"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"remit/internal/change"
	"remit/internal/git"
)

// A manifest's file is listings, in any order, and a trailer.
//
// A listing is a count and that many records. A record is eight numbers, an id,
// and a name that ends in NUL. The trailer is the record of the root, which has
// no name, the number of files, the magic text, and a CRC-32 of all before it.
const (
	manifestMagic = "remit manifest 2"
	countSize     = 4
	numbersSize   = 2*4 + 6*8
	idSize        = 2 * sha1.Size
	trailerSize   = numbersSize + idSize + 1 + countSize + len(manifestMagic) + crc32.Size
)

var byteOrder = binary.LittleEndian

func appendRecord(b []byte, e entry) []byte {
	b = byteOrder.AppendUint32(byteOrder.AppendUint32(b, uint32(e.Mode)), e.mode)
	for _, n := range [...]int64{e.size, e.mtime, e.ctime, int64(e.inode), e.below.offset, e.below.length} {
		b = byteOrder.AppendUint64(b, uint64(n))
	}
	return append(append(append(b, e.ID...), e.name...), 0)
}

// decodeRecord returns the first record of b, and its size. Text is a copy of b
// that all strings share.
func decodeRecord(b []byte, text string) (entry, int) {
	number := func(i int) int64 { return int64(byteOrder.Uint64(b[2*4+8*i:])) }
	name, _, _ := strings.Cut(text[numbersSize+idSize:], "\x00")
	return entry{
		name:   name,
		Object: git.Object{Mode: git.Mode(byteOrder.Uint32(b)), ID: git.ID(text[numbersSize:][:idSize])},
		stamp:  stamp{byteOrder.Uint32(b[4:]), number(0), number(1), number(2), uint64(number(3))},
		below:  span{number(4), number(5)},
	}, numbersSize + idSize + len(name) + 1
}

// appendListing decodes the listing in b.
func appendListing(l listing, b []byte) listing {
	l = slices.Grow(l, int(byteOrder.Uint32(b)))
	for text, at := string(b), countSize; at < len(b); {
		e, size := decodeRecord(b[at:], text[at:])
		l, at = append(l, e), at+size
	}
	return l
}

type trailer struct {
	root  entry
	files int
	crc   uint32
}

// readTrailer also returns the size of f.
func readTrailer(f *os.File) (trailer, int64, error) {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return trailer{}, 0, err
	}
	if size < int64(trailerSize) {
		return trailer{}, 0, errDamaged
	}
	b := make([]byte, trailerSize)
	if _, err := f.ReadAt(b, size-int64(trailerSize)); err != nil {
		return trailer{}, 0, err
	}
	text, ok := strings.CutSuffix(string(b[:trailerSize-crc32.Size]), manifestMagic)
	if !ok {
		return trailer{}, 0, errDamaged
	}
	root, _ := decodeRecord(b, text)
	return trailer{root, int(byteOrder.Uint32(b[len(text)-countSize:])), byteOrder.Uint32(b[trailerSize-crc32.Size:])}, size, nil
}

// A draft is a manifest being written. Several goroutines may add to it at once.
type draft struct {
	path string
	file *os.File

	mu    sync.Mutex
	out   *bufio.Writer
	crc   hash.Hash32
	size  int64
	files int
}

// newDraft begins a manifest that may replace the one at path. It must be the
// only writer. The caller must discard it, whether it was saved or not.
func newDraft(path string) (*draft, error) {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, fmt.Errorf("draft manifest: %w", err)
	}
	crc := crc32.NewIEEE()
	return &draft{path: path, file: f, out: bufio.NewWriterSize(io.MultiWriter(f, crc), 64<<10), crc: crc}, nil
}

// add writes a listing, and returns where it is.
func (d *draft) add(l listing) span {
	d.mu.Lock()
	defer d.mu.Unlock()
	start := d.size
	d.put(byteOrder.AppendUint32(d.out.AvailableBuffer(), uint32(len(l))))
	for _, e := range l {
		d.put(appendRecord(d.out.AvailableBuffer(), e))
		if e.Mode != git.Directory {
			d.files++
		}
	}
	return span{start, d.size - start}
}

func (d *draft) put(b []byte) {
	_, _ = d.out.Write(b) // The error stays, for save to report.
	d.size += int64(len(b))
}

// save replaces the manifest atomically. The listing at the top of tree is root.
func (d *draft) save(tree change.Tree, root span) error {
	b := appendRecord(nil, entry{Object: git.Object{Mode: git.Directory, ID: git.ID(tree)}, below: root})
	d.put(append(byteOrder.AppendUint32(b, uint32(d.files)), manifestMagic...))
	err := d.out.Flush()
	if err == nil {
		_, err = d.file.Write(byteOrder.AppendUint32(nil, d.crc.Sum32()))
	}
	if err := errors.Join(err, d.file.Sync(), d.file.Close()); err != nil {
		return fmt.Errorf("save manifest: %w", err)
	}
	return os.Rename(d.file.Name(), d.path)
}

func (d *draft) discard() {
	d.file.Close()
	_ = os.Remove(d.file.Name()) // The next draft overwrites what stays.
}
