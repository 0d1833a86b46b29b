package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/supervisor"
)

const batchPrefix = "b-"

// IsBatch reports whether ref is the id of a batch, and not of a job.
func IsBatch(ref string) bool { return strings.HasPrefix(ref, batchPrefix) }

// A Batch is a batch as users see it. Its JSON is part of the public interface.
type Batch struct {
	ID job.BatchID `json:"batch"`
	// Jobs are in order, parents before children.
	Jobs     []Job          `json:"jobs"`
	Missions []BatchMission `json:"missions"`
	// Moving is true while some job goes on by itself.
	Moving bool  `json:"moving"`
	Next   *Next `json:"next"`
}

// A BatchMission is the mission of one of a batch's repositories.
type BatchMission struct {
	Mission contract.MissionID `json:"mission"`
	Repo    string             `json:"repo"`
	Lease   contract.LeaseID   `json:"lease"`
}

func (s *Service) findBatch(ctx context.Context, ref string) (*supervisor.Host, []*job.Job, error) {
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

func viewBatch(ctx context.Context, h *supervisor.Host, id job.BatchID) (Batch, error) {
	jobs, err := h.Store.Batch(ctx, id)
	if err != nil {
		return Batch{}, err
	}
	b := Batch{ID: id}
	if b.Jobs, err = views(ctx, h, jobs); err != nil {
		return Batch{}, err
	}
	for _, j := range b.Jobs {
		b.Moving = b.Moving || j.moving
		if !slices.ContainsFunc(b.Missions, func(m BatchMission) bool { return m.Mission == j.Mission }) {
			b.Missions = append(b.Missions, BatchMission{Mission: j.Mission, Repo: j.Repo, Lease: j.Lease})
		}
	}
	b.Next = b.next()
	return b, nil
}

// next advises on the batch: a command for all of it where there is one, and
// for an agent the call for the first job that needs it.
func (b Batch) next() *Next {
	whole := func(verb job.Verb, first *Next) *Next {
		n := *first
		n.Command = fmt.Sprintf("remit %s %s", verb, b.ID)
		return &n
	}
	if b.Moving {
		return whole(job.VerbWait, &Next{Tool: new("job_wait"), Arguments: Arguments{Job: job.ID(b.ID)}})
	}
	first := func(is func(Job) bool) *Next {
		if i := slices.IndexFunc(b.Jobs, func(j Job) bool { return j.Next != nil && is(j) }); i >= 0 {
			return b.Jobs[i].Next
		}
		return nil
	}
	if n := first(func(j Job) bool { return j.State.Interrupted() }); n != nil {
		return whole(job.VerbRevise, n)
	}
	stale := func(j Job) bool { return slices.ContainsFunc(j.Obstacles, job.Obstacle.Outdated) }
	if n := cmp.Or(
		first(func(j Job) bool { return j.State == job.NeedsInput || j.State == job.Blocked }),
		first(func(j Job) bool { return j.State == job.NeedsReview || j.State == job.Ready && stale(j) }),
	); n != nil {
		return n
	}
	if n := first(func(j Job) bool { return j.State == job.Ready }); n != nil {
		return whole(job.VerbAccept, n)
	}
	if n := first(func(j Job) bool { return j.State == job.Accepted }); n != nil {
		return whole(job.VerbApply, n)
	}
	return nil
}

// ShowBatch returns a batch.
func (s *Service) ShowBatch(ctx context.Context, ref string) (Batch, error) {
	h, _, err := s.findBatch(ctx, ref)
	if err != nil {
		return Batch{}, err
	}
	return viewBatch(ctx, h, job.BatchID(ref))
}

// WaitBatch is [Service.Wait] for a batch: it returns once no job goes on by
// itself. Some may then still be queued, behind one that needs someone.
func (s *Service) WaitBatch(ctx context.Context, ref string, timeout time.Duration, watch func(Batch)) (Batch, error) {
	h, jobs, err := s.findBatch(ctx, ref)
	if err != nil {
		return Batch{}, err
	}
	var latest Batch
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
func (s *Service) StopBatch(ctx context.Context, c Caller, ref string) (Batch, error) {
	h, jobs, err := s.findBatch(ctx, ref)
	if err != nil {
		return Batch{}, err
	}
	jobs = slices.DeleteFunc(jobs, func(j *job.Job) bool { return !j.State.Active() })
	slices.Reverse(jobs) // Children first, so that they read stopped and not blocked.
	if _, err := s.stopEach(ctx, h.Store, c, jobs); err != nil {
		return Batch{}, err
	}
	return viewBatch(ctx, h, job.BatchID(ref))
}

// AcceptBatch accepts the jobs of a batch in order, up to the first that cannot be.
func (s *Service) AcceptBatch(ctx context.Context, c Caller, ref string) (Batch, error) {
	return s.inOrder(ctx, ref, func(j *job.Job) (Job, error) { return s.Accept(ctx, c, string(j.ID), AcceptRequest{}) })
}

// ApplyBatch applies the jobs of a batch in order, once all are accepted. Each
// is all or nothing; after a conflict, the earlier ones stay applied.
func (s *Service) ApplyBatch(ctx context.Context, c Caller, ref string) (Batch, error) {
	_, err := s.inOrder(ctx, ref, func(j *job.Job) (Job, error) { return Job{}, j.Takes(job.VerbApply) })
	if err != nil {
		return Batch{}, err
	}
	return s.inOrder(ctx, ref, func(j *job.Job) (Job, error) { return s.Apply(ctx, c, string(j.ID), false) })
}

// inOrder calls do for each job of a batch that has a change, until one fails.
func (s *Service) inOrder(ctx context.Context, ref string, do func(*job.Job) (Job, error)) (Batch, error) {
	h, jobs, err := s.findBatch(ctx, ref)
	if err != nil {
		return Batch{}, err
	}
	for _, j := range jobs {
		if j.Lane != contract.Coding || j.State == job.Discarded {
			continue
		}
		if _, err := do(j); err != nil {
			failure := fault.From(err)
			failure.Message = "task " + j.Task + ": " + failure.Message
			return Batch{}, failure
		}
	}
	return viewBatch(ctx, h, job.BatchID(ref))
}

// ReviseBatch resumes a batch under one supervisor. Jobs that were interrupted,
// or blocked by a parent, go on; stale ones are checked and reviewed again;
// finished ones are left alone.
func (s *Service) ReviseBatch(ctx context.Context, c Caller, ref, text string, terms Terms) (Batch, error) {
	h, jobs, err := s.findBatch(ctx, ref)
	if err != nil {
		return Batch{}, err
	}
	r, level, err := s.ready(ctx, jobs...)
	if err != nil {
		return Batch{}, err
	}
	s.provide(ctx, r, jobs...)
	resumed := 0
	err = supervised(r, level, func(d job.Dispatch) error {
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
			st := revising(text, terms)
			switch j.Resumption(around, terms.Extend) {
			case job.VerbRevise:
			case job.VerbReview:
				st = rechecking(Terms{Extend: terms.Extend})
			default:
				continue
			}
			if err := st.dispatch(ctx, h, c, j.ID, d); err != nil {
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
		return Batch{}, err
	}
	return viewBatch(ctx, h, job.BatchID(ref))
}
