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
	admitted bool // it is part of the change, whether or not it was moved
	// inIgnoredDir is true if its whole directory is ignored. Tools put their copies
	// in such places, so a similar name or content does not prove a move.
	inIgnoredDir bool
	taken        bool // it has been paired
}

// A matcher pairs each deleted file with at most one candidate.
type matcher struct {
	*inspection
	inodes      map[uint64]trackedFile // the files and directories that are gone
	names       map[string]bool        // the names of the deleted files, and of the targets of earlier moves
	ignoredDirs map[change.Path]bool   // a cache of coversAllIn

	candidates []*candidate
	at         map[change.Path]*candidate
	paired     pathSet                       // the old paths that have been paired
	movedTo    map[change.Path][]change.Path // the directories that each directory's files went to
	moves      []change.File
}

func newMatcher(in *inspection) *matcher {
	m := &matcher{
		inspection:  in,
		inodes:      map[uint64]trackedFile{},
		names:       map[string]bool{},
		ignoredDirs: map[change.Path]bool{},
		at:          map[change.Path]*candidate{},
		paired:      pathSet{},
		movedTo:     map[change.Path][]change.Path{},
	}
	for _, f := range in.gone {
		m.inodes[f.was.inode] = f
		m.names[nameOf(f.path)] = true
	}
	for _, f := range in.rules.Moved {
		m.names[nameOf(f.Path)] = true
	}
	return m
}

func nameOf(p change.Path) string { return path.Base(string(p)) }

func (m *matcher) add(c *candidate) {
	m.candidates = append(m.candidates, c)
	m.at[c.path] = c
}

// gather adds the candidates at or below p, a path that was ignored or withheld.
func (m *matcher) gather(ctx context.Context, p change.Path) error {
	f, err := m.look(p)
	if f.kind() == 0 || !storable(p) || m.isBackup(p) {
		return err
	}
	ignored, err := m.isInIgnoredDir(p)
	if err != nil {
		return err
	}
	if _, known := m.inodes[f.inode]; known || f.isBlob() && (!ignored || m.names[nameOf(p)]) {
		m.add(&candidate{file: f, inIgnoredDir: ignored})
	}
	if !f.isDir() {
		return nil
	}
	children, err := m.enter(ctx, f)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := m.gather(ctx, child); err != nil {
			return err
		}
	}
	return nil
}

// isBackup reports whether p is the path of an admitted file plus a suffix. Editors and sed -i.bak
// rename a file in that way, and write a new one in its place.
func (m *matcher) isBackup(p change.Path) bool {
	suffix := path.Ext(string(p))
	if strings.HasSuffix(string(p), "~") {
		suffix = "~"
	}
	original := m.at[p[:len(p)-len(suffix)]]
	return original != nil && original.admitted
}

func (m *matcher) isInIgnoredDir(p change.Path) (ignored bool, err error) {
	dir := parent(p)
	ignored, known := m.ignoredDirs[dir]
	if !known {
		// Git need not be asked about each directory of a node_modules.
		ignored = parent(dir) != top && m.ignoredDirs[parent(dir)]
		if !ignored {
			ignored, err = m.ignore.coversAllIn(dir)
		}
		m.ignoredDirs[dir] = ignored
	}
	return ignored, err
}

// pair records that from was moved to c, and reports whether it did. It does not if either is paired already.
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
		if !slices.Contains(m.movedTo[from], to) {
			m.movedTo[from] = append(m.movedTo[from], to)
		}
	}
}

// matchEarlier keeps the moves of an earlier snapshot, because a workspace that has been rebuilt since
// shows no trace of them. A move is dropped once the old file is put back.
func (m *matcher) matchEarlier() {
	for _, f := range m.rules.Moved {
		_, gone := slices.BinarySearchFunc(m.gone, trackedFile{file: file{path: f.From}}, byPath)
		if (gone || m.changed(f.From)) && m.pair(f.From, m.at[f.Path]) {
			m.follow(f.From, f.Path)
		}
	}
}

// matchIdentical recognises moved files and directories by their inodes.
func (m *matcher) matchIdentical() {
	for _, c := range m.candidates {
		switch old, known := m.inodes[c.inode]; {
		case !known || !m.disk.isSame(c.file, old.was.stamp):
		case c.isDir():
			m.movedTo[old.path] = append(m.movedTo[old.path], c.path)
		case m.pair(old.path, c):
			m.follow(old.path, c.path)
		}
	}
}

// isSame reports whether f, which has the same inode as was, is the file that was stamped. The inode
// alone does not tell, because a deleted file's inode is soon reused.
func (d *disk) isSame(f file, was stamp) bool {
	if born, known := d.birth(f.path); known {
		return born <= was.ctime
	}
	return f.size == was.size && f.mtime == was.mtime
}

// matchSiblings finds the files that were moved along with their directories, but have new inodes
// because a tool has since rewritten them.
func (m *matcher) matchSiblings() {
	for _, f := range m.deleted() {
		for dir, rest := parent(f.path), nameOf(f.path); !m.paired[f.path]; {
			for _, to := range m.movedTo[dir] {
				m.pair(f.path, m.at[join(to, rest)])
			}
			if dir == top {
				break
			}
			dir, rest = parent(dir), nameOf(dir)+"/"+rest
		}
	}
}

// matchSimilar pairs files by content, and then by name. It tries the admitted files first: if one of
// them explains a deletion, a similar file that was left out is only a copy.
func (m *matcher) matchSimilar() error {
	again := map[string]bool{} // the names of files that have left the place of an earlier move
	for _, f := range m.rules.Moved {
		again[nameOf(f.Path)] = again[nameOf(f.Path)] || !m.paired[f.From]
	}
	free := lists.Filter(m.candidates, func(c *candidate) bool { return !c.taken && c.isBlob() })
	leftOut := lists.Filter(free, func(c *candidate) bool {
		return !c.admitted && (!c.inIgnoredDir || again[nameOf(c.path)])
	})
	if len(leftOut) == 0 {
		return nil
	}
	admitted := lists.Filter(free, func(c *candidate) bool { return c.admitted })
	for _, pool := range [][]*candidate{admitted, leftOut} {
		byContent, err := m.byContent(pool)
		if err != nil {
			return err
		}
		m.pairWithFirst(func(f trackedFile) []*candidate { return byContent[f.was.ID] })
		byName := map[string][]*candidate{}
		for _, c := range lists.Filter(pool, func(c *candidate) bool { return !c.inIgnoredDir }) {
			byName[nameOf(c.path)] = append(byName[nameOf(c.path)], c)
		}
		m.pairWithFirst(func(f trackedFile) []*candidate { return byName[nameOf(f.path)] })
	}
	return nil
}

// pairWithFirst pairs each deleted file with the first free candidate that is similar to it.
func (m *matcher) pairWithFirst(similar func(trackedFile) []*candidate) {
	for _, f := range m.deleted() {
		for _, c := range similar(f) {
			m.pair(f.path, c)
		}
	}
}

// byContent indexes by hash the candidates of pool that could have a deleted file's content. It skips
// empty files, which are all alike.
func (m *matcher) byContent(pool []*candidate) (map[git.ID][]*candidate, error) {
	sizes := map[int64]bool{}
	anySize := false // A file without a stamp has no known size.
	for _, f := range m.deleted() {
		if !m.paired[f.path] {
			sizes[f.was.size] = true
			anySize = anySize || !f.was.exists()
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
