package service

import (
	"context"
	"time"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/store"
)

var stop = act{verb: job.VerbStop, holds: leaseLive, event: just(job.Stop{})}

// Stop stops a job, and returns once the outcome is recorded.
func (s *Service) Stop(ctx context.Context, c Caller, ref string) (api.Job, error) {
	return s.onJob(ctx, ref, func(h *host.Host, j *job.Job) error {
		if err := c.do(ctx, h, j, stop); err != nil {
			return err
		}
		return awaitStop(ctx, h, j)
	})
}

// stallCheckDelay is how long a stop may take before it looks for a stalled supervisor.
const stallCheckDelay = 5 * time.Second

// StopAll stops every queued and running job on this machine.
func (s *Service) StopAll(ctx context.Context, c Caller) (api.JobList, error) {
	h, err := s.host(ctx)
	if err != nil {
		return api.JobList{}, err
	}
	// The newest first, so that none is given the slot of one that stops.
	jobs, err := h.Store.Jobs(ctx, store.JobFilter{States: []job.State{job.Queued, job.Running}})
	if err != nil {
		return api.JobList{}, err
	}
	if err := stopEach(ctx, h, c, jobs); err != nil {
		return api.JobList{}, err
	}
	stopped := api.JobList{Jobs: make([]api.Job, len(jobs)), Usage: api.UsageOf(now(), jobs...)}
	for i, j := range jobs {
		if stopped.Jobs[i], err = s.show(ctx, h, j.ID); err != nil {
			return stopped, err
		}
	}
	return stopped, nil
}

// stopEach stops those of jobs that have not finished meanwhile.
func stopEach(ctx context.Context, h *host.Host, c Caller, jobs []*job.Job) error {
	for _, j := range jobs {
		if err := c.do(ctx, h, j, stop); err != nil && !fault.Is(err, fault.WrongState) {
			return err
		}
	}
	for _, j := range jobs {
		if err := awaitStop(ctx, h, j); err != nil {
			return err
		}
	}
	return nil
}

// awaitStop returns once j rests, or its supervisor is found to have stalled.
func awaitStop(ctx context.Context, h *host.Host, j *job.Job) error {
	asked := time.Now()
	return h.Store.Await(ctx, waitPace(1), func() (_ bool, err error) {
		if j, err = reread(ctx, h, j.ID); err != nil || !j.State.Active() {
			return true, err
		}
		if time.Since(asked) < stallCheckDelay {
			return false, nil
		}
		return false, h.StopStalled(ctx, j)
	})
}
