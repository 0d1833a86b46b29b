package workspace

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/git"
	"remit/internal/lists"
)

// findMoves returns the tracked files whose new paths would be ignored or
// withheld, and those of [Rules.Moved] that are still in place.
func (in *inspection) findMoves(ctx context.Context, c *collection) ([]change.File, error) {
	leftOut := slices.Concat(c.withheld, c.ignored)
	if len(in.rules.Moved) == 0 && (len(in.gone) == 0 || len(leftOut) == 0) {
		return nil, nil
	}
	m := newMatcher(in)
	for _, f := range c.added {
		m.add(&candidate{file: f, admitted: true})
	}
	for _, p := range leftOut {
		if err := m.gather(ctx, p); err != nil {
			return nil, err
		}
	}
	// The surest signs come first.
	m.matchEarlier()
	m.matchIdentical()
	m.matchSiblings()
	if err := m.matchSimilar(); err != nil {
		return nil, err
	}
	slices.SortFunc(m.moves, func(a, b change.File) int { return cmp.Compare(a.Path, b.Path) })
	return m.moves, nil
}

// A candidate is a new path that a tracked one may have been moved to.
type candidate struct {
	file
	admitted bool // it is in the change in any case
	// buried is true in an ignored directory. That is where tools put their
	// copies, so a like name or content proves nothing.
	buried bool
	taken  bool
}

// A matcher pairs each deleted file with at most one candidate.
type matcher struct {
	*inspection
	inodes map[uint64]trackedFile // what is gone, directories too
	names  map[string]bool        // of the deleted files, and of their earlier moves
	buries map[change.Path]bool   // the answers of coversAllIn

	candidates []*candidate
	at         map[change.Path]*candidate
	paired     pathSet                       // old paths
	went       map[change.Path][]change.Path // where a directory's files went
	moves      []change.File
}

func newMatcher(in *inspection) *matcher {
	m := &matcher{
		inspection: in, inodes: map[uint64]trackedFile{}, names: map[string]bool{}, buries: map[change.Path]bool{},
		at: map[change.Path]*candidate{}, paired: pathSet{}, went: map[change.Path][]change.Path{},
	}
	for _, f := range in.gone {
		m.inodes[f.was.inode], m.names[nameOf(f.path)] = f, true
	}
	for _, f := range in.rules.Moved {
		m.names[nameOf(f.Path)] = true
	}
	return m
}

func nameOf(p change.Path) string { return path.Base(string(p)) }

func (m *matcher) add(c *candidate) { m.candidates, m.at[c.path] = append(m.candidates, c), c }

// gather adds the candidates at or below p, which is left out.
func (m *matcher) gather(ctx context.Context, p change.Path) error {
	f, err := m.look(p)
	if f.kind() == 0 || !storable(p) || m.isBackup(p) {
		return err
	}
	buried, err := m.isBuried(p)
	if err != nil {
		return err
	}
	if _, known := m.inodes[f.inode]; known || f.isBlob() && (!buried || m.names[nameOf(p)]) {
		m.add(&candidate{file: f, buried: buried})
	}
	if !f.isDir() {
		return nil
	}
	children, err := m.enter(ctx, f)
	for i := 0; i < len(children) && err == nil; i++ {
		err = m.gather(ctx, children[i])
	}
	return err
}

// isBackup reports whether p is an admitted file's path with a suffix. Editors and
// sed -i.bak rename a file to that, and write a new one in its place.
func (m *matcher) isBackup(p change.Path) bool {
	suffix := path.Ext(string(p))
	if strings.HasSuffix(string(p), "~") {
		suffix = "~"
	}
	original := m.at[p[:len(p)-len(suffix)]]
	return original != nil && original.admitted
}

func (m *matcher) isBuried(p change.Path) (buried bool, err error) {
	dir := parent(p)
	buried, known := m.buries[dir]
	if !known {
		// Git need not be asked about each directory of a node_modules.
		buried = parent(dir) != top && m.buries[parent(dir)]
		if !buried {
			buried, err = m.ignore.coversAllIn(dir)
		}
		m.buries[dir] = buried
	}
	return buried, err
}

// pair records that from went to c, unless either is spoken for.
func (m *matcher) pair(from change.Path, c *candidate) bool {
	if c == nil || c.taken || !c.isBlob() || m.paired[from] {
		return false
	}
	c.taken, m.paired[from] = true, true
	if !c.admitted {
		m.moves = append(m.moves, change.File{Path: c.path, Status: change.Renamed, From: from})
	}
	return true
}

// follow learns from the move of a path where its siblings may have gone.
// From a/x/y to b/x/y, it learns that a/x went to b/x, and a to b.
func (m *matcher) follow(from, to change.Path) {
	for from != top && to != top && nameOf(from) == nameOf(to) {
		from, to = parent(from), parent(to)
		if !slices.Contains(m.went[from], to) {
			m.went[from] = append(m.went[from], to)
		}
	}
}

// matchEarlier keeps the moves of an earlier snapshot, of which a workspace that
// was rebuilt since has no trace. A move ends when the old file is put back.
func (m *matcher) matchEarlier() {
	for _, f := range m.rules.Moved {
		_, gone := slices.BinarySearchFunc(m.gone, trackedFile{file: file{path: f.From}}, byPath)
		if (gone || m.changed(f.From)) && m.pair(f.From, m.at[f.Path]) {
			m.follow(f.From, f.Path)
		}
	}
}

// matchIdentical finds the very files and directories that the manifest stamped.
func (m *matcher) matchIdentical() {
	for _, c := range m.candidates {
		switch old, known := m.inodes[c.inode]; {
		case !known || !m.disk.isSame(c.file, old.was.stamp):
		case c.isDir():
			m.went[old.path] = append(m.went[old.path], c.path)
		case m.pair(old.path, c):
			m.follow(old.path, c.path)
		}
	}
}

// isSame reports whether f, which has the inode of was, is the file that was
// stamped. The inode of a deleted file soon goes to a new one.
func (d *disk) isSame(f file, was stamp) bool {
	if born, known := d.birth(f.path); known {
		return born <= was.ctime
	}
	return f.size == was.size && f.mtime == was.mtime
}

// matchSiblings finds the files that went with their directories, and that a
// tool has since written anew.
func (m *matcher) matchSiblings() {
	for _, f := range m.deleted() {
		for dir, rest := parent(f.path), nameOf(f.path); !m.paired[f.path]; {
			for _, to := range m.went[dir] {
				m.pair(f.path, m.at[join(to, rest)])
			}
			if dir == top {
				break
			}
			dir, rest = parent(dir), nameOf(dir)+"/"+rest
		}
	}
}

// matchSimilar goes by content and by name. An admitted file comes first: if it
// explains a deletion, what is left out is only a copy.
func (m *matcher) matchSimilar() error {
	again := map[string]bool{} // the names of files that have left the place of an earlier move
	for _, f := range m.rules.Moved {
		again[nameOf(f.Path)] = again[nameOf(f.Path)] || !m.paired[f.From]
	}
	free := lists.Filter(m.candidates, func(c *candidate) bool { return !c.taken && c.isBlob() })
	leftOut := lists.Filter(free, func(c *candidate) bool { return !c.admitted && (!c.buried || again[nameOf(c.path)]) })
	if len(leftOut) == 0 {
		return nil
	}
	for _, pool := range [][]*candidate{lists.Filter(free, func(c *candidate) bool { return c.admitted }), leftOut} {
		byContent, err := m.byContent(pool)
		if err != nil {
			return err
		}
		m.pairWithFirst(func(f trackedFile) []*candidate { return byContent[f.was.ID] })
		byName := map[string][]*candidate{}
		for _, c := range lists.Filter(pool, func(c *candidate) bool { return !c.buried }) {
			byName[nameOf(c.path)] = append(byName[nameOf(c.path)], c)
		}
		m.pairWithFirst(func(f trackedFile) []*candidate { return byName[nameOf(f.path)] })
	}
	return nil
}

func (m *matcher) pairWithFirst(like func(trackedFile) []*candidate) {
	for _, f := range m.deleted() {
		for _, c := range like(f) {
			m.pair(f.path, c)
		}
	}
}

// byContent hashes those of pool that could have a deleted file's content.
// Empty files are all alike, and so are passed over.
func (m *matcher) byContent(pool []*candidate) (map[git.ID][]*candidate, error) {
	sizes, anySize := map[int64]bool{}, false
	for _, f := range m.deleted() {
		if !m.paired[f.path] {
			sizes[f.was.size], anySize = true, anySize || !f.was.exists()
		}
	}
	index := map[git.ID][]*candidate{}
	for _, c := range pool {
		if c.size == 0 || c.size > change.MaxBytes || !sizes[c.size] && !anySize {
			continue
		}
		if err := m.makeReadable(c.file); err != nil {
			return nil, err
		}
		id, err := m.disk.digest(c.file, git.HashBlob)
		if err != nil {
			return nil, err
		}
		index[id] = append(index[id], c)
	}
	return index, nil
}
