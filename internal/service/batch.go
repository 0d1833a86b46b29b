package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
)

const batchPrefix = "b-"

// IsBatch reports whether ref is the id of a batch, and not of a job.
func IsBatch(ref string) bool { return strings.HasPrefix(ref, batchPrefix) }

// findBatch returns the jobs of the batch that ref names.
func (s *Service) findBatch(ctx context.Context, ref string) (*host.Host, []*job.Job, error) {
	h, err := s.host(ctx)
	if err != nil {
		return nil, nil, err
	}
	jobs, err := s.batch(ctx, h, job.BatchID(ref))
	if err == nil && len(jobs) == 0 {
		err = fault.New(fault.NotFound, "there is no batch %q", ref).WithHint("remit show JOB names the batch of a job")
	}
	return h, jobs, err
}

// onBatch calls do with the jobs of a batch, and returns the batch as do left it.
func (s *Service) onBatch(ctx context.Context, ref string, do func(*host.Host, []*job.Job) error) (api.Batch, error) {
	h, jobs, err := s.findBatch(ctx, ref)
	if err == nil {
		err = do(h, jobs)
	}
	if err != nil {
		return api.Batch{}, err
	}
	return s.viewBatch(ctx, h, job.BatchID(ref))
}

// ShowBatch returns a batch.
func (s *Service) ShowBatch(ctx context.Context, ref string) (api.Batch, error) {
	return s.onBatch(ctx, ref, func(*host.Host, []*job.Job) error { return nil })
}

// WaitBatch is [Service.Wait] for a batch: it returns once no job goes on by
// itself. Some may then still be queued, behind one that needs someone.
func (s *Service) WaitBatch(
	ctx context.Context, ref string, timeout time.Duration, watch func(api.Batch),
) (latest api.Batch, err error) {
	h, jobs, err := s.findBatch(ctx, ref)
	if err != nil {
		return latest, err
	}
	// The pace slows down for a large batch, which takes long to read.
	err = await(ctx, h, waitPace(len(jobs)), timeout, func() (done bool, err error) {
		if err := h.Reconcile(ctx); err != nil {
			return false, err
		}
		if latest, err = s.viewBatch(ctx, h, job.BatchID(ref)); err == nil {
			watch(latest)
		}
		return !latest.Moving, err
	})
	return latest, err
}

// StopBatch stops every job of a batch that is queued or running.
func (s *Service) StopBatch(ctx context.Context, c Caller, ref string) (api.Batch, error) {
	return s.onBatch(ctx, ref, func(h *host.Host, jobs []*job.Job) error {
		slices.Reverse(jobs) // Children first, so that they read stopped and not blocked.
		return stopEach(ctx, h, c, lists.Filter(jobs, func(j *job.Job) bool { return j.State.Active() }))
	})
}

// ReviseBatch resumes a batch under one supervisor. Jobs that were interrupted,
// or blocked by a parent, go on; stale ones are checked and reviewed again;
// finished ones are left alone.
func (s *Service) ReviseBatch(ctx context.Context, c Caller, ref, text string, overrides Overrides) (api.Batch, error) {
	return s.onBatch(ctx, ref, func(h *host.Host, jobs []*job.Job) error {
		return s.resume(ctx, h, jobs, func(sup job.Supervisor) error {
			return s.resumeEach(ctx, h, c, jobs, text, overrides, sup)
		})
	})
}

// resumeEach resumes the jobs of a batch under sup. A job that has spent a limit of its own is passed over
// with a message. That is an error only if no other job was resumed.
func (s *Service) resumeEach(
	ctx context.Context, h *host.Host, c Caller, jobs []*job.Job, text string, overrides Overrides, sup job.Supervisor,
) error {
	// If the batch's budget is spent, --extend renews the budget, and grants no job more rounds.
	moreRounds := overrides.Extend && !jobs[0].Budget.Spent
	var refusals []error
	resumed := false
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
		st := steering{verb: j.Resumption(around[0], moreRounds), text: text, Overrides: overrides}
		if st.verb == "" {
			continue
		}
		if st.verb != job.VerbRevise {
			st.Model = "" // It was meant for the builders.
		}
		switch err := st.dispatch(ctx, h, c, j.ID, sup); {
		case err == nil:
			resumed = true
		case fault.Is(err, fault.OwnerRequired) && !NeedsConsent(err):
			refusals = append(refusals, err)
		default:
			return err
		}
	}
	if !resumed {
		if len(refusals) > 0 {
			return refusals[0]
		}
		return nothingToResume(jobs)
	}
	for _, refusal := range lists.Map(refusals, fault.From) {
		s.Progress(refusal.Message + "; " + refusal.Hint)
	}
	return nil
}

// nothingToResume says why no job of a batch goes on by itself.
func nothingToResume(jobs []*job.Job) error {
	const nothing = "batch %s has nothing to resume"
	i := slices.IndexFunc(jobs, func(j *job.Job) bool { return j.State == job.Blocked && !j.WaitsOnParents() })
	if i < 0 {
		return fault.New(fault.WrongState, nothing, jobs[0].Batch).
			WithHint("remit show %s says what it needs; a job can be revised by its own id", jobs[0].Batch)
	}
	j := jobs[i]
	const blocked = nothing + ": %s is %s, and needs a decision of its own"
	return fault.New(fault.WrongState, blocked, j.Batch, j.Name(), j.Standing()).
		WithHint("%s; then remit revise %s resumes the tasks that come after it", j.Advice(nil).Command, j.Batch)
}
