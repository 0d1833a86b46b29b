package workspace

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"strings"
	"sync"

	"remit/internal/change"
	"remit/internal/git"
)

// A manifest's file is listings, in any order, and a trailer.
//
// A listing is a run of records. A record is eight numbers, an id, and a name
// that ends in NUL. The trailer is the record of the root, which has no name,
// the number of files, the magic text, and a CRC-32 of all before it.
const (
	manifestMagic = "remit manifest 2"
	countSize     = 4
	numbersSize   = 2*4 + 6*8
	idSize        = 2 * sha1.Size
	nameOffset    = numbersSize + idSize
	trailerSize   = nameOffset + 1 + countSize + len(manifestMagic) + crc32.Size
)

var byteOrder = binary.LittleEndian

func appendRecord(b []byte, e entry) []byte {
	b = byteOrder.AppendUint32(byteOrder.AppendUint32(b, uint32(e.Mode)), e.mode)
	for _, n := range [...]int64{e.size, e.mtime, e.ctime, int64(e.inode), e.below.offset, e.below.length} {
		b = byteOrder.AppendUint64(b, uint64(n))
	}
	return append(append(append(b, e.ID...), e.name...), 0)
}

// A record is an entry as the file holds it. A scan compares most and decodes
// few, which spares it the garbage.
type record []byte

// splitRecords is a [bufio.SplitFunc].
func splitRecords(b []byte, _ bool) (size int, token []byte, err error) {
	if len(b) > nameOffset {
		if length := bytes.IndexByte(b[nameOffset:], 0); length >= 0 {
			return nameOffset + length + 1, b[:nameOffset+length], nil
		}
	}
	return 0, nil, nil
}

func (r record) mode() git.Mode { return git.Mode(byteOrder.Uint32(r)) }

func (r record) name() []byte { return r[nameOffset:] }

func (r record) number(i int) int64 { return int64(byteOrder.Uint64(r[2*4+8*i:])) }

func (r record) stamp() stamp {
	return stamp{byteOrder.Uint32(r[4:]), r.number(0), r.number(1), r.number(2), uint64(r.number(3))}
}

func (r record) entry() entry {
	text := string(r[numbersSize:])
	return entry{
		name: text[idSize:], Object: git.Object{Mode: r.mode(), ID: git.ID(text[:idSize])},
		stamp: r.stamp(), below: span{r.number(4), r.number(5)},
	}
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
	return trailer{record(b[:nameOffset]).entry(), int(byteOrder.Uint32(b[len(text)-countSize:])), byteOrder.Uint32(b[trailerSize-crc32.Size:])}, size, nil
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
