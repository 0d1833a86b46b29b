package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"remit/internal/change"
	"remit/internal/debuglog"
	"remit/internal/fault"
	"remit/internal/lists"
)

const heads = "refs/heads/"

// Tip returns the commit of a branch, or "" if there is no such branch. It fails if the name is
// invalid, or clashes with another branch's, as "a" does with "a/b".
func (r Repo) Tip(ctx context.Context, b change.Branch) (ID, error) {
	name := string(b)
	err := r.run(ctx, nil, nil, "check-ref-format", heads+name)
	ambiguous := name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") || strings.HasPrefix(name, "refs/")
	if answeredNo(err) || ambiguous {
		return "", fault.New(fault.InvalidArgument, "%q cannot be the name of a branch", b).
			WithHint("choose another with --branch")
	}
	out, listErr := r.output(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", heads)
	for line := range strings.Lines(out) {
		id, other, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if other == name {
			return ID(id), nil
		}
		if change.Path(other).Within(change.Path(b)) || change.Path(b).Within(change.Path(other)) {
			return "", fault.New(fault.Conflict, "git cannot have a branch %s beside the branch %s", b, other).
				WithHint("choose another name with --branch")
		}
	}
	return "", cmp.Or(err, listErr)
}

// CheckedOut reports whether any work tree is on a branch. Unless since is zero, a work tree also
// counts if it has been on the branch since then.
func (r Repo) CheckedOut(ctx context.Context, b change.Branch, since time.Time) (bool, error) {
	out, err := r.output(ctx, nil, "worktree", "list", "--porcelain", "-z")
	on := slices.Contains(records(out), "branch "+heads+string(b))
	if on || err != nil || since.IsZero() {
		return on, err
	}
	for _, record := range records(out) {
		dir, isWorkTree := strings.CutPrefix(record, "worktree ")
		if !isWorkTree {
			continue
		}
		// A work tree may be gone, or keep no reflog.
		log, _ := User(dir).output(ctx, nil,
			"log", "--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%gd %gs")
		for line := range strings.Lines(log) {
			var at int64
			var from, to string
			_, err := fmt.Sscanf(line, "HEAD@{%d} checkout: moving from %s to %s", &at, &from, &to)
			if err == nil && at >= since.Unix() && slices.Contains([]string{from, to}, string(b)) {
				return true, nil
			}
		}
	}
	return false, ctx.Err()
}

// SetBranch moves a branch to tip if it is still at old, which is empty for a new branch. Once git has
// started, it runs to its end even if Remit is killed, and holds lock until then.
func (r Repo) SetBranch(b change.Branch, old, tip ID, lock *os.File) error {
	c := r.command(context.Background(),
		"update-ref", "--no-deref", "-m", "remit land", heads+string(b), string(tip), string(old))
	// A signal to Remit's own process group would leave the ref's lock behind.
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c.ExtraFiles = []*os.File{lock}
	return c.explain(debuglog.Run(c.Cmd))
}

// Contains reports whether commit is tip or one of its ancestors. It is false if r lacks the commit.
func (r Repo) Contains(ctx context.Context, tip, commit ID) (bool, error) {
	if present, err := r.Present(ctx, commit); len(present) == 0 {
		return false, err
	}
	err := r.run(ctx, nil, nil, "merge-base", "--is-ancestor", string(commit), string(tip))
	if answeredNo(err) {
		return false, nil
	}
	return err == nil, err
}

// CommitHooks names the hooks that git commit would run. The directory of r must be the work tree.
func (r Repo) CommitHooks(ctx context.Context) ([]string, error) {
	r.flags = nil // The usual flags hide the hooks' directory. This command runs no hook.
	dir, err := r.line(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
	hooks := []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}
	return lists.Filter(hooks, func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
	}), err
}

// BranchOf returns the branch that rev names, without any remote's prefix, or "" if rev is not a branch.
func (r Repo) BranchOf(ctx context.Context, rev string) change.Branch {
	ref, _ := r.line(ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", rev)
	if remote, ok := strings.CutPrefix(ref, "refs/remotes/"); ok {
		_, name, _ := strings.Cut(remote, "/")
		return change.Branch(name)
	}
	if name, ok := strings.CutPrefix(ref, heads); ok {
		return change.Branch(name)
	}
	return ""
}

// PushRemote returns the remote to which a new branch is most likely pushed.
func (r Repo) PushRemote(ctx context.Context) string {
	preferred, _ := r.line(ctx, "config", "remote.pushDefault") // It need not be set.
	out, _ := r.output(ctx, nil, "remote")
	if remotes := strings.Fields(out); preferred == "" && len(remotes) == 1 {
		return remotes[0]
	}
	return cmp.Or(preferred, "origin")
}
