package service

import (
	"context"
	"errors"
	"io"
	"time"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/ledger"
	"remit/internal/lists"
	"remit/internal/store"
	"remit/internal/workspace"
)

// Show returns a job.
func (s *Service) Show(ctx context.Context, ref string) (api.Job, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	return s.viewInPlace(ctx, h, j)
}

// Identify returns the id of the job that ref names now, which [Last] may not for long.
func (s *Service) Identify(ctx context.Context, ref string) (job.ID, error) {
	_, j, err := s.find(ctx, ref)
	if err != nil {
		return "", err
	}
	return j.ID, nil
}

// DefaultListLimit is how many jobs a list holds unless more are asked for.
const DefaultListLimit = 50

// A ListRequest selects jobs. By default they are the current repository's,
// or outside a repository all.
type ListRequest struct {
	AllRepos bool
	Mission  contract.MissionID
	States   []string
	// Before pages on: it is the Next of an earlier list.
	Before job.ID
	// Limit is how many jobs to list; 0 means all.
	Limit int
}

// List returns the newest jobs that match.
func (s *Service) List(ctx context.Context, req ListRequest) (api.JobList, error) {
	filter := store.JobFilter{Mission: req.Mission, Before: req.Before}
	for _, text := range req.States {
		state, err := job.ParseState(text)
		if err != nil {
			return api.JobList{}, err
		}
		filter.States = append(filter.States, state)
	}
	if req.Limit < 0 {
		return api.JobList{}, fault.New(fault.InvalidArgument, "the limit %d is negative", req.Limit).WithHint("0 lists all")
	} else if req.Limit > 0 {
		filter.Limit = req.Limit + 1
	}
	h, err := s.host(ctx)
	if err != nil {
		return api.JobList{}, err
	}
	if !req.AllRepos && req.Mission == "" {
		here, err := s.here(ctx, h)
		if err != nil {
			return api.JobList{}, err
		}
		filter.Repo, filter.Also = here.Repo, here.Also
	}
	jobs, err := h.Store.Jobs(ctx, filter)
	if err != nil {
		return api.JobList{}, err
	}
	var result api.JobList
	if req.Limit > 0 && len(jobs) > req.Limit {
		jobs = jobs[:req.Limit]
		result.Next = jobs[len(jobs)-1].ID
	}
	result.Usage = api.UsageOf(now(), jobs...)
	result.Jobs, err = views(ctx, h, jobs)
	return result, err
}

// repo returns the root of the current repository, or "" outside one.
func (s *Service) repo(ctx context.Context) string {
	source, err := workspace.FindSource(ctx, s.Dir)
	if err != nil {
		return ""
	}
	return source.Root
}

// waitPace is how often a waiter looks at so many jobs.
func waitPace(jobs int) store.Pace {
	gap := time.Duration(1+jobs/25) * 25 * time.Millisecond
	return store.Pace{Gap: gap, Idle: max(400*time.Millisecond, 2*gap)}
}

// Forever is the timeout of a wait that has none.
const Forever time.Duration = -1

var errWaitedEnough = errors.New("the wait ran out of time")

// Wait returns a job once it rests, or as it is when the timeout has passed.
// Meanwhile it passes the job to watch, if that is not nil, when it changes
// and a few times a second.
func (s *Service) Wait(ctx context.Context, ref string, timeout time.Duration, watch func(api.Job)) (api.Job, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	var latest api.Job
	err = await(ctx, h, waitPace(1), timeout, func() (bool, error) {
		if j, err = reread(ctx, h, j); err != nil {
			return false, err
		}
		if latest, err = s.viewInPlace(ctx, h, j); err == nil && watch != nil {
			watch(latest)
		}
		return !j.State.Active(), err
	})
	return latest, err
}

// reread returns j as it is now, which is lost if its supervisor has just died.
func reread(ctx context.Context, h *host.Host, j *job.Job) (*job.Job, error) {
	j, err := h.Store.Job(ctx, j.ID)
	if err != nil {
		return nil, err
	}
	return h.Current(ctx, j)
}

// await calls look at least once, and until it is done or the timeout has passed.
func await(ctx context.Context, h *host.Host, pace store.Pace, timeout time.Duration, look func() (bool, error)) error {
	if timeout != Forever {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errWaitedEnough)
		defer cancel()
	}
	if err := h.Store.Await(ctx, pace, look); !errors.Is(err, errWaitedEnough) {
		return err
	}
	return nil
}

// OpenLog returns the log of a job, which grows while the job is active.
func (s *Service) OpenLog(ctx context.Context, ref string) (*ledger.Tail, api.Job, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return nil, api.Job{}, err
	}
	v, err := view(ctx, h, j)
	return h.Ledger(j.ID).Tail(0), v, err
}

// WriteEvidence writes what the host has found out about a job, as Markdown.
func (s *Service) WriteEvidence(ctx context.Context, w io.Writer, ref string) error {
	_, j, err := s.find(ctx, ref)
	if err != nil {
		return err
	}
	return ledger.RenderEvidence(w, j)
}

// mostNames is how many jobs and missions [Service.Names] looks at.
const mostNames = 50

// A Name is an id that can be typed, with words that tell it from the others.
type Name struct{ ID, About string }

// Names are the newest ids of each kind, newest first.
type Names struct{ Jobs, Batches, Missions []Name }

// Names returns the ids of the current repository, or outside one of all, for
// a shell to complete. Unlike other reads it creates, migrates and reconciles
// nothing, so a job may be named as running whose supervisor has died.
func (s *Service) Names(ctx context.Context) (names Names, err error) {
	repo := s.repo(ctx)
	var jobs []*job.Job
	var missions []contract.Mission
	err = store.Peek(ctx, layout.Data(s.Dirs.Data).Database(), func(r store.Reader) (err error) {
		if jobs, err = r.Jobs(ctx, store.JobFilter{Repo: repo, Limit: mostNames}); err != nil {
			return err
		}
		missions, err = r.Missions(ctx, store.MissionFilter{Repo: repo, Limit: mostNames})
		return err
	})
	named := map[job.BatchID]bool{"": true}
	for _, j := range jobs {
		names.Jobs = append(names.Jobs, Name{string(j.ID), string(j.State) + ": " + j.Title})
		if !named[j.Batch] {
			named[j.Batch] = true
			names.Batches = append(names.Batches, Name{string(j.Batch), "batch with " + j.Title})
		}
	}
	names.Missions = lists.Map(missions, func(m contract.Mission) Name { return Name{string(m.ID), string(m.Status) + ": " + m.Terms.Objective} })
	return names, err
}
