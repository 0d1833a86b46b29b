package workspace

import (
	"cmp"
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

// The index has no owners or inodes, which a sandbox may change in any case.
// Every URL begins with nothing, and so no push has anywhere to go.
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

// builderConfig makes git commit fail with these words, as no hook could do
// while leaving hooks to the project.
const builderConfig = `[commit]
	cleanup = "(a builder makes no commits: leave your changes in the files)"
`

// ownBranch is where HEAD is without the user's refs. Under a name of theirs, a
// comparison with that branch would find nothing.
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

// HistoryLink returns the link through which w's .git borrows the user's objects.
// Their own path will not do, since in a sandbox it may lead to the workspace.
func (w *Workspace) HistoryLink() string { return filepath.Join(w.StateDir(), "history.git") }

// ResetGit gives w a fresh .git directory that behaves like the user's: it has their
// history for as long as that exists, and their refs and identity as base recorded
// them. The index is the tree of the last [Workspace.Sync]. There are no hooks.
// Remit itself never reads this directory.
func (w *Workspace) ResetGit(ctx context.Context, base change.Base, user GitUser) error {
	return cmp.Or(w.makeTrustedGit(ctx, base, user), w.RestoreGit())
}

// GuardGit is [Workspace.ResetGit], and keeps a copy until [Workspace.RestoreGit].
func (w *Workspace) GuardGit(ctx context.Context, base change.Base, user GitUser) error {
	return cmp.Or(w.makeTrustedGit(ctx, base, user), w.installGit(true))
}

func (w *Workspace) makeTrustedGit(ctx context.Context, base change.Base, user GitUser) (err error) {
	defer w.explain("make git for", &err)
	draft := w.TrustedGit() + ".new"
	if err := errors.Join(os.RemoveAll(draft), os.RemoveAll(w.TrustedGit()), os.RemoveAll(w.HistoryLink())); err != nil {
		return err
	}
	h, alternates := base.History, w.project.store.Objects()+"\n"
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
	repo, head := git.Private(dir), git.ID(base.History.Commit)
	like, err := p.likeness(base.History)
	if err != nil {
		return err
	}
	var tree change.Tree
	if head != "" {
		tree, err = repo.TreeOf(ctx, head)
	}
	switch {
	case head == "", errors.Is(err, git.ErrMissing):
		// The source may have been rewritten and collected since the capture.
		head, err, like = "", nil, git.Likeness{Branch: ownBranch, Config: like.Config}
	case err != nil:
		return err
	case like.Tip != head:
		like.Branch = ""
	}
	if head == "" || user == ForBuilder && tree != base.Tree {
		if head, err = repo.CommitTree(ctx, base.Tree, head, "Base of this job"); err != nil {
			return err
		}
	}
	files := map[string]string{
		"HEAD": string(head), "packed-refs": string(like.Packed), "config": workerConfig + like.Config,
	}
	if user == ForBuilder {
		files["config"] += builderConfig
	}
	for name, target := range like.Symbolic {
		files[name] = "ref: " + target
	}
	if like.Branch != "" {
		files["HEAD"], files[like.Branch] = "ref: "+like.Branch, string(head)
	}
	for name, text := range files {
		if name = filepath.Join(dir, name); text != "" {
			text = strings.TrimSuffix(text, "\n") + "\n"
			err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600))
		}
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
	// Git compares whole seconds, and reads any file that is as new as the
	// index. So the index must be as old as its stamps.
	return errors.Join(err, f.Close(), os.Chtimes(path, time.Time{}, synced.ModTime()))
}

// stash holds the work that git stash has put away. None of it can name a program.
var stash = []string{"objects", "refs/stash", "logs/refs/stash"}

// RestoreGit makes w's .git as [Workspace.GuardGit] made it, so that nothing that a
// worker put there runs when the user looks in. Only a stash stays. A second call does nothing.
func (w *Workspace) RestoreGit() error { return w.installGit(false) }

// installGit makes the trusted .git, if there is one, the workspace's own.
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

// removeExcept removes name, apart from the plain files and directories below it that keep names.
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

// Borrowed returns the directories that a workspace's .git reads objects from, and
// that a sandbox must therefore show: the store's, and those that h's borrow from
// in their turn. Those of h itself are behind [Workspace.HistoryLink].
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
