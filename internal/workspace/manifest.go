package workspace

import (
	"bufio"
	"cmp"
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

// A manifest lists a tree, with the stamp under which each path is known to
// match it. Whatever happens on disk afterwards, that stays true; so does the
// old manifest of an operation that crashed.
//
// It is read a directory at a time, so only the largest one costs memory.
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

// A page holds the part of a listing that is being read.
type page [8 << 10]byte

var pages = sync.Pool{New: func() any { return new(page) }}

// each visits the records of dir, which are none for the zero entry.
// A record is valid only during its visit.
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

// filesNamed returns the regular files with a name in dir, which is at p, and in
// those below it that are in dirs.
func (m *manifest) filesNamed(name string, p change.Path, dir entry, dirs pathSet) (found []git.Entry, err error) {
	err = m.each(dir, func(r record) error {
		if r.mode().IsFile() && string(r.name()) == name {
			found = append(found, git.Entry{Path: join(p, name), Object: r.entry().Object})
		}
		if r.mode() != git.Directory {
			return nil
		}
		below := join(p, string(r.name()))
		if !dirs[below] {
			return nil
		}
		more, err := m.filesNamed(name, below, r.entry(), dirs)
		found = append(found, more...)
		return err
	})
	return found, err
}

// walk visits e, which is at p, and all below it, in the order of their paths.
func (m *manifest) walk(p change.Path, e entry, visit func(change.Path, entry) error) error {
	if err := visit(p, e); err != nil {
		return err
	}
	return m.each(e, func(r record) error {
		child := r.entry()
		return m.walk(join(p, child.name), child, visit)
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
