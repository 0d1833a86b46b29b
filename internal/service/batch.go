package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
)

const batchPrefix = "b-"

// IsBatch reports whether ref is the id of a batch, and not of a job.
func IsBatch(ref string) bool { return strings.HasPrefix(ref, batchPrefix) }

func (s *Service) findBatch(ctx context.Context, ref string) (*host.Host, []*job.Job, error) {
	h, err := s.host(ctx)
	if err != nil {
		return nil, nil, err
	}
	jobs, err := h.Store.Batch(ctx, job.BatchID(ref))
	if err == nil && len(jobs) == 0 {
		err = fault.New(fault.NotFound, "there is no batch %q", ref).WithHint("remit show JOB names the batch of a job")
	}
	return h, jobs, err
}

// ShowBatch returns a batch.
func (s *Service) ShowBatch(ctx context.Context, ref string) (api.Batch, error) {
	h, _, err := s.findBatch(ctx, ref)
	if err != nil {
		return api.Batch{}, err
	}
	return viewBatch(ctx, h, job.BatchID(ref))
}

// WaitBatch is [Service.Wait] for a batch: it returns once no job goes on by
// itself. Some may then still be queued, behind one that needs someone.
func (s *Service) WaitBatch(ctx context.Context, ref string, timeout time.Duration, watch func(api.Batch)) (api.Batch, error) {
	h, jobs, err := s.findBatch(ctx, ref)
	if err != nil {
		return api.Batch{}, err
	}
	var latest api.Batch
	// A look at a thousand jobs is not to be had many times a second.
	err = await(ctx, h, waitPace(len(jobs)), timeout, func() (done bool, err error) {
		if err := h.Reconcile(ctx); err != nil {
			return false, err
		}
		if latest, err = viewBatch(ctx, h, job.BatchID(ref)); err == nil && watch != nil {
			watch(latest)
		}
		return !latest.Moving, err
	})
	return latest, err
}

// StopBatch stops every job of a batch that is queued or running.
func (s *Service) StopBatch(ctx context.Context, c Caller, ref string) (api.Batch, error) {
	h, jobs, err := s.findBatch(ctx, ref)
	if err != nil {
		return api.Batch{}, err
	}
	jobs = slices.DeleteFunc(jobs, func(j *job.Job) bool { return !j.State.Active() })
	slices.Reverse(jobs) // Children first, so that they read stopped and not blocked.
	if _, err := s.stopEach(ctx, h, c, jobs); err != nil {
		return api.Batch{}, err
	}
	return viewBatch(ctx, h, job.BatchID(ref))
}

// AcceptBatch accepts the jobs of a batch in order, up to the first that cannot be.
func (s *Service) AcceptBatch(ctx context.Context, c Caller, ref string) (api.Batch, error) {
	return s.inOrder(ctx, ref, func(j *job.Job) (api.Job, error) { return s.Accept(ctx, c, string(j.ID), AcceptRequest{}) })
}

// ApplyBatch applies the jobs of a batch in order, once all are accepted. Each
// is all or nothing; after a conflict, the earlier ones stay applied.
func (s *Service) ApplyBatch(ctx context.Context, c Caller, ref string) (api.Batch, error) {
	_, err := s.inOrder(ctx, ref, func(j *job.Job) (api.Job, error) { return api.Job{}, j.Takes(job.VerbApply) })
	if err != nil {
		return api.Batch{}, err
	}
	return s.inOrder(ctx, ref, func(j *job.Job) (api.Job, error) { return s.Apply(ctx, c, string(j.ID), false) })
}

// inOrder calls do for each job of a batch that has a change, until one fails.
func (s *Service) inOrder(ctx context.Context, ref string, do func(*job.Job) (api.Job, error)) (api.Batch, error) {
	h, jobs, err := s.findBatch(ctx, ref)
	if err != nil {
		return api.Batch{}, err
	}
	for _, j := range jobs {
		if j.Lane != contract.Coding || j.State == job.Discarded {
			continue
		}
		if _, err := do(j); err != nil {
			failure := fault.From(err)
			failure.Message = "task " + j.Task + ": " + failure.Message
			return api.Batch{}, failure
		}
	}
	return viewBatch(ctx, h, job.BatchID(ref))
}

// ReviseBatch resumes a batch under one supervisor. Jobs that were interrupted,
// or blocked by a parent, go on; stale ones are checked and reviewed again;
// finished ones are left alone.
func (s *Service) ReviseBatch(ctx context.Context, c Caller, ref, text string, terms Terms) (api.Batch, error) {
	h, jobs, err := s.findBatch(ctx, ref)
	if err != nil {
		return api.Batch{}, err
	}
	resumed := 0
	err = s.resume(ctx, h, jobs, func(sup job.Supervisor) error {
		for _, listed := range jobs {
			// Resuming one job may have moved the next.
			j, err := h.Store.Job(ctx, listed.ID)
			if err != nil {
				return err
			}
			around, err := h.Store.Surroundings(ctx, j)
			if err != nil {
				return err
			}
			st := steering{job.VerbRevise, text, terms}
			switch j.Resumption(around, terms.Extend) {
			case job.VerbRevise:
			case job.VerbReview:
				st = steering{verb: job.VerbReview, Terms: Terms{Extend: terms.Extend}}
			default:
				continue
			}
			if err := st.dispatch(ctx, h, c, j.ID, sup); err != nil {
				return err
			}
			resumed++
		}
		return nil
	})
	if err == nil && resumed == 0 {
		err = fault.New(fault.WrongState, "batch %s has nothing to resume", ref).WithHint("remit show %s says what it needs; a job can be revised by its own id", ref)
	}
	if err != nil {
		return api.Batch{}, err
	}
	return viewBatch(ctx, h, job.BatchID(ref))
}
