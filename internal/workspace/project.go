// Package workspace moves files between the user's repository, a project's
// object store and the private directories in which workers run.
//
// Trees hold the raw bytes of files: no filter and no conversion of line
// endings lies between a tree and a directory. The user's repository is only
// read, except by [Project.Apply]. Git never runs over a workspace, whose every
// byte a worker controls; a manifest beside it tells what has changed.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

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
)

// A Project holds the snapshots and workspaces of one repository. It does not
// depend on that repository, and several processes may use it at once.
type Project struct {
	dir   string
	store git.Store
}

// OpenProject returns the project at the absolute path dir. It does no I/O:
// the directory is made on the first write.
func OpenProject(dir string) *Project {
	return &Project{dir, git.OpenStore(filepath.Join(dir, storeDir))}
}

func (p *Project) path(names ...string) string {
	return filepath.Join(p.dir, filepath.Join(names...))
}

func (p *Project) create() error {
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return fmt.Errorf("make project: %w", err)
	}
	return p.store.Create()
}

// lock creates the project, and excludes others that read from the source or prune.
func (p *Project) lock(ctx context.Context) (*flock.Flock, error) {
	if err := p.create(); err != nil {
		return nil, err
	}
	lock := flock.New(p.path(lockFile))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock project: %w", err)
	}
	return lock, nil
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
