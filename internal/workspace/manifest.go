package workspace

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"sync"

	"remit/internal/change"
	"remit/internal/git"
)

// A manifest lists a tree, and gives each path a stamp: as long as the path has that stamp on disk, it
// is as the tree has it. No later change on disk can make this false, so the old manifest is still
// valid after an operation that crashed.
//
// It is read one directory at a time, so memory use depends only on the largest directory. Several
// goroutines may read it at once.
type manifest struct {
	file  *os.File // nil for the empty tree
	root  entry
	files int
	size  int64  // of the file
	crc   uint32 // as the trailer has it
}

// An entry is a file or a directory of a manifest. If it has no ctime, it matches nothing on disk. A
// directory has a stamp only if it held exactly the names that the tree has.
type entry struct {
	name string
	git.Object
	stamp
	below span // a directory's listing
}

// rootOf returns the entry of the top of tree.
func rootOf(tree change.Tree) entry {
	return entry{Object: git.Object{Mode: git.Directory, ID: git.ID(tree)}}
}

// A span is a part of a manifest's file.
type span struct{ offset, length int64 }

// A listing is the entries of a directory, in git's order: by name, with a
// slash after the name of each directory.
type listing []entry

// find returns the directory or else the blob with a name, or the zero entry.
func (l listing) find(name string, directory bool) entry {
	if directory {
		name += "/"
	}
	if i, found := l.search(name); found {
		return l[i]
	}
	return entry{}
}

// search returns the index of a name, which for a directory ends in a slash.
func (l listing) search(name string) (int, bool) {
	return slices.BinarySearchFunc(l, name, func(e entry, key string) int {
		if e.Mode != git.Directory {
			return strings.Compare(e.name, key)
		}
		n := min(len(e.name), len(key))
		return cmp.Or(strings.Compare(e.name, key[:n]), strings.Compare("/", key[n:]))
	})
}

// has reports whether l has an entry of any sort with a name.
func (l listing) has(name string) bool {
	return l.find(name, false).Exists() || l.find(name, true).Exists()
}

var errDamaged = errors.New("the manifest is damaged")

// openManifest opens the manifest at path, and verifies its checksum. The caller must close it.
func openManifest(path string) (*manifest, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("open manifest: %w", err)
	}
	m := &manifest{file: f}
	crc := crc32.NewIEEE()
	if err = m.readTrailer(); err == nil {
		_, err = io.Copy(crc, io.NewSectionReader(f, 0, m.size-crc32.Size))
	}
	if err != nil || crc.Sum32() != m.crc {
		f.Close()
		return nil, fmt.Errorf("open %s: %w", path, cmp.Or(err, errDamaged))
	}
	return m, nil
}

// openOrEmpty is [openManifest], but returns an empty manifest in place of one that is absent or
// damaged. The only cost is that every file is read or written again.
func openOrEmpty(path string) (*manifest, error) {
	m, err := openManifest(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) {
		return &manifest{root: rootOf(git.EmptyTree)}, nil
	}
	return m, err
}

func (m *manifest) close() { m.file.Close() } // A nil file only returns an error.

func (m *manifest) tree() change.Tree { return change.Tree(m.root.ID) }

// A page holds the part of a listing that is being read.
type page [8 << 10]byte

var pages = sync.Pool{New: func() any { return new(page) }}

// each visits the records of dir. The zero entry has none. A record is valid only during its visit.
func (m *manifest) each(dir entry, visit func(record) error) error {
	if dir.below.length == 0 {
		return nil
	}
	p := pages.Get().(*page)
	defer pages.Put(p)
	records := bufio.NewScanner(io.NewSectionReader(m.file, dir.below.offset, dir.below.length))
	records.Buffer(p[:], math.MaxInt)
	records.Split(splitRecords)
	for records.Scan() {
		if err := visit(records.Bytes()); err != nil {
			return err
		}
	}
	if err := records.Err(); err != nil {
		return fmt.Errorf("read manifest: %w", err)
	}
	return nil
}

// list returns the entries of dir.
func (m *manifest) list(dir entry) (listing, error) {
	l := make(listing, 0, dir.below.length/nameOffset)
	err := m.each(dir, func(r record) error {
		l = append(l, r.entry())
		return nil
	})
	return l, err
}

// walk visits e, which is at p, and all below it, in the order of their paths.
// A visit may return [fs.SkipDir].
func (m *manifest) walk(p change.Path, e entry, visit func(change.Path, entry) error) error {
	if err := visit(p, e); errors.Is(err, fs.SkipDir) {
		return nil
	} else if err != nil {
		return err
	}
	return m.each(e, func(r record) error {
		child := r.entry()
		return m.walk(join(p, child.name), child, visit)
	})
}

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

// A record is an entry as the file holds it. A scan compares most records without decoding them, which
// saves allocations.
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

// readTrailer fills in the other fields of m from the end of its file.
func (m *manifest) readTrailer() (err error) {
	m.size, err = m.file.Seek(0, io.SeekEnd)
	if err != nil || m.size < int64(trailerSize) {
		return cmp.Or(err, errDamaged)
	}
	b := make([]byte, trailerSize)
	if _, err := m.file.ReadAt(b, m.size-int64(trailerSize)); err != nil {
		return err
	}
	rest, ok := bytes.CutSuffix(b[:trailerSize-crc32.Size], []byte(manifestMagic))
	if !ok {
		return errDamaged
	}
	m.root = record(b[:nameOffset]).entry()
	m.files = int(byteOrder.Uint32(rest[len(rest)-countSize:]))
	m.crc = byteOrder.Uint32(b[trailerSize-crc32.Size:])
	return nil
}

// A manifestWriter writes a new manifest. Several goroutines may add to it at once.
type manifestWriter struct {
	mu    sync.Mutex
	out   *bufio.Writer
	size  int64
	files int
}

// errUnchanged tells [writeManifest] that the old manifest will do.
var errUnchanged = errors.New("the manifest is up to date")

// writeManifest atomically replaces the manifest at path. Nobody else may write it meanwhile. fill
// adds the listings of tree, and returns the span of the topmost one.
func writeManifest(path string, tree change.Tree, fill func(*manifestWriter) (span, error)) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return fmt.Errorf("draft manifest: %w", err)
	}
	defer os.Remove(f.Name()) // If this fails, the next writer overwrites the file.
	defer f.Close()
	root := rootOf(tree)
	crc := crc32.NewIEEE()
	mw := &manifestWriter{out: bufio.NewWriterSize(io.MultiWriter(f, crc), 64<<10)}
	root.below, err = fill(mw)
	if errors.Is(err, errUnchanged) {
		return nil
	}
	if err != nil {
		return err
	}
	mw.put(append(byteOrder.AppendUint32(appendRecord(nil, root), uint32(mw.files)), manifestMagic...))
	err = mw.out.Flush()
	if err := errors.Join(err, binary.Write(f, byteOrder, crc.Sum32()), f.Sync(), f.Close()); err != nil {
		return fmt.Errorf("save manifest: %w", err)
	}
	return os.Rename(f.Name(), path)
}

// add writes a listing, and returns where it is.
func (mw *manifestWriter) add(l listing) span {
	mw.mu.Lock()
	defer mw.mu.Unlock()
	start := mw.size
	for _, e := range l {
		mw.put(appendRecord(mw.out.AvailableBuffer(), e))
		if e.Mode != git.Directory {
			mw.files++
		}
	}
	return span{start, mw.size - start}
}

func (mw *manifestWriter) put(b []byte) {
	_, _ = mw.out.Write(b) // A bufio.Writer keeps its error, and Flush reports it.
	mw.size += int64(len(b))
}

// Mend replaces a manifest that is damaged, or of another format, and touches no
// file. The last [Workspace.Sync] must have been to tree. The new manifest has no
// stamps, so the next snapshot reads every file.
func (w *Workspace) Mend(ctx context.Context, tree change.Tree) (err error) {
	defer w.explain("mend", &err)
	m, err := openManifest(w.manifestFile())
	if err == nil {
		m.close()
	}
	if !errors.Is(err, errDamaged) {
		return err
	}
	objects := w.project.store.Reader(ctx)
	defer objects.Close()
	return writeManifest(w.manifestFile(), tree, func(mw *manifestWriter) (span, error) {
		return mw.addTree(objects, git.ID(tree))
	})
}

// addTree adds the listings of a tree and of all its subtrees, and returns the span of the tree's own.
func (mw *manifestWriter) addTree(objects *git.Reader, id git.ID) (span, error) {
	entries, err := objects.Tree(id)
	if err != nil {
		return span{}, err
	}
	l := make(listing, len(entries))
	for i, e := range entries {
		l[i] = entry{name: string(e.Path), Object: e.Object}
		if e.Mode != git.Directory {
			continue
		}
		if l[i].below, err = mw.addTree(objects, e.ID); err != nil {
			return span{}, err
		}
	}
	return mw.add(l), nil
}
