// Package land puts jobs' changes on a branch of the owner's repository, as commits whose
// tip has passed all their checks. It writes objects and that one branch, and nothing else.
package land

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/git"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/lists"
	"remit/internal/queue"
	"remit/internal/runner"
	"remit/internal/store"
	"remit/internal/workspace"
)

// A Request says where to land, and with what.
type Request struct {
	Source workspace.Source
	// Onto is a revision, and by default HEAD.
	Onto   string
	Branch change.Branch
	// Lead is the job whose setup, services and profile the checks get.
	Lead    *job.Job
	Sandbox contract.Confinement
	// Progress is told what is being done, and Sink what the checks do.
	Progress func(string)
	Sink     runner.Sink
}

// A Landing is one run of remit land. The caller must close it.
type Landing struct {
	Request
	host *host.Host
	// start is the commit to stack on, and old is where the branch stands, if it exists.
	start, old git.ID
	// extends is true if the branch has commits of its own, and start is its tip.
	extends  bool
	warnings []evidence.Warning

	// place holds the draft and the checks' workspace. It is locked like a shell, so that a later command
	// clears it away if this process dies.
	place           layout.Shell
	lock, placeLock *os.File
	release         func()

	draft *workspace.Draft
	// base is what a checkout of start holds.
	base  change.Base
	queue queue.Queue
	// jobs holds the jobs as the latest [Landing.Try] read them.
	jobs map[job.ID]*job.Job
}

// Open waits for any other landing in the repository, and finds out where this one begins.
func Open(ctx context.Context, h *host.Host, req Request) (_ *Landing, err error) {
	l := &Landing{Request: req, host: h, release: func() {}}
	l.lock, err = filelock.Hold(ctx, h.Data.LandLock(req.Source.Root), func() error {
		req.Progress("waiting for another remit land")
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := l.open(ctx); err != nil {
		return nil, errors.Join(err, l.Close(ctx))
	}
	return l, nil
}

func (l *Landing) open(ctx context.Context) error {
	if err := l.findStart(ctx); err != nil {
		return err
	}
	release, err := l.host.Use(ctx, l.Source.Root)
	if err != nil {
		return err
	}
	l.release = release
	l.place = layout.Shell{Job: l.Lead.ID, Workspace: job.ID(host.NewID())}
	l.placeLock, err = l.host.HoldShell(ctx, l.Lead.ID, func(*job.Job) (layout.Shell, error) { return l.place, nil })
	if err != nil {
		return err
	}
	l.draft, err = l.host.Project(l.Source.Root).Draft(ctx, l.Source, l.host.Data.Private(l.place.Workspace))
	if err != nil {
		return err
	}
	l.queue.Bench = bench{l}
	if l.queue.Base, err = l.Source.Git().TreeOf(ctx, l.start); err != nil {
		return err
	}
	l.base, err = l.draft.Checkout(ctx, l.queue.Base, l.start)
	return err
}

// Close removes the landing's scratch files and releases its locks, even if ctx has ended.
func (l *Landing) Close(ctx context.Context) (err error) {
	defer l.lock.Close()
	defer l.release()
	if l.placeLock != nil {
		err = errors.Join(l.placeLock.Close(), l.host.ClearShell(context.WithoutCancel(ctx), l.place))
	}
	return err
}

// AlreadyOnBranch names the jobs that were on the branch when the landing began.
func (l *Landing) AlreadyOnBranch() []job.ID {
	return lists.Map(l.queue.Given, func(e queue.Entry) job.ID { return e.ID })
}

// Target returns where the landing begins, for a job that is to be mended there.
func (l *Landing) Target() job.Target { return job.Target{Base: l.base, At: time.Now()} }

// findStart finds the commit to stack on: the revision that was asked for, or the tip of the branch if an earlier
// landing left commits there that have not been merged.
func (l *Landing) findStart(ctx context.Context) error {
	repo, name := l.Source.Git(), l.Onto
	if name == "" {
		name = "HEAD"
	}
	commit, err := l.Source.Resolve(ctx, name)
	if err != nil {
		return err
	}
	l.start, l.queue.BaseName = git.ID(commit), name
	if l.old, err = repo.Tip(ctx, l.Branch); err != nil {
		return err
	}
	if l.old == "" {
		return l.refuseCheckedOut(ctx, time.Time{}) // A branch can be checked out before it has a commit.
	}
	onBranch, err := l.claim(ctx)
	if err != nil {
		return err
	}
	// To name the branch's tip in --onto is to ask for more commits on it.
	if merged, err := repo.Contains(ctx, l.start, l.old); err != nil || merged && (l.Onto == "" || l.start != l.old) {
		return err
	}
	switch current, err := repo.Contains(ctx, l.old, l.start); {
	case err != nil:
		return err
	case !current && l.Onto != "":
		return l.branchConflict("does not hold " + name)
	case !current:
		const behind = "branch %s does not hold the latest commits of HEAD, and was tested without them; " +
			"another --branch starts from HEAD"
		l.Warn(WarnBranchBehind, behind, l.Branch)
	}
	l.start, l.extends = l.old, true
	l.queue.BaseName, l.queue.Given = string(l.Branch), onBranch
	return nil
}

// claim returns an error unless the branch is as an earlier landing left it. It also returns the jobs on the
// branch, whose checks must go on passing there.
func (l *Landing) claim(ctx context.Context) (onBranch []queue.Entry, err error) {
	accepted, err := l.host.Store.Jobs(ctx, store.JobFilter{Repo: l.Source.Root, States: []job.State{job.Accepted}})
	if err != nil {
		return nil, err
	}
	var made time.Time
	for _, j := range slices.Backward(accepted) {
		if j, err = settle(ctx, l.host, j); err != nil {
			return nil, err
		}
		for _, landing := range j.Landings {
			if landing.Branch != l.Branch {
				continue
			}
			if git.ID(landing.Tip) == l.old {
				made = landing.At
			}
			if there, err := l.Source.Git().Contains(ctx, l.old, git.ID(landing.Commit)); err != nil {
				return nil, err
			} else if there {
				onBranch = append(onBranch, j.Entry(nil))
			}
		}
	}
	if err := l.refuseCheckedOut(ctx, made); err != nil || !made.IsZero() {
		return onBranch, err
	}
	return nil, l.branchConflict("exists, and is not as remit land has left it")
}

func (l *Landing) refuseCheckedOut(ctx context.Context, since time.Time) error {
	out, err := l.Source.Git().CheckedOut(ctx, l.Branch, since)
	if out {
		return l.branchConflict("has been checked out")
	}
	return err
}

func (l *Landing) branchConflict(why string) error {
	return fault.New(fault.Conflict, "branch %s %s", l.Branch, why).
		WithHint("choose another name with --branch; with --onto %s that begins where this one is",
			contract.Quote(string(l.Branch)))
}

// A bench is the [queue.Bench] of a landing. It stacks changes in the draft, and tests what a checkout of the
// result would hold.
type bench struct{ *Landing }

func (b bench) Stack(ctx context.Context, tree change.Tree, id job.ID) (change.Tree, []change.Path, error) {
	return b.stack(ctx, tree, b.jobs[id])
}

func (l *Landing) stack(ctx context.Context, tree change.Tree, j *job.Job) (change.Tree, []change.Path, error) {
	with, conflicts, err := l.draft.Stack(ctx, tree, j.Base, j.Tree())
	if err != nil {
		return "", nil, fmt.Errorf("stack job %s: %w", j.ID, err)
	}
	if len(conflicts) > 0 {
		return "", conflicts, nil
	}
	// If a directory was renamed, a new file moves with it, and may end up outside the job's scope.
	deltas, err := l.draft.Store.Deltas(ctx, tree, with, git.FilesOnly)
	for _, d := range deltas {
		if !d.Old.Exists() && !j.Scope().Permits(d.Path) && !slices.Contains(change.Paths(j.Work().Changes), d.Path) {
			with, conflicts = "", append(conflicts, d.Path)
		}
	}
	return with, conflicts, err
}

func (b bench) Check(
	ctx context.Context, title string, tree change.Tree, checks []contract.Check,
) ([]evidence.CheckResult, error) {
	if err := b.Sandbox.MayRun(checks); err != nil {
		return nil, err
	}
	b.Progress(title)
	checkout, err := b.draft.Checkout(ctx, tree, b.start)
	if err != nil {
		return nil, err
	}
	req := runner.CheckRequest{Tree: checkout.Tree, Checks: checks, Site: runner.Site{
		Job: b.place.Workspace, Repo: b.Source.Root, Base: b.base, Policy: b.Lead.Contract.Policy, Sandbox: b.Sandbox,
	}}
	results, err := b.host.Runner.CheckHolding(ctx, b.placeLock, req, b.Sink)
	results, err = runner.SetupFailureAsResults(ctx, req, results, err)
	for i := range results {
		results[i].Tree = tree
	}
	return results, err
}
