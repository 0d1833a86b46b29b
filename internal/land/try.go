package land

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/queue"
)

// An Attempt is a stack that has passed, and has not been written.
type Attempt struct {
	queue.Outcome
	// Earlier lists the jobs that had landed already, in the history that this landing starts from.
	Earlier []api.Landed
}

// Try stacks and tests the jobs as they are now. A job that has been superseded is replaced by its successor.
func (l *Landing) Try(ctx context.Context, ids []job.ID) (Attempt, error) {
	jobs, err := l.read(ctx, ids)
	if err != nil {
		return Attempt{}, err
	}
	var (
		a       Attempt
		entries []queue.Entry
		unfit   []queue.Left
	)
	for _, j := range jobs {
		commit, err := l.landedAt(ctx, j)
		switch {
		case err != nil:
			return a, err
		case commit != "":
			a.Earlier = append(a.Earlier, api.LandedOf(j, string(commit), true))
			continue
		case j.Repo != l.Source.Root && j.Landings != nil:
			continue
		}
		left := queue.Left{ID: j.ID, Reason: queue.NotReady}
		if left.Detail, left.Mendable, err = l.whyNotReady(ctx, j); err != nil {
			return a, err
		}
		if left.Detail != "" {
			unfit = append(unfit, left)
			continue
		}
		after, err := l.awaited(ctx, j)
		if err != nil {
			return a, err
		}
		entries = append(entries, j.Entry(after))
	}
	if a.Outcome, err = l.queue.Run(ctx, entries); err != nil {
		return a, err
	}
	order := job.IDs(jobs)
	a.Left = slices.SortedFunc(slices.Values(append(a.Left, unfit...)), func(x, y queue.Left) int {
		return slices.Index(order, x.ID) - slices.Index(order, y.ID)
	})
	return a, nil
}

// read returns the jobs without duplicates, each replaced by its last successor, and remembers them in l.jobs.
func (l *Landing) read(ctx context.Context, ids []job.ID) (jobs []*job.Job, err error) {
	l.jobs = map[job.ID]*job.Job{}
	for _, id := range ids {
		j, err := l.host.Store.LatestOf(ctx, id)
		if err == nil && j.Repo == l.Source.Root {
			j, err = settle(ctx, l.host, j)
		}
		if err != nil {
			return nil, err
		}
		if l.jobs[j.ID] == nil {
			l.jobs[j.ID] = j
			jobs = append(jobs, j)
		}
	}
	return jobs, nil
}

// Job returns a job as the latest [Landing.Try] read it.
func (l *Landing) Job(id job.ID) *job.Job { return l.jobs[id] }

// landedAt returns the commit by which j has landed already, if that is in the history of l.start.
func (l *Landing) landedAt(ctx context.Context, j *job.Job) (git.ID, error) {
	if j.Landings == nil || j.Repo != l.Source.Root {
		return "", nil
	}
	commit, err := host.LandedAt(ctx, j, l.start)
	if err != nil || commit != "" && l.extends {
		return commit, err
	}
	tree, conflicts, err := l.stack(ctx, l.queue.Base, j)
	switch {
	case len(conflicts) > 0:
		return host.MergedAt(ctx, j, l.start, conflicts)
	case err == nil && commit != "" && tree != l.queue.Base:
		const undone = "%s landed as commit %.10s, and %s has undone that since, in whole or in part; " +
			"remit rebase %s takes it on again"
		l.Warn(WarnUndone, undone, j.Name(), commit, l.queue.BaseName, j.ID)
	}
	return commit, err
}

// whyNotReady says why j cannot be stacked, or returns "" if it can. behind is true if the cause is that a
// parent has changed.
func (l *Landing) whyNotReady(ctx context.Context, j *job.Job) (why string, behind bool, err error) {
	switch {
	case j.Lane != contract.Coding:
		return fmt.Sprintf("it is in lane %s, and has no change", j.Lane), false, nil
	case j.Repo != l.Source.Root:
		return "it is of another repository; run this again in " + j.Repo, false, nil
	case j.State == job.Accepted:
		return "", false, nil
	case j.State == job.Ready:
		if j, err = l.host.LockAndObserve(ctx, j); err != nil {
			return fault.From(err).Message, false, ctx.Err()
		}
	}
	if j.State != job.Ready {
		return strings.TrimSuffix("it is "+j.Standing()+": "+j.Explanation(), ": "), false, nil
	}
	m, err := l.host.Store.Mission(ctx, j.Contract.Mission)
	if err != nil {
		return "", false, err
	}
	if lapse := m.InForce(time.Now()); lapse != nil {
		return fault.From(lapse).Message + "; " + fault.From(lapse).Hint, false, nil
	}
	around, err := l.host.Store.Surroundings(ctx, j)
	if err != nil {
		return "", false, err
	}
	for _, r := range j.Unmet(around[0]) {
		if r.Gate != evidence.ParentUnaccepted { // The landing accepts the parents too.
			return r.Why, r.Gate == evidence.ParentChanged, nil
		}
	}
	return "", false, nil
}

// awaited returns those of j's parents that must be in the stack before j.
func (l *Landing) awaited(ctx context.Context, j *job.Job) (ids []job.ID, err error) {
	parents, err := l.host.Store.Parents(ctx, j)
	if err != nil {
		return nil, err
	}
	for _, parent := range parents {
		settled := j.State == job.Accepted || parent.State == job.Accepted || parent.State == job.Done
		if settled && j.BuildsOn(parent) {
			if settled, err = l.holds(ctx, parent); err != nil {
				return nil, err
			}
		}
		if !settled {
			ids = append(ids, parent.ID)
		}
	}
	return ids, nil
}

// holds reports whether the commit that the landing starts from has a parent's change.
func (l *Landing) holds(ctx context.Context, parent *job.Job) (bool, error) {
	if commit, err := l.landedAt(ctx, parent); commit != "" || err != nil || l.jobs[parent.ID] != nil {
		return commit != "", err
	}
	tree, conflicts, err := l.stack(ctx, l.queue.Base, parent)
	if err != nil || tree == l.queue.Base {
		return err == nil, err
	}
	return host.Absorbed(ctx, parent, l.start, conflicts)
}

// Mending returns where a job that was left out must move for its builder to mend it, and whether mending can
// help.
func (l *Landing) Mending(a Attempt, left queue.Left) (job.Destination, bool) {
	j, stack := l.jobs[left.ID], lists.Map(a.Steps, func(step queue.Step) job.ID { return step.ID })
	if left.Reason != queue.NotReady {
		return j.Mending(left, l.Target(), stack)
	}
	// The job is behind a parent. Moving it helps only if the parent can land.
	parentIsLeft := slices.ContainsFunc(a.Left, func(other queue.Left) bool {
		return slices.Contains(j.ParentIDs(), other.ID)
	})
	return job.Destination{Onto: new(l.Target()), After: stack}, left.Mendable && !parentIsLeft
}
