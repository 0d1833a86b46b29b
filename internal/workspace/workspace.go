package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/lists"
)

// A Workspace is a directory of files for a worker, with a manifest beside it.
// One caller at a time may use it, while no worker is writing to it.
type Workspace struct {
	project *Project
	name    string
}

// Workspace returns the workspace with a name such as "build-7k2m".
// It does no I/O: [Workspace.Sync] creates it.
func (p *Project) Workspace(name string) *Workspace { return &Workspace{p, name} }

// Workspaces lists the names of the project's workspaces, in order.
func (p *Project) Workspaces() ([]string, error) {
	entries, err := p.list(workspacesDir)
	if err != nil {
		return nil, fmt.Errorf("list workspaces: %w", err)
	}
	return lists.Map(lists.Filter(entries, fs.DirEntry.IsDir), fs.DirEntry.Name), nil
}

// explain adds to *err, if it is set, what was being done to w.
func (w *Workspace) explain(verb string, err *error) {
	if *err != nil {
		*err = fmt.Errorf("%s workspace %s: %w", verb, w.name, *err)
	}
}

func (w *Workspace) manifestFile() string { return filepath.Join(w.StateDir(), "manifest") }

// Dir returns the directory of files, which is the only part of w that a worker may write to.
func (w *Workspace) Dir() string { return filepath.Join(w.StateDir(), "tree") }

// StateDir returns the directory that holds all of w. The caller may keep its own notes there: no
// worker can reach them, and they move with w.
func (w *Workspace) StateDir() string { return w.project.path(workspacesDir, w.name) }

// Exists reports whether a [Workspace.Sync] of w has finished, and nobody has
// deleted its directory of files since.
func (w *Workspace) Exists() bool { return exists(w.manifestFile()) && exists(w.Dir()) }

// Files returns how many files the last [Workspace.Sync] left. It is cheap.
func (w *Workspace) Files() int { return w.trailer().files }

// Tree returns the tree of the last [Workspace.Sync]. It is cheap.
func (w *Workspace) Tree() change.Tree { return w.trailer().tree() }

// trailer returns a closed manifest, of which only the root and the count can be read.
func (w *Workspace) trailer() *manifest {
	var m manifest
	m.file, _ = os.Open(w.manifestFile())
	defer m.close()
	_ = m.readTrailer() // A workspace without a manifest has no files.
	return &m
}

// Rename gives w a name that is not in use. Of several processes that rename
// one workspace, one succeeds and the others get [os.ErrNotExist].
func (w *Workspace) Rename(name string) error {
	if err := os.Rename(w.StateDir(), w.project.Workspace(name).StateDir()); err != nil {
		return fmt.Errorf("rename workspace: %w", err)
	}
	w.name = name
	return nil
}

// Remove moves w, if it is there, to the trash. It takes the same short time
// whatever w holds, unless the disk is too full for that and w is deleted at once.
func (w *Workspace) Remove() (err error) {
	defer w.explain("remove", &err)
	if !exists(w.StateDir()) {
		return nil
	}
	bin, err := w.project.tempDir(trashDir)
	if err == nil {
		err = unlessAbsent(os.Rename(w.StateDir(), filepath.Join(bin, w.name)))
	}
	if fault.DiskFull(err) {
		// Remove the manifest first, or a crash could leave deletions that look like a worker's edits.
		return errors.Join(unlessAbsent(os.Remove(w.manifestFile())), RemoveAll(w.StateDir()))
	}
	return err
}

// EmptyTrash deletes the removed workspaces, whatever their permissions.
func (p *Project) EmptyTrash() error {
	bins, err := p.list(trashDir)
	for _, bin := range bins {
		// An empty bin may be about to receive a workspace.
		if inside, _ := p.list(filepath.Join(trashDir, bin.Name())); len(inside) > 0 {
			err = errors.Join(err, RemoveAll(p.path(trashDir, bin.Name())))
		}
	}
	if err != nil {
		return fmt.Errorf("empty trash: %w", err)
	}
	return nil
}

// open opens the directory of files, and restores its permissions if a worker has changed them.
func (w *Workspace) open() (*disk, error) {
	info, err := os.Lstat(w.Dir())
	switch {
	case err != nil:
	case !info.IsDir():
		err = fmt.Errorf("%s is not a directory", w.Dir())
	case info.Mode()&^os.ModeDir != dirPerm:
		err = os.Chmod(w.Dir(), dirPerm)
	}
	if err != nil {
		return nil, fmt.Errorf("open workspace: %w", err)
	}
	return openDisk(w.Dir())
}

// concealed are the files by which a repository would configure OpenCode.
var concealed = []change.Path{".opencode", "opencode.json", "opencode.jsonc"}

func isConcealed(p change.Path) bool { return slices.ContainsFunc(concealed, p.Within) }

// Conceal removes OpenCode's project configuration from the top of w. [Workspace.Snapshot] does not
// count that as a deletion, and [Workspace.Sync] restores it.
func (w *Workspace) Conceal() error {
	d, err := w.open()
	if err != nil {
		return err
	}
	defer d.Close()
	for _, p := range concealed {
		if err := removeAll(d.Root, string(p)); err != nil {
			return fmt.Errorf("conceal %s: %w", p, err)
		}
	}
	return nil
}
