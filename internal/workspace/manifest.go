package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"remit/internal/change"
	"remit/internal/git"
)

// A manifest lists a tree, with the stamp under which each path is known to
// match it. Whatever happens on disk afterwards, that stays true; so does the
// old manifest of an operation that crashed.
//
// It is read a directory at a time, so a tree's size costs no memory.
// Several goroutines may read it at once.
type manifest struct {
	file  *os.File // nil for the empty tree
	root  entry
	files int
}

// An entry without a ctime matches nothing on disk. A directory's entry has a
// stamp only if the directory held nothing but the tree's names.
type entry struct {
	name string
	git.Object
	stamp
	below span // a directory's listing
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
	i, found := slices.BinarySearchFunc(l, name, func(e entry, key string) int {
		if e.Mode != git.Directory {
			return strings.Compare(e.name, key)
		}
		n := min(len(e.name), len(key))
		return cmp.Or(strings.Compare(e.name, key[:n]), strings.Compare("/", key[n:]))
	})
	if !found {
		return entry{}
	}
	return l[i]
}

// has reports whether l has an entry of any sort with a name.
func (l listing) has(name string) bool {
	return l.find(name, false).Exists() || l.find(name, true).Exists()
}

var errDamaged = errors.New("the manifest is damaged")

// openManifest checks the whole file. The caller must close the manifest.
func openManifest(path string) (*manifest, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("open manifest: %w", err)
	}
	m, err := readManifest(f)
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return m, nil
}

func readManifest(f *os.File) (*manifest, error) {
	t, size, err := readTrailer(f)
	if err != nil {
		return nil, err
	}
	crc := crc32.NewIEEE()
	if _, err := io.Copy(crc, io.NewSectionReader(f, 0, size-crc32.Size)); err != nil {
		return nil, err
	}
	if crc.Sum32() != t.crc {
		return nil, errDamaged
	}
	return &manifest{f, t.root, t.files}, nil
}

// openOrEmpty takes a manifest that is absent or damaged for an empty one,
// which costs time and nothing else.
func openOrEmpty(path string) (*manifest, error) {
	m, err := openManifest(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) {
		return &manifest{root: entry{Object: git.Object{Mode: git.Directory, ID: git.ID(git.EmptyTree)}}}, nil
	}
	return m, err
}

func (m *manifest) close() {
	if m.file != nil {
		m.file.Close()
	}
}

func (m *manifest) tree() change.Tree { return change.Tree(m.root.ID) }

// A page is the memory for one listing. Reusing it spares a scan most of its garbage.
type page struct {
	raw     []byte
	entries listing
}

var pages = sync.Pool{New: func() any { return new(page) }}

// read calls use with the entries of dir, which are none for the zero entry.
// It may alter the slice, but not keep it.
func (m *manifest) read(dir entry, use func(listing) error) error {
	if dir.below.length == 0 {
		return use(nil)
	}
	p := pages.Get().(*page)
	defer pages.Put(p)
	p.raw = slices.Grow(p.raw[:0], int(dir.below.length))[:dir.below.length]
	if _, err := m.file.ReadAt(p.raw, dir.below.offset); err != nil {
		return fmt.Errorf("read manifest: %w", err)
	}
	p.entries = appendListing(p.entries[:0], p.raw)
	return use(p.entries)
}

// blob returns the entry of the file or link at p, or the zero entry.
func (m *manifest) blob(p change.Path) (entry, error) {
	e := m.root
	for step := range lineage(p) {
		err := m.read(e, func(l listing) error {
			_, name := split(step)
			e = l.find(name, step != p)
			return nil
		})
		if err != nil {
			return entry{}, err
		}
	}
	return e, nil
}

// walk visits e, which is at p, and all below it, in the order of their paths.
func (m *manifest) walk(p change.Path, e entry, visit func(change.Path, entry) error) error {
	if err := visit(p, e); err != nil {
		return err
	}
	return m.read(e, func(l listing) (err error) {
		for i := 0; i < len(l) && err == nil; i++ {
			err = m.walk(join(p, l[i].name), l[i], visit)
		}
		return err
	})
}

// countFiles reads only the trailer of a manifest. Without one it returns zero.
func countFiles(path string) int {
	f, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer f.Close()
	t, _, _ := readTrailer(f)
	return t.files
}
