// Package workspace moves files between the user's repository, a project's
// object store and the private directories in which workers run.
//
// Trees hold the raw bytes of files: no filter and no conversion of line
// endings lies between a tree and a directory. The user's repository is only
// read, except by [Project.Apply] and by a [Draft] that is published. Git never
// runs over a workspace, because a worker controls every byte of it. Instead, a
// manifest beside the workspace tells what has changed.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"remit/internal/filelock"
	"remit/internal/git"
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

// Of tells p that its source is the work tree at root, from which [Project.Mend] can restore objects.
// It returns p.
func (p *Project) Of(root string) *Project {
	p.source = root
	return p
}

func (p *Project) path(names ...string) string {
	return filepath.Join(p.dir, filepath.Join(names...))
}

func (p *Project) create() error {
	err := os.MkdirAll(p.dir, 0o700)
	if err == nil {
		err = p.store.Create()
	}
	if err != nil {
		return fmt.Errorf("make project: %w", err)
	}
	return nil
}

// lock creates the project and takes its lock, which is held while reading from the source and while pruning.
func (p *Project) lock(ctx context.Context) (unlock func(), err error) {
	if err := p.create(); err != nil {
		return nil, err
	}
	return filelock.Lock(ctx, p.path(lockFile))
}

// tempDir makes a temporary directory inside the named directory of the project.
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
