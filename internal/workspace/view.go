package workspace

import (
	"context"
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

// look returns what is at p. Nothing is behind a symbolic link.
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

// object returns the file or link at p as git would record it, without storing
// it. See [modeOf] for known.
func (v *view) object(p change.Path, known git.Mode, settings git.Settings) (git.Object, error) {
	f, err := v.look(p)
	if !f.isBlob() {
		return git.Object{}, err
	}
	id, err := v.digest(f, git.HashBlob)
	return git.Object{Mode: modeOf(f.stamp, known, settings), ID: id}, err
}

// observe returns tree with the paths of deltas as they are in the source.
// The old side of each delta must be what tree holds.
func (p *Project) observe(ctx context.Context, v *view, settings git.Settings, tree change.Tree, deltas []git.Delta) (change.Tree, error) {
	var edits []git.Delta
	for _, d := range deltas {
		known := d.Old.Mode
		if !known.IsFile() {
			known = d.New.Mode
		}
		now, err := v.object(d.Path, known, settings)
		if err != nil {
			return "", err
		}
		if now != d.Old {
			edits = append(edits, git.Delta{Path: d.Path, New: now})
		}
	}
	return p.store.Edit(ctx, tree, func(ed *git.Editor) (err error) {
		for _, d := range deletionsFirst(edits) {
			if d.New.Exists() {
				_, err = v.store(ed, file{d.Path, v.seen[d.Path]}, d.Path, d.New.Mode)
			} else {
				err = ed.Set(d.Path, d.New)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
