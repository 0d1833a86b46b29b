package workspace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"strings"

	"remit/internal/change"
	"remit/internal/git"
)

// A manifest lists a tree, with the stamp under which each path is known to
// match it. Whatever happens on disk afterwards, that stays true; so does the
// old manifest of an operation that crashed.
type manifest struct {
	tree    change.Tree
	entries map[change.Path]entry
}

// An entry without a ctime matches nothing on disk. A directory's entry has no
// id, and a stamp only if the directory held nothing but the tree's names.
type entry struct {
	git.Object
	stamp
}

var errDamaged = errors.New("the manifest is damaged")

// A manifest file is a header, records and a CRC-32. The header is the magic
// text and the number of files. The tree's id follows, and then the records:
// six numbers, an id and a path. Strings end in NUL.
const (
	manifestMagic = "remit manifest 1"
	headerSize    = len(manifestMagic) + 4
	numbersSize   = 2*4 + 4*8
)

var byteOrder = binary.LittleEndian

// save replaces the file at path atomically. It must be the only writer.
func (m *manifest) save(path string) error {
	b := make([]byte, headerSize, headerSize+128*len(m.entries))
	b = append(append(b, m.tree...), 0)
	var files uint32
	for p, e := range m.entries {
		if e.Mode != git.Directory {
			files++
		}
		b = byteOrder.AppendUint32(byteOrder.AppendUint32(b, uint32(e.Mode)), e.mode)
		for _, n := range [...]uint64{uint64(e.size), uint64(e.mtime), uint64(e.ctime), e.inode} {
			b = byteOrder.AppendUint64(b, n)
		}
		b = append(append(b, e.ID...), 0)
		b = append(append(b, p...), 0)
	}
	byteOrder.PutUint32(b[copy(b, manifestMagic):], files)
	b = byteOrder.AppendUint32(b, crc32.ChecksumIEEE(b))

	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return fmt.Errorf("save manifest: %w", err)
	}
	_, err = f.Write(b)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return fmt.Errorf("save manifest: %w", err)
	}
	return os.Rename(f.Name(), path)
}

func loadManifest(path string) (*manifest, error) {
	b, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("load manifest: %w", err)
	}
	end := len(b) - crc32.Size
	files, ok := parseHeader(b)
	if !ok || end < headerSize || crc32.ChecksumIEEE(b[:end]) != byteOrder.Uint32(b[end:]) {
		return nil, fmt.Errorf("load %s: %w", path, errDamaged)
	}
	// All strings share this one allocation.
	tree, rest, _ := strings.Cut(string(b[headerSize:end]), "\x00")
	m := &manifest{change.Tree(tree), make(map[change.Path]entry, files+files/4)}
	for len(rest) > numbersSize {
		n := b[end-len(rest):]
		var id, p string
		id, rest, _ = strings.Cut(rest[numbersSize:], "\x00")
		p, rest, _ = strings.Cut(rest, "\x00")
		m.entries[change.Path(p)] = entry{
			git.Object{Mode: git.Mode(byteOrder.Uint32(n)), ID: git.ID(id)},
			stamp{
				mode:  byteOrder.Uint32(n[4:]),
				size:  int64(byteOrder.Uint64(n[8:])),
				mtime: int64(byteOrder.Uint64(n[16:])),
				ctime: int64(byteOrder.Uint64(n[24:])),
				inode: byteOrder.Uint64(n[32:]),
			},
		}
	}
	return m, nil
}

// loadOrEmpty takes a manifest that is absent or damaged for an empty one,
// which costs time and nothing else.
func loadOrEmpty(path string) (*manifest, error) {
	m, err := loadManifest(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) {
		return &manifest{git.EmptyTree, map[change.Path]entry{}}, nil
	}
	return m, err
}

// countFiles reads only the header of a manifest. Without one it returns zero.
func countFiles(path string) int {
	f, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer f.Close()
	header := make([]byte, headerSize)
	if _, err := io.ReadFull(f, header); err != nil {
		return 0
	}
	files, _ := parseHeader(header)
	return files
}

func parseHeader(b []byte) (files int, ok bool) {
	if len(b) < headerSize || string(b[:len(manifestMagic)]) != manifestMagic {
		return 0, false
	}
	return int(byteOrder.Uint32(b[len(manifestMagic):])), true
}
