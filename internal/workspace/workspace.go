package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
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

// Dir returns the directory of files, which alone a worker may write to.
func (w *Workspace) Dir() string { return filepath.Join(w.StateDir(), "tree") }

// StateDir returns the directory that holds all of w, and any of the caller's own
// notes on it. It is out of a worker's reach, and goes wherever w goes.
func (w *Workspace) StateDir() string { return w.project.path(workspacesDir, w.name) }

// Exists reports whether a [Workspace.Sync] of w has finished, and nobody has
// deleted its directory of files since.
func (w *Workspace) Exists() bool { return exists(w.manifestFile()) && exists(w.Dir()) }

// Files returns how many files the last [Workspace.Sync] left. It is cheap.
func (w *Workspace) Files() int {
	var m manifest
	m.file, _ = os.Open(w.manifestFile())
	defer m.close()
	_ = m.readTrailer() // Without one there are no files.
	return m.files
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
		// The manifest goes first, so that what a crash leaves does not pass for edits.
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

// open returns the directory of files, made usable if a worker locked it.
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

// Conceal removes OpenCode's project configuration from the top of w.
// [Workspace.Snapshot] takes its absence for no change, and [Workspace.Sync]
// restores it.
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

const gitDir = ".git"

// The index has no owners or inodes, which a sandbox may change in any case.
const workerConfig = `[core]
	repositoryFormatVersion = 0
	bare = false
	autocrlf = false
	checkStat = minimal
	fsmonitor = false
	hooksPath = /dev/null
	quotePath = false
[gc]
	auto = 0
[maintenance]
	auto = false
`

// ResetGit gives w a fresh .git directory, for a worker's git status, diff and
// log. HEAD is a commit of head, on top of h for as long as h exists. The index
// is the tree of the last [Workspace.Sync]. There are no hooks and no remotes.
// Remit itself never reads this directory.
func (w *Workspace) ResetGit(ctx context.Context, head change.Tree, h change.History) (err error) {
	d, err := w.open()
	if err != nil {
		return err
	}
	defer d.Close()
	defer w.explain("reset git in", &err)
	draft := filepath.Join(w.StateDir(), "git.new")
	if err := errors.Join(os.RemoveAll(draft), removeAll(d.Root, gitDir)); err != nil {
		return err
	}
	objects := w.project.Borrowed(h)
	files := map[string]string{"config": workerConfig, "objects/info/alternates": strings.Join(objects, "\n") + "\n"}
	if shallow, err := os.ReadFile(h.Shallow); err == nil {
		files["shallow"] = string(shallow)
	}
	if err := git.Init(draft, files); err != nil {
		return err
	}
	if len(objects) == 1 {
		h.Commit = ""
	}
	var both errgroup.Group
	both.Go(func() error {
		return w.project.Mending(ctx, nil, func() error { return writeHead(ctx, draft, head, git.ID(h.Commit)) })
	})
	both.Go(func() error { return w.writeIndex(filepath.Join(draft, "index")) })
	if err := both.Wait(); err != nil {
		return err
	}
	return os.Rename(draft, d.abs(gitDir))
}

// writeHead commits tree in the repository at dir, on top of any given parent.
func writeHead(ctx context.Context, dir string, tree change.Tree, parent git.ID) error {
	const message = "Base of this job"
	commit, err := git.Private(dir).CommitTree(ctx, tree, parent, message)
	if err != nil && parent != "" {
		// The source may have been rewritten and collected since the capture.
		commit, err = git.Private(dir).CommitTree(ctx, tree, "", message)
	}
	if err != nil {
		return err
	}
	return errors.Join(
		os.Mkdir(filepath.Join(dir, "refs", "heads"), 0o700),
		os.WriteFile(filepath.Join(dir, "refs", "heads", "main"), []byte(commit+"\n"), 0o600),
	)
}

func (w *Workspace) writeIndex(path string) error {
	m, err := openManifest(w.manifestFile())
	if err != nil {
		return err
	}
	defer m.close()
	synced, err := m.file.Stat()
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = git.WriteIndex(f, m.files, func(add func(git.IndexEntry) error) error {
		return m.walk(top, m.root, func(p change.Path, e entry) error {
			if e.Mode == git.Directory {
				return nil
			}
			return add(git.IndexEntry{
				Entry: git.Entry{Path: p, Object: e.Object},
				Size:  e.size, Mtime: time.Unix(0, e.mtime), Ctime: time.Unix(0, e.ctime),
				AssumeUnchanged: isConcealed(p),
			})
		})
	})
	// Git compares whole seconds, and reads any file that is as new as the
	// index. So the index must be as old as its stamps.
	return errors.Join(err, f.Close(), os.Chtimes(path, time.Time{}, synced.ModTime()))
}

// Borrowed returns the directories that a workspace's .git reads objects from,
// and that a sandbox must therefore show at the same paths: the store's, and
// those of h that still exist.
func (p *Project) Borrowed(h change.History) []string {
	dirs := []string{p.store.Objects()}
	for queue := []string{h.Objects}; len(queue) > 0; queue = queue[1:] {
		dir := queue[0]
		if !exists(dir) || slices.Contains(dirs, dir) || strings.Contains(dir, "\n") {
			continue
		}
		dirs = append(dirs, dir)
		// The source may borrow in its turn.
		alternates, _ := os.ReadFile(filepath.Join(dir, "info", "alternates"))
		for line := range strings.SplitSeq(strings.TrimSpace(string(alternates)), "\n") {
			if !filepath.IsAbs(line) {
				line = filepath.Join(dir, line)
			}
			queue = append(queue, line)
		}
	}
	return dirs
}
