package land

import (
	"context"
	"errors"
	"fmt"
	"time"

	"remit/internal/api"
	"remit/internal/engine"
	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/git"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/store"
	"remit/internal/workspace"
)

// An Owner is whoever has consented to a landing.
type Owner struct {
	Name    string
	Consent store.Consent
	// Accept accepts a ready job at the tree that was tested.
	Accept func(tx *engine.Tx, stored *job.Job, tested job.Accept) error
}

// Write makes a commit of each step, accepts the jobs, and then writes the branch. If it is cut short, the
// branch is either complete or unchanged, and [Settle] finds out which.
func (l *Landing) Write(ctx context.Context, a Attempt, owner Owner) (api.Landing, error) {
	result := api.Landing{
		Onto: string(l.start), Checks: api.ResultsOf(a.Results), Landed: append([]api.Landed{}, a.Earlier...),
	}
	tip, tree := l.start, l.queue.Base
	var commits []api.Landed
	for _, step := range a.Steps {
		j, already := l.jobs[step.ID], step.Tree == tree
		if !already {
			var err error
			if tip, err = l.draft.Commit(ctx, step.Tree, tip, j.Message()); err != nil {
				return result, fault.New(fault.Unavailable, "cannot make the commit of job %s: %w", j.ID, err).
					WithHint("nothing was written; see that git commit works here, with your identity and your signing key")
			}
		}
		tree = step.Tree
		commits = append(commits, api.LandedOf(j, string(tip), already))
	}
	if len(commits) > 0 {
		if err := l.write(ctx, tip, commits, owner); err != nil {
			return result, err
		}
	}
	ctx = context.WithoutCancel(ctx)
	if tip != l.start {
		l.warnOfBranch(ctx, a.Results)
	}
	l.warnOfJobs(ctx, commits)
	if tip != l.start || l.extends {
		result.Branch, result.Commit, result.Tree = &l.Branch, new(string(tip)), &tree
	}
	result.Landed = append(result.Landed, commits...)
	result.Warnings = api.WarningsOf(l.warnings)
	result.Left = []api.Left{}
	for _, left := range a.Left {
		result.Left = append(result.Left, l.explain(ctx, left))
	}
	return result, nil
}

func (l *Landing) write(ctx context.Context, tip git.ID, commits []api.Landed, owner Owner) error {
	for _, c := range commits {
		if _, err := l.host.LockAndObserve(ctx, l.jobs[c.Job]); err != nil {
			return err
		}
	}
	accept := func(tx *engine.Tx, j *job.Job, _ api.Landed) error {
		tested := l.jobs[j.ID].Tree()
		if j.State == job.Accepted && j.Tree() == tested {
			return nil
		}
		if err := owner.Accept(tx, j, job.Accept{Tree: tested}); err != nil {
			return fault.From(err).
				WithHint("it changed while it was being tested, so no branch was written; land again")
		}
		return nil
	}
	if tip == l.start {
		return l.onEach(ctx, commits, accept) // Their changes are there already.
	}
	// The branch may have been checked out while the checks ran.
	if err := l.refuseCheckedOut(ctx, time.Time{}); err != nil {
		return err
	}
	if err := l.draft.Publish(ctx, l.start, tip); err != nil {
		return fault.New(fault.Unavailable, "cannot add the commits to %s: %w", l.Source.Root, err).
			WithHint("no branch was written; remove the cause, and land again")
	}
	err := l.onEach(ctx, commits, func(tx *engine.Tx, j *job.Job, c api.Landed) error {
		if err := accept(tx, j, c); err != nil {
			return err
		}
		begin := job.BeginLanding{Landing: job.Landing{Branch: l.Branch, Commit: c.Commit, Tip: string(tip), At: tx.Now}}
		detail := store.Detail{Owner: owner.Consent, Branch: l.Branch, Commit: c.Commit}
		return tx.Act(ctx, j, begin, store.Event{Kind: store.VerbEvent(job.VerbLand), Actor: owner.Name, Detail: detail})
	})
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err = l.Source.Git().SetBranch(l.Branch, l.old, tip, l.lock); err != nil {
		err = fault.New(fault.Conflict, "cannot write branch %s: %w", l.Branch, err).
			WithHint("the jobs are accepted; remove the cause or choose another --branch, and land again")
	}
	end := job.EndLanding{Written: err == nil}
	endErr := l.onEach(ctx, commits, func(tx *engine.Tx, j *job.Job, _ api.Landed) error { return tx.Apply(ctx, j, end) })
	return errors.Join(err, endErr)
}

// onEach calls do with the job of each commit as it is stored, in one transaction.
func (l *Landing) onEach(
	ctx context.Context, commits []api.Landed, do func(*engine.Tx, *job.Job, api.Landed) error,
) error {
	return l.host.Transact(ctx, l.jobs[commits[0].Job], func(tx *engine.Tx) error {
		for _, c := range commits {
			j, err := tx.Job(ctx, c.Job)
			if err == nil {
				err = do(tx, j, c)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Settle records the outcome of each landing of jobs that was cut short. A landing that is still under way is
// left alone. It reports whether any job had an unfinished landing, and so should be read again.
func Settle(ctx context.Context, h *host.Host, jobs ...*job.Job) bool {
	unsettled := lists.Filter(jobs, func(j *job.Job) bool { return j.Landing != nil })
	for _, j := range unsettled {
		if unlock, err := filelock.Try(h.Data.LandLock(j.Repo)); err == nil {
			_, _ = settle(ctx, h, j) // The repository may be gone, and the job can be read all the same.
			unlock()
		}
	}
	return len(unsettled) > 0
}

// settle is [Settle] for a caller who holds the lock. It returns j as it then is.
func settle(ctx context.Context, h *host.Host, j *job.Job) (*job.Job, error) {
	if j.Landing == nil {
		return j, nil
	}
	repo := workspace.Source{Root: j.Repo}.Git()
	tip, err := repo.Tip(ctx, j.Landing.Branch)
	var end job.EndLanding
	if tip != "" {
		end.Written, err = repo.Contains(ctx, tip, git.ID(j.Landing.Tip))
	}
	if err != nil && !fault.Is(err, fault.Conflict) {
		return j, fmt.Errorf("look for the branch of job %s: %w", j.ID, err)
	}
	return h.Apply(ctx, j, end)
}
