// Package workspace moves files between the user's repository, a project's
// object store and the private directories in which workers run.
//
// Trees hold the raw bytes of files: no filter and no conversion of line
// endings lies between a tree and a directory. The user's repository is only
// read, except by [Project.Apply] and a [Draft] that is published. Git never runs over a workspace, whose every
// byte a worker controls; a manifest beside it tells what has changed.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/filelock"
	"remit/internal/git"
	"remit/internal/lists"
)

// The contents of a project's directory.
const (
	storeDir      = "store.git"
	workspacesDir = "workspaces"
	trashDir      = "trash"
	scratchDir    = "scratch"
	recentDir     = "recent"   // an empty file named after each captured tree
	captureFile   = "captured" // the manifest of the last capture
	lockFile      = "lock"
	mendLockFile  = "mend.lock"
	damagedDir    = "damaged.git" // the packs that a mend has taken out of the store
)

// A Project holds the snapshots and workspaces of one repository. It does not
// depend on that repository, and several processes may use it at once.
type Project struct {
	dir   string
	store git.Store
	// source is the work tree that damaged objects are restored from, if one is known.
	source string
}

// OpenProject returns the project at the absolute path dir. It does no I/O:
// the directory is made on the first write.
func OpenProject(dir string) *Project {
	return &Project{dir: dir, store: git.OpenStore(filepath.Join(dir, storeDir))}
}

// Of says that p is the project of the work tree at root, for [Project.Mend]. It returns p.
func (p *Project) Of(root string) *Project {
	p.source = root
	return p
}

func (p *Project) path(names ...string) string {
	return filepath.Join(p.dir, filepath.Join(names...))
}

func (p *Project) create() error {
	err := os.MkdirAll(p.dir, 0o700)
	if err := cmp.Or(err, p.store.Create()); err != nil {
		return fmt.Errorf("make project: %w", err)
	}
	return nil
}

// lock creates the project, and excludes others that read from the source or prune.
func (p *Project) lock(ctx context.Context) (unlock func(), err error) {
	if err := p.create(); err != nil {
		return nil, err
	}
	return filelock.Lock(ctx, p.path(lockFile))
}

// tempDir makes a new directory within one of the project's own.
func (p *Project) tempDir(within string) (string, error) {
	if err := os.MkdirAll(p.path(within), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(p.path(within), "")
}

// list returns the entries of one of the project's directories, which need not exist.
func (p *Project) list(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(p.path(dir))
	return entries, unlessAbsent(err)
}

// unlessAbsent returns err, unless it says that a file does not exist.
func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// captureGrace is how long a caller may take to record a tree that it captured.
const captureGrace = 10 * time.Minute

// Prune deletes every object that is not needed by a tree in keep, by a
// workspace or by a recent capture. No job of the project may be active.
func (p *Project) Prune(ctx context.Context, keep []change.Tree) error {
	if _, err := os.Stat(p.store.Objects()); err != nil {
		return unlessAbsent(err)
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	recent, err := p.recent()
	if err != nil {
		return fmt.Errorf("prune: %w", err)
	}
	trees := slices.Clone(keep)
	for tree, marked := range recent {
		if time.Since(marked) < captureGrace {
			trees = append(trees, tree)
		} else if err := os.Remove(p.path(recentDir, string(tree))); err != nil {
			return fmt.Errorf("prune: %w", err)
		}
	}
	manifests, err := p.manifests()
	if err != nil {
		return err
	}
	for _, file := range manifests {
		m, err := openOrEmpty(file)
		if err != nil {
			return err
		}
		trees = append(trees, m.tree())
		m.close()
	}
	return errors.Join(p.retain(ctx, trees), os.RemoveAll(p.path(scratchDir)))
}

// retain is [git.Store.Retain] for a store that may need mending. What stays lost
// does not keep the rest from being collected.
func (p *Project) retain(ctx context.Context, trees []change.Tree) error {
	if !exists(p.path(damagedDir)) {
		if err := p.store.Retain(ctx, trees); !git.SuggestsDamage(err) {
			return err
		}
	}
	if _, err := p.Mend(ctx, trees); err != nil {
		return err
	}
	return errors.Join(p.store.Retain(ctx, trees), os.RemoveAll(p.path(damagedDir)))
}

// manifests lists the files of the last capture's manifest and the workspaces'. None need exist.
func (p *Project) manifests() ([]string, error) {
	names, err := p.Workspaces()
	files := lists.Map(names, func(name string) string { return p.Workspace(name).manifestFile() })
	return append(files, p.path(captureFile)), err
}

// markRecent protects tree from [Project.Prune] for a while.
func (p *Project) markRecent(tree change.Tree) error {
	if err := os.MkdirAll(p.path(recentDir), 0o700); err != nil {
		return err
	}
	return os.WriteFile(p.path(recentDir, string(tree)), nil, 0o600)
}

// recent returns when each tree was last marked as recent.
func (p *Project) recent() (map[change.Tree]time.Time, error) {
	marks, err := p.list(recentDir)
	marked := map[change.Tree]time.Time{}
	for _, mark := range marks {
		if info, failed := mark.Info(); failed == nil {
			marked[change.Tree(mark.Name())] = info.ModTime()
		} else {
			err = errors.Join(err, unlessAbsent(failed))
		}
	}
	return marked, err
}

// Export writes a pack with all that it takes to have trees, for a project that
// has those in have. Any of have that p lacks is passed over.
func (p *Project) Export(ctx context.Context, w io.Writer, trees, have []change.Tree) error {
	return p.store.Pack(ctx, w, trees, have)
}

// Import stores a pack that nothing vouches for. It fails unless every object is
// well formed, and p then has all of trees.
func (p *Project) Import(ctx context.Context, pack io.Reader, trees []change.Tree) error {
	if err := p.create(); err != nil {
		return err
	}
	if err := p.store.Unpack(ctx, pack, trees); err != nil {
		return fmt.Errorf("import a pack: %w", err)
	}
	for _, tree := range trees {
		if err := p.markRecent(tree); err != nil {
			return err
		}
	}
	return nil
}

// Latest returns up to n of the trees that were last captured or imported.
func (p *Project) Latest(n int) ([]change.Tree, error) {
	marked, err := p.recent()
	trees := slices.SortedFunc(maps.Keys(marked), func(a, b change.Tree) int { return marked[b].Compare(marked[a]) })
	return trees[:min(n, len(trees))], err
}

// Vet returns an error unless [Workspace.Snapshot] could have made tree of base:
// it keeps to the same limits, and holds only files and links at valid paths.
func (p *Project) Vet(ctx context.Context, base, tree change.Tree) error {
	deltas, err := p.store.Deltas(ctx, base, tree, git.FilesOnly)
	if err != nil || len(deltas) == 0 {
		return err
	}
	var added []git.ID
	for _, d := range deltas {
		if !git.ValidPath(d.Path) || d.New.Mode == git.Submodule {
			return fmt.Errorf("the tree holds the forbidden entry %s", d.Path.Display())
		}
		if d.New.Exists() {
			added = append(added, d.New.ID)
		}
	}
	total, err := p.store.Size(ctx, added)
	if err != nil {
		return err
	}
	return checkSize(len(deltas), total, deltas[len(deltas)-1].Path)
}
