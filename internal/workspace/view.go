package workspace

import (
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/git"
)

// A view looks at the paths of a change on disk. It remembers what it saw.
type view struct {
	*disk
	seen map[change.Path]stamp
	// spellings holds the change's paths by their lower case.
	spellings map[string]pathSet
}

func newView(d *disk, deltas []git.Delta) *view {
	v := &view{d, map[change.Path]stamp{}, map[string]pathSet{}}
	for _, delta := range deltas {
		for p := range lineage(delta.Path) {
			key := strings.ToLower(string(p))
			if v.spellings[key] == nil {
				v.spellings[key] = pathSet{}
			}
			v.spellings[key][p] = true
		}
	}
	return v
}

// look returns what is at p. A path behind a symbolic link counts as absent.
func (v *view) look(p change.Path) (file, error) {
	if st, ok := v.seen[p]; ok {
		return file{p, st}, nil
	}
	if dir := parent(p); dir != top {
		if f, err := v.look(dir); !f.isDir() {
			return file{path: p}, err
		}
	}
	st, err := v.stamp(p)
	if err != nil {
		return file{}, err
	}
	// Where case is ignored, both ends of a rename by case would seem to exist.
	if st.exists() && len(v.spellings[strings.ToLower(string(p))]) > 1 {
		siblings, err := v.children(parent(p))
		if err != nil {
			return file{}, err
		}
		if !slices.Contains(siblings, p) {
			st = stamp{}
		}
	}
	v.seen[p] = st
	return file{p, st}, nil
}
