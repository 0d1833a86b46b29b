package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"remit/internal/change"
	"remit/internal/git"
)

const gitDir = ".git"

// workerConfig begins the configuration of a workspace's .git. checkStat is minimal because the index
// records no owners or inodes, which a sandbox may change anyway. The empty pushInsteadOf is a prefix
// of every URL, so every push goes to a scheme that does not exist.
const workerConfig = `[core]
	repositoryFormatVersion = 0
	bare = false
	autocrlf = false
	checkStat = minimal
	quotePath = false
[gc]
	auto = 0
[maintenance]
	auto = false
[status]
	showStash = true
[url "a-job-never-pushes://"]
	pushInsteadOf = ""
`

// builderConfig makes git commit fail, and quote this invalid setting as its reason. A hook could do
// the same, but the hooks belong to the project.
const builderConfig = `[commit]
	cleanup = "(a builder makes no commits: leave your changes in the files)"
`

// ownBranch is the branch of HEAD in a workspace that lacks the user's refs. If it had the name of one
// of the user's branches, a comparison with that branch would silently find no difference.
const ownBranch = "refs/heads/remit-base"

// A GitUser says for whom a workspace's .git is made.
type GitUser int

const (
	// ForCommands puts HEAD at the user's own commit.
	ForCommands GitUser = iota
	// ForBuilder puts HEAD at a commit of the base, so that the difference from
	// it is the job's change, and refuses commits.
	ForBuilder
	// ForReader is for a worker that runs no command, and so needs no index.
	ForReader
)

// TrustedGit returns the copy of .git that [Workspace.GuardGit] keeps, which no worker can write.
func (w *Workspace) TrustedGit() string { return filepath.Join(w.StateDir(), "trusted.git") }

// HistoryLink returns the link through which w's .git borrows the user's objects. It cannot use their
// real path, because inside a sandbox that path may lead to the workspace.
func (w *Workspace) HistoryLink() string { return filepath.Join(w.StateDir(), "history.git") }

// ResetGit gives w a fresh .git directory that behaves like the user's: it has their
// history for as long as that exists, and their refs and identity as base recorded
// them. The index is the tree of the last [Workspace.Sync]. There are no hooks.
// Remit itself never reads this directory.
func (w *Workspace) ResetGit(ctx context.Context, base change.Base, user GitUser) error {
	if err := w.makeTrustedGit(ctx, base, user); err != nil {
		return err
	}
	return w.installGit(false)
}

// GuardGit is [Workspace.ResetGit], and keeps a copy until [Workspace.RestoreGit].
func (w *Workspace) GuardGit(ctx context.Context, base change.Base, user GitUser) error {
	if err := w.makeTrustedGit(ctx, base, user); err != nil {
		return err
	}
	return w.installGit(true)
}

func (w *Workspace) makeTrustedGit(ctx context.Context, base change.Base, user GitUser) (err error) {
	defer w.explain("make git for", &err)
	draft := w.TrustedGit() + ".new"
	err = errors.Join(os.RemoveAll(draft), os.RemoveAll(w.TrustedGit()), os.RemoveAll(w.HistoryLink()))
	if err != nil {
		return err
	}
	h := base.History
	alternates := w.project.store.Objects() + "\n"
	if exists(h.Objects) {
		alternates += w.HistoryLink() + "\n"
		err = os.Symlink(h.Objects, w.HistoryLink())
	}
	files := map[string]string{"objects/info/alternates": alternates, "info/exclude": base.Excludes}
	if shallow, err := os.ReadFile(h.Shallow); err == nil {
		files["shallow"] = string(shallow)
	}
	if err := errors.Join(err, git.Init(draft, files), os.Mkdir(filepath.Join(draft, "hooks"), 0o700)); err != nil {
		return err
	}
	var both errgroup.Group
	both.Go(func() error {
		return w.project.Mending(ctx, nil, func() error { return w.project.writeRefs(ctx, draft, base, user) })
	})
	if user != ForReader {
		both.Go(func() error { return w.writeIndex(filepath.Join(draft, "index")) })
	}
	if err := both.Wait(); err != nil {
		return err
	}
	return os.Rename(draft, w.TrustedGit())
}

// writeRefs gives the repository at dir its refs, its HEAD and its configuration.
func (p *Project) writeRefs(ctx context.Context, dir string, base change.Base, user GitUser) error {
	repo := git.Private(dir)
	head := git.ID(base.History.Commit)
	meta, err := p.metadata(base.History)
	if err != nil {
		return err
	}
	var tree change.Tree
	if head != "" {
		tree, err = repo.TreeOf(ctx, head)
	}
	switch {
	case head == "", errors.Is(err, git.ErrMissing):
		// The source's history may have been rewritten and pruned since the capture.
		head = ""
		meta = git.Metadata{Branch: ownBranch, Config: meta.Config}
	case err != nil:
		return err
	case meta.Tip != head:
		meta.Branch = ""
	}
	if head == "" || user == ForBuilder && tree != base.Tree {
		if head, err = repo.CommitTree(ctx, base.Tree, head, "Base of this job"); err != nil {
			return err
		}
	}
	files := map[string]string{
		"HEAD": string(head), "packed-refs": string(meta.Packed), "config": workerConfig + meta.Config,
	}
	if user == ForBuilder {
		files["config"] += builderConfig
	}
	for name, target := range meta.Symbolic {
		files[name] = "ref: " + target
	}
	if meta.Branch != "" {
		files["HEAD"] = "ref: " + meta.Branch
		files[meta.Branch] = string(head)
	}
	return writeTexts(dir, files)
}

// writeTexts writes each text that is not empty to its path in dir, with a final newline.
func writeTexts(dir string, texts map[string]string) (err error) {
	for name, text := range texts {
		if text == "" {
			continue
		}
		name = filepath.Join(dir, name)
		text = strings.TrimSuffix(text, "\n") + "\n"
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600))
	}
	return err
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
	// Git compares whole seconds, and rereads any file that is as new as the index. That is safe only
	// if the index is dated when its stamps were taken.
	return errors.Join(err, f.Close(), os.Chtimes(path, time.Time{}, synced.ModTime()))
}

// stash lists the paths in .git that hold what git stash has saved. None of them can make git run a program.
var stash = []string{"objects", "refs/stash", "logs/refs/stash"}

// RestoreGit puts back the .git that [Workspace.GuardGit] made, so that nothing a worker put there
// runs when the user runs git in the workspace. Only a stash is kept. A second call does nothing.
func (w *Workspace) RestoreGit() error { return w.installGit(false) }

// installGit replaces the workspace's .git with the trusted one, if there is one.
func (w *Workspace) installGit(keepCopy bool) (err error) {
	if !exists(w.TrustedGit()) {
		return nil
	}
	defer w.explain("restore git in", &err)
	d, err := w.open()
	if err != nil {
		return err
	}
	defer d.Close()
	var keep []string
	if _, err := d.Lstat(".git/refs/stash"); err == nil {
		keep = stash
	}
	if err := d.removeExcept(gitDir, keep); err != nil {
		return err
	}
	if keep == nil && !keepCopy {
		return os.Rename(w.TrustedGit(), d.abs(gitDir))
	}
	trusted := os.DirFS(w.TrustedGit())
	err = fs.WalkDir(trusted, ".", func(name string, e fs.DirEntry, err error) error {
		to := path.Join(gitDir, name)
		if err != nil || e.IsDir() {
			return errors.Join(err, d.mkdir(change.Path(to)))
		}
		return d.copyFile(trusted, name, to)
	})
	if err != nil || keepCopy {
		return err
	}
	return os.RemoveAll(w.TrustedGit())
}

// removeExcept removes name, except for the regular files and directories in keep, whose paths are
// relative to .git.
func (d *disk) removeExcept(name change.Path, keep []string) error {
	st, err := d.stamp(name)
	leadsTo := func(k string) bool { return join(gitDir, k).Within(name) }
	switch {
	case err != nil:
		return err
	case !slices.ContainsFunc(keep, leadsTo) || !st.isDir() && !st.kind().IsFile():
		return removeAll(d.Root, string(name))
	case slices.Contains(keep, strings.TrimPrefix(string(name), gitDir+"/")):
		return nil
	}
	if err := d.mkdir(name); err != nil {
		return err
	}
	children, err := d.children(name)
	for _, child := range children {
		err = errors.Join(err, d.removeExcept(child, keep))
	}
	return err
}

// Borrowed returns the directories from which a workspace's .git reads objects, and which a sandbox
// must therefore show: the store's objects, and every alternate of h.Objects. h.Objects itself is left
// out, because it is reached through [Workspace.HistoryLink].
func (p *Project) Borrowed(h change.History) []string {
	dirs := []string{h.Objects, p.store.Objects()}
	for i := 0; i < len(dirs) && h.Objects != ""; i++ {
		alternates, _ := os.ReadFile(filepath.Join(dirs[i], "info", "alternates"))
		for line := range strings.SplitSeq(strings.TrimSpace(string(alternates)), "\n") {
			if !filepath.IsAbs(line) {
				line = filepath.Join(dirs[i], line)
			}
			if exists(line) && !slices.Contains(dirs, line) {
				dirs = append(dirs, line)
			}
		}
	}
	return dirs[1:]
}
