package service

import (
	"context"
	"log/slog"
	"slices"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/git"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/runner"
	"remit/internal/store"
)

// show returns the job with exactly this id, with all that is known of it.
func (s *Service) show(ctx context.Context, h *host.Host, id job.ID) (api.Job, error) {
	j, err := h.Store.Job(ctx, id)
	if err != nil {
		return api.Job{}, err
	}
	return s.viewInPlace(ctx, h, j)
}

// viewInPlace is like [view], and also says whether the work tree has moved away from the job's base.
func (s *Service) viewInPlace(ctx context.Context, h *host.Host, j *job.Job) (api.Job, error) {
	all, err := views(ctx, h, []*job.Job{j})
	if err != nil {
		return api.Job{}, err
	}
	s.addMoves(ctx, h, []*job.Job{j}, all)
	return complete(ctx, h, j, all[0])
}

// view returns the public form of one job. Unlike [views], it takes the job's lease and mission into account
// for the next step.
func view(ctx context.Context, h *host.Host, j *job.Job) (api.Job, error) {
	all, err := views(ctx, h, []*job.Job{j})
	if err != nil {
		return api.Job{}, err
	}
	return complete(ctx, h, j, all[0])
}

// complete adds to v, which shows j, what a list leaves out.
func complete(ctx context.Context, h *host.Host, j *job.Job, v api.Job) (api.Job, error) {
	warnOfApply(&v, j)
	if j.State.Active() {
		return v, nil
	}
	if err := h.RequireRoom(ctx); err != nil {
		v.Warnings = append(v.Warnings, api.Warning{Code: job.WarnDiskFull, Message: err.Error()})
	}
	if v.Next == nil {
		return v, nil
	}
	m, l, err := h.Store.Contract(ctx, j.Lease)
	if err != nil || m.Honours(l, now()) == nil {
		return v, err
	}
	if lapse := m.InForce(now()); lapse != nil {
		v.Lapse = lapse.Error()
	}
	leases, err := h.Store.Leases(ctx, m.ID)
	v.Next = v.NextAfterLapse(m, leases, now())
	return v, err
}

// mostMoves bounds how many jobs of a batch are compared with the work tree. Each costs a few git processes.
const mostMoves = 100

// addMoves says in each view whether the work tree has moved away from its job's base. A failure, as when the
// repository is gone, leaves the view as it is.
func (s *Service) addMoves(ctx context.Context, h *host.Host, jobs []*job.Job, all []api.Job) {
	if h.Store.DiskFull() {
		return
	}
	stacker, targets, looked := h.Stacker(), map[string]*job.Target{}, 0
	for i, j := range jobs {
		if !j.NeedsRebaseIfMoved() || looked == mostMoves {
			continue
		}
		looked++
		onto, tried := targets[j.Repo]
		var err error
		if !tried {
			onto, err = s.target(ctx, h, j, "")
			targets[j.Repo] = onto
		}
		if onto != nil {
			err = addMove(ctx, stacker, j, onto, &all[i])
		}
		if err != nil {
			slog.Debug("cannot look at the work tree", "job", j.ID, "error", err)
		}
	}
}

func addMove(ctx context.Context, stacker *host.Stacker, j *job.Job, onto *job.Target, v *api.Job) error {
	p, err := stacker.Prospect(ctx, j, onto)
	if err != nil {
		return err
	}
	// A rebase also cures whatever else has made the job stale.
	v.Moved = api.MoveOf(j, p)
	if !v.Moved.NeedsRebase() {
		return nil
	}
	if j.Onto != nil && !j.Onto.WorkTree && len(p.Conflicts) == 0 {
		// A job that was put on a revision which the work tree lacks is meant to be there.
		if ahead, err := git.User(j.Repo).Contains(ctx, git.ID(onto.Base.Commit), git.ID(j.Base.Commit)); !ahead {
			return err
		}
	}
	// Advise rebasing an ancestor first, or this job would have to move twice.
	line, err := stacker.Lineage(ctx, j)
	if err != nil {
		return err
	}
	for _, first := range line {
		if !first.NeedsRebaseIfMoved() {
			continue
		}
		if p, err = stacker.Prospect(ctx, first, onto); err != nil {
			return err
		}
		if api.MoveOf(first, p).NeedsRebase() {
			v.Next = api.NextOf(first, first.RebaseAdvice(p))
			break
		}
	}
	return nil
}

// warnOfApply adds a warning to v, the view of j, if an apply of j is unfinished.
func warnOfApply(v *api.Job, j *job.Job) {
	if j.Applying != nil {
		v.Warnings = slices.Insert(v.Warnings, 0, api.Warning(j.PartlyApplied()))
	}
}

// views returns jobs as a list has them, without looking at their leases.
func views(ctx context.Context, h *host.Host, jobs []*job.Job) ([]api.Job, error) {
	around, err := h.Store.Surroundings(ctx, jobs...)
	if err != nil {
		return nil, err
	}
	out := make([]api.Job, len(jobs))
	for i, j := range jobs {
		out[i] = api.JobOf(j, around[i])
		out[i].Ledger = string(h.Ledger(j.ID))
		if dir, exists := h.Runner.Workspace(runner.SiteOf(j)); exists && j.HasWorkspace {
			out[i].Workspace = &dir
		}
	}
	return out, nil
}

func (s *Service) viewBatch(ctx context.Context, h *host.Host, id job.BatchID) (api.Batch, error) {
	ever, err := h.Store.BatchHistory(ctx, id)
	if i := slices.IndexFunc(ever, (*job.Job).Moving); i >= 0 {
		_, err = h.Current(ctx, ever[i]) // Report a job that cannot be reconciled: it would seem to move for ever.
	} else if len(ever) > 0 {
		h.AwaitLedger(ctx, ever[0])
		ever, err = h.Store.BatchHistory(ctx, id)
	}
	if err != nil {
		return api.Batch{}, err
	}
	jobs := job.BatchOf(ever)
	all, err := views(ctx, h, jobs)
	for i := range all {
		warnOfApply(&all[i], jobs[i])
	}
	if err == nil && !slices.ContainsFunc(jobs, (*job.Job).Moving) {
		s.addMoves(ctx, h, jobs, all)
	}
	return api.BatchOf(id, all, ever, now()), err
}

func viewMission(ctx context.Context, h *host.Host, m contract.Mission, own contract.LeaseID) (api.Mission, error) {
	leases, err := h.Store.Leases(ctx, m.ID)
	if err != nil {
		return api.Mission{}, err
	}
	jobs, err := h.Store.Jobs(ctx, store.JobFilter{Mission: m.ID})
	if err != nil {
		return api.Mission{}, err
	}
	all, err := views(ctx, h, jobs)
	return api.MissionOf(m, leases, all, met(jobs), own, now()), err
}
