package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/git"
	"remit/internal/lists"
)

// Damage is what [Project.Mend] found.
type Damage struct {
	// Found is true if any object was empty, corrupt or missing.
	Found bool
	// Lost has the paths that could not be restored, for each tree that has any.
	Lost map[change.Tree][]change.Path
}

// Mending calls do, which reads trees. If that fails as it would on a damaged
// store, it mends the store and calls do again. A sound store costs nothing.
func (p *Project) Mending(ctx context.Context, trees []change.Tree, do func() error) error {
	err := do()
	if !git.SuggestsDamage(err) {
		return err
	}
	// Even if this finds nothing, another process may have just mended it.
	damage, mendErr := p.Mend(ctx, trees)
	if mendErr != nil {
		return errors.Join(err, mendErr)
	}
	err = do()
	for _, tree := range trees {
		if lost := damage.Lost[tree]; len(lost) > 0 && git.SuggestsDamage(err) {
			const damaged = "%s is damaged, and has lost %s of tree %s: %w"
			return fault.New(fault.Unavailable, damaged, p.path(storeDir), change.Brief(lost), tree.Short(), err).
				WithHint("remit doctor names the jobs that this affects, and the way out")
		}
	}
	return err
}

// Mend reads the whole store, and restores the damaged objects of trees and of the trees that p's
// manifests describe. It takes objects from the source's git, takes files from the source's work tree
// and from the workspaces, and rebuilds directories from the manifests. Whatever it restores is
// verified by its id. [Project.Prune] must not run meanwhile.
func (p *Project) Mend(ctx context.Context, trees []change.Tree) (damage Damage, err error) {
	if len(trees) == 0 && !exists(p.store.Objects()) {
		return Damage{}, nil
	}
	if err := p.create(); err != nil {
		return Damage{}, err
	}
	unlock, err := filelock.Lock(ctx, p.path(mendLockFile))
	if err != nil {
		return Damage{}, err
	}
	defer unlock()
	if damage, err = p.mend(ctx, trees); err != nil {
		return damage, fmt.Errorf("mend %s: %w", p.path(storeDir), err)
	}
	return damage, nil
}

func (p *Project) mend(ctx context.Context, trees []change.Tree) (Damage, error) {
	damaged, err := p.store.Purge(ctx, p.path(damagedDir))
	if err != nil {
		return Damage{}, err
	}
	manifests, err := p.manifests()
	if err != nil {
		return Damage{}, err
	}
	described := map[change.Tree]*manifest{}
	for _, file := range manifests {
		if m, err := openManifest(file); err == nil {
			defer m.close()
			described[m.tree()] = m
		}
	}
	trees = slices.AppendSeq(slices.Clip(trees), maps.Keys(described))
	gaps, err := p.gaps(ctx, trees)
	damage := Damage{Found: damaged > 0 || len(gaps) > 0, Lost: map[change.Tree][]change.Path{}}
	// A directory that is restored may reveal more that is missing.
	var before []gap
	for err == nil && !slices.Equal(gaps, before) {
		if err := p.fill(ctx, gaps, described); err != nil {
			return damage, err
		}
		before = gaps
		gaps, err = p.gaps(ctx, trees)
	}
	for _, g := range gaps {
		damage.Lost[g.tree] = append(damage.Lost[g.tree], g.Path)
	}
	if last, _ := p.lastCapture(); len(damage.Lost[last.tree]) > 0 {
		err = errors.Join(err, os.Remove(p.path(captureFile))) // The next capture must not build on it.
	}
	return damage, err
}

// A gap is an entry of a tree, or at [top] the tree itself, whose object is missing.
type gap struct {
	tree change.Tree
	git.Entry
}

// gaps lists the gaps of trees. The same gaps always come in the same order.
func (p *Project) gaps(ctx context.Context, trees []change.Tree) (gaps []gap, err error) {
	ids, err := p.store.IDs(ctx)
	if err != nil {
		return nil, err
	}
	present := map[git.ID]bool{}
	whole := map[git.ID]bool{git.ID(git.EmptyTree): true} // the directories that have no gap
	for _, id := range ids {
		present[id] = true
	}
	objects := p.store.Reader(ctx)
	defer objects.Close()
	var visit func(change.Tree, git.Entry) error
	visit = func(tree change.Tree, e git.Entry) error {
		if !whole[e.ID] && !present[e.ID] {
			gaps = append(gaps, gap{tree, e})
		}
		if whole[e.ID] || !present[e.ID] || e.Mode != git.Directory {
			return nil
		}
		known := len(gaps)
		entries, err := objects.Tree(e.ID)
		if err != nil {
			return err
		}
		for _, child := range entries {
			child.Path = join(e.Path, child.Path)
			if err := visit(tree, child); err != nil {
				return err
			}
		}
		whole[e.ID] = len(gaps) == known
		return nil
	}
	for _, tree := range slices.Compact(slices.Sorted(slices.Values(trees))) {
		if err := visit(tree, git.Entry{Path: top, Object: rootOf(tree).Object}); err != nil {
			return nil, err
		}
	}
	return gaps, nil
}

// fill restores as many of gaps as it can. A missing directory is rebuilt from the manifest of its
// tree, if described has one.
func (p *Project) fill(ctx context.Context, gaps []gap, described map[change.Tree]*manifest) error {
	wanted := lists.Map(gaps, func(g gap) git.Entry { return g.Entry })
	rebuilds := map[change.Tree][]git.Entry{}
	for _, g := range gaps {
		m := described[g.tree]
		if m == nil || g.Mode != git.Directory || rebuilds[g.tree] != nil {
			continue
		}
		err := m.walk(top, m.root, func(path change.Path, e entry) error {
			if e.Mode != git.Directory {
				rebuilds[g.tree] = append(rebuilds[g.tree], git.Entry{Path: path, Object: e.Object})
			}
			return nil
		})
		if err != nil {
			return err
		}
		wanted = append(wanted, rebuilds[g.tree]...)
	}
	missing, err := p.restore(ctx, wanted)
	if err != nil {
		return err
	}
	for _, files := range rebuilds {
		// Even if a file is still missing, this restores the directories that do not contain it.
		_, err := p.store.Edit(ctx, git.EmptyTree, func(ed *git.Editor) error {
			for _, f := range files {
				if !missing[f.ID] {
					ed.Set(f.Path, f.Object)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// restore stores those of entries that can be found, and returns which are still missing.
func (p *Project) restore(ctx context.Context, entries []git.Entry) (missing map[git.ID]bool, err error) {
	missing = map[git.ID]bool{}
	for _, e := range entries {
		missing[e.ID] = true
	}
	forgetPresent := func() error {
		present, err := p.store.Present(ctx, slices.Collect(maps.Keys(missing))...)
		for _, id := range present {
			delete(missing, id)
		}
		return err
	}
	names, err := p.Workspaces()
	if err := errors.Join(err, forgetPresent()); err != nil {
		return nil, err
	}
	dirs := lists.Map(names, func(name string) string { return p.Workspace(name).Dir() })
	if p.source != "" {
		dirs = append(dirs, p.source)
		source := git.User(p.source)
		there, _ := source.Present(ctx, slices.Collect(maps.Keys(missing))...) // The source may be gone.
		if err := errors.Join(p.store.Fetch(ctx, source, there), forgetPresent()); err != nil {
			return nil, err
		}
	}
	for _, dir := range dirs {
		if err := p.restoreFiles(ctx, dir, entries, missing); err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// restoreFiles stores each missing entry that dir has at the entry's path, and deletes it from missing.
func (p *Project) restoreFiles(ctx context.Context, dir string, entries []git.Entry, missing map[git.ID]bool) error {
	d, err := openDisk(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	defer d.Close()
	files := newView(d, nil)
	_, err = p.store.Edit(ctx, git.EmptyTree, func(ed *git.Editor) error {
		for _, e := range entries {
			if !missing[e.ID] || e.Mode == git.Directory {
				continue
			}
			// What cannot be looked at or read is of no use here.
			f, _ := files.look(e.Path)
			if !f.isBlob() {
				continue
			}
			if id, _ := d.digest(f, git.HashBlob); id != e.ID {
				continue
			}
			id, err := d.store(ed, f, change.Path(e.ID), git.Regular)
			if err != nil {
				return err
			}
			delete(missing, id)
		}
		return nil
	})
	return err
}
