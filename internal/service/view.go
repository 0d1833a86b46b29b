package service

import (
	"context"
	"slices"
	"time"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/runner"
	"remit/internal/store"
)

// show returns the job with exactly this id.
func show(ctx context.Context, h *host.Host, id job.ID) (api.Job, error) {
	j, err := h.Store.Job(ctx, id)
	if err != nil {
		return api.Job{}, err
	}
	return view(ctx, h, j)
}

// whileLocked calls do with a job whose lock is held, and returns it as do left it.
func whileLocked(ctx context.Context, h *host.Host, j *job.Job, do func(*job.Job) error) (api.Job, error) {
	if err := h.WithJob(ctx, j.ID, do); err != nil {
		return api.Job{}, err
	}
	return show(ctx, h, j.ID)
}

// view returns one job, whose next step takes its contract into account.
func view(ctx context.Context, h *host.Host, j *job.Job) (api.Job, error) {
	all, err := views(ctx, h, []*job.Job{j})
	if err != nil {
		return api.Job{}, err
	}
	v := all[0]
	if v.Next == nil || j.State.Active() {
		return v, nil
	}
	m, l, err := h.Store.Contract(ctx, j.Lease)
	if err != nil || m.Honours(l, now()) == nil {
		return v, err
	}
	leases, err := h.Store.Leases(ctx, m.ID)
	v.Next = v.NextAfterLapse(m, leases, now())
	return v, err
}

// views returns jobs as a list has them, without looking at their leases.
func views(ctx context.Context, h *host.Host, jobs []*job.Job) ([]api.Job, error) {
	around, err := h.Store.SurroundingsOfEach(ctx, jobs)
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

func viewBatch(ctx context.Context, h *host.Host, id job.BatchID) (api.Batch, error) {
	jobs, err := h.Store.Batch(ctx, id)
	if err == nil && len(jobs) > 0 && !slices.ContainsFunc(jobs, (*job.Job).InLine) {
		h.AwaitLedger(ctx, jobs[0])
		jobs, err = h.Store.Batch(ctx, id)
	}
	if err != nil {
		return api.Batch{}, err
	}
	all, err := views(ctx, h, jobs)
	return api.BatchOf(id, all), err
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
	return api.MissionRecord{Mission: m, Leases: leases, Jobs: all, Met: met(jobs)}.View(own, now()), err
}

func now() time.Time { return time.Now().UTC().Round(0) }
