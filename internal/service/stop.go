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

// Stop stops a job, and returns once the outcome is recorded.
func (s *Service) Stop(ctx context.Context, c Caller, ref string) (api.Job, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	if err := requestStop(ctx, h, c, j); err != nil {
		return api.Job{}, err
	}
	return s.awaitStop(ctx, j.ID)
}

// stallLook is how often a stop that takes long looks for a stalled supervisor.
const stallLook = 5 * time.Second

func (s *Service) awaitStop(ctx context.Context, id job.ID) (api.Job, error) {
	for {
		v, err := s.Wait(ctx, string(id), stallLook, nil)
		if err != nil || !v.State.Active() {
			return v, err
		}
		h, j, err := s.find(ctx, string(id))
		if err == nil {
			err = h.StopStalled(ctx, j)
		}
		if err != nil {
			return api.Job{}, err
		}
	}
}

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
	return s.stopEach(ctx, h, c, jobs)
}

func (s *Service) stopEach(ctx context.Context, h *host.Host, c Caller, jobs []*job.Job) (api.JobList, error) {
	for _, j := range jobs {
		// One may have finished meanwhile.
		if err := requestStop(ctx, h, c, j); err != nil && !fault.Is(err, fault.WrongState) {
			return api.JobList{}, err
		}
	}
	stopped := api.JobList{Jobs: []api.Job{}}
	for _, j := range jobs {
		v, err := s.awaitStop(ctx, j.ID)
		if err != nil {
			return api.JobList{}, err
		}
		stopped.Jobs = append(stopped.Jobs, v)
	}
	return stopped, nil
}

func requestStop(ctx context.Context, h *host.Host, c Caller, j *job.Job) error {
	return c.do(ctx, h, j, act{verb: job.VerbStop, holds: leaseLive, event: just(job.Stop{})})
}
