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
	// Earlier are the jobs that an earlier landing has put where this one begins.
	Earlier []api.Landed
}

// Try stacks and tests the jobs as they are now: for one that has a successor, that.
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
		if left.Detail, left.Mendable, err = l.unfitness(ctx, j); err != nil {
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

// read returns each of the jobs once.
func (l *Landing) read(ctx context.Context, ids []job.ID) (jobs []*job.Job, err error) {
	l.jobs = map[job.ID]*job.Job{}
	for _, id := range ids {
		j, err := l.host.Store.Job(ctx, id)
		if err == nil {
			j, err = l.host.Store.Latest(ctx, j)
		}
		if err == nil && j.Repo == l.Source.Root {
			j, err = settle(ctx, l.host, j)
		}
		if err != nil {
			return nil, err
		}
		if l.jobs[j.ID] == nil {
			l.jobs[j.ID], jobs = j, append(jobs, j)
		}
	}
	return jobs, nil
}

// Job returns one of those that were last tried.
func (l *Landing) Job(id job.ID) *job.Job { return l.jobs[id] }

// landedAt returns the commit, if any, by which a landing has put j where this one begins.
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
		const undone = "%s landed as commit %.10s, and %s has undone that since, in whole or in part; remit rebase %s takes it on again"
		l.Warn(WarnUndone, undone, j.Name(), commit, l.queue.BaseName, j.ID)
	}
	return commit, err
}

// unfitness says why j cannot be stacked, if it cannot, and whether that is only for being behind a parent.
func (l *Landing) unfitness(ctx context.Context, j *job.Job) (why string, behind bool, err error) {
	switch {
	case j.Lane != contract.Coding:
		return fmt.Sprintf("it is in lane %s, and has no change", j.Lane), false, nil
	case j.Repo != l.Source.Root:
		return "it is of another repository; run this again in " + j.Repo, false, nil
	case j.State == job.Accepted:
		return "", false, nil
	case j.State == job.Ready:
		if j, err = l.observe(ctx, j); err != nil {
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
		if r.Gate != evidence.ParentUnaccepted { // They are accepted on the way.
			return r.Why, r.Gate == evidence.ParentChanged, nil
		}
	}
	return "", false, nil
}

// observe returns j with any edit in its workspace, which no evidence is about. After an error it returns j itself.
func (l *Landing) observe(ctx context.Context, j *job.Job) (*job.Job, error) {
	err := l.host.WithJob(ctx, j.ID, func(stored *job.Job) error {
		observed, err := l.host.Observe(ctx, stored)
		if err == nil {
			j = observed
		}
		return err
	})
	return j, err
}

// awaited returns those of j's parents that must be in the stack before it.
func (l *Landing) awaited(ctx context.Context, j *job.Job) (ids []job.ID, err error) {
	parents, err := l.host.Store.Parents(ctx, j)
	for i := 0; i < len(parents) && err == nil; i++ {
		parent := parents[i]
		settled := j.State == job.Accepted || parent.State == job.Accepted || parent.State == job.Done
		if settled && j.BuildsOn(parent) {
			settled, err = l.holds(ctx, parent)
		}
		if !settled {
			ids = append(ids, parent.ID)
		}
	}
	return ids, err
}

// holds reports whether a parent's change is where the landing begins.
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

// Mending returns where a job that was left must go for its builder to mend it, if that can help.
func (l *Landing) Mending(a Attempt, left queue.Left) (job.Destination, bool) {
	j, stack := l.jobs[left.ID], lists.Map(a.Steps, func(step queue.Step) job.ID { return step.ID })
	if left.Reason != queue.NotReady {
		return j.Mending(left, l.Target(), stack)
	}
	// It has to follow a parent, which is of use once that can land.
	parentIsLeft := slices.ContainsFunc(a.Left, func(other queue.Left) bool { return slices.Contains(j.ParentIDs(), other.ID) })
	return job.Destination{Onto: new(l.Target()), After: stack}, left.Mendable && !parentIsLeft
}
