package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/realpath"
)

// A Source is the user's repository. Its paths are absolute and free of
// symbolic links.
type Source struct {
	// Root is the top of the work tree.
	Root string `json:"root"`
	// CommonDir is the git directory. For a linked work tree it lies outside Root.
	CommonDir string `json:"common_dir"`
}

// FindSource returns the repository whose work tree holds dir.
// If there is none that git will use, the error is [fault.InvalidArgument].
func FindSource(ctx context.Context, dir string) (Source, error) {
	if info, err := os.Stat(filepath.Clean(dir)); err != nil || !info.IsDir() {
		return Source{}, fault.New(fault.InvalidArgument, "%s is not a directory", dir).
			WithHint("name a directory in a git repository")
	}
	root, common, err := git.User(dir).Locate(ctx)
	if err != nil {
		if _, err := git.Version(ctx); err != nil {
			return Source{}, err
		}
		return Source{}, explainNoSource(dir, err)
	}
	root, errRoot := filepath.EvalSymlinks(root)
	common, errCommon := filepath.EvalSymlinks(common)
	if err := errors.Join(errRoot, errCommon); err != nil {
		return Source{}, fmt.Errorf("find repository: %w", err)
	}
	return Source{Root: root, CommonDir: common}, nil
}

func explainNoSource(dir string, err error) error {
	failure, ok := errors.AsType[*git.Error](err)
	if !ok {
		return err
	}
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	switch said := failure.Stderr; {
	case strings.Contains(said, "dubious ownership"):
		_, command, _ := strings.Cut(said, "git config")
		return fault.New(fault.InvalidArgument,
			"git reports dubious ownership: the repository at %s belongs to another user", dir).
			WithHint("if you trust it, run git config%s", command)
	case strings.Contains(said, "must be run in a work tree"), strings.Contains(said, "bare repository"):
		return fault.New(fault.InvalidArgument, "%s is in a bare repository or a git directory, not in a work tree", dir).
			WithHint("run Remit in a work tree; git clone or git worktree add makes one")
	case strings.Contains(said, "not a git repository"):
		return fault.New(fault.InvalidArgument, "%s is not in a git repository", dir).
			WithHint("run Remit in a repository, or make one with git init")
	}
	return fault.New(fault.InvalidArgument, "git cannot use the repository at %s: %s", dir, failure.Stderr).
		WithHint("repair it until git status works there")
}

// Git returns the repository under its user's own configuration.
func (s Source) Git() git.Repo { return git.User(s.Root) }

// Resolve returns the commit that rev names, or [fault.NotFound].
func (s Source) Resolve(ctx context.Context, rev string) (commit string, err error) {
	id, err := s.Git().Commit(ctx, rev)
	if errors.Is(err, git.ErrMissing) {
		return "", fault.New(fault.NotFound, "%q names no commit in %s", rev, s.Root).
			WithHint("name a branch, a tag or a commit that git log shows")
	}
	return string(id), err
}

// KeepsOut returns a [fault.InvalidConfig] error if a capture of s would take
// in dir, a directory of Remit's own that need not exist yet.
func (s Source) KeepsOut(ctx context.Context, dir string) error {
	rel, err := filepath.Rel(s.Root, realpath.Resolve(dir))
	if err != nil || !filepath.IsLocal(rel) || change.Path(rel).Within(gitDir) {
		return err
	}
	if ignored, err := s.Git().IgnoresDir(ctx, rel); ignored || err != nil {
		return err
	}
	return fault.New(fault.InvalidConfig, "Remit's own directory %s lies inside the repository", dir).
		WithHint("have git ignore /%s, or set REMIT_HOME to a directory outside", rel)
}

// excludes returns the ignore rules that no .gitignore holds, the weakest first.
func (s Source) excludes(settings git.Settings) string {
	var rules strings.Builder
	for _, name := range []string{settings.ExcludesFile, filepath.Join(s.CommonDir, "info", "exclude")} {
		// Git also skips a file that it cannot read.
		if text, err := os.ReadFile(name); err == nil && len(text) > 0 {
			rules.WriteString(strings.TrimSuffix(string(text), "\n") + "\n")
		}
	}
	return rules.String()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
