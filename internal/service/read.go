package service

import (
	"context"
	"io"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/ledger"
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

// Identify returns the id of the job that ref names now. It pins down [Last], which may soon name another job.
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
	// Linked adds the jobs of these work trees.
	Linked  []string
	Mission contract.MissionID
	States  []string
	// Before asks for the next page. It is the Next of an earlier list.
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
		return api.JobList{}, fault.New(fault.InvalidArgument, "the limit %d is negative", req.Limit).
			WithHint("0 lists all")
	}
	if req.Limit > 0 {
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
		filter.Repo, filter.Also, filter.Linked = here.Repo, here.Also, req.Linked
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
