package service

import (
	"context"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/land"
	"remit/internal/store"
	"remit/internal/workspace"
)

// here returns the filter for the jobs of the current repository, even those that began before it was moved.
// Outside a repository the filter selects all jobs.
func (s *Service) here(ctx context.Context, h *host.Host) (store.JobFilter, error) {
	source, err := workspace.FindSource(ctx, s.Dir)
	if err != nil {
		return store.JobFilter{}, nil
	}
	return jobsOf(ctx, h, source)
}

func jobsOf(ctx context.Context, h *host.Host, source workspace.Source) (store.JobFilter, error) {
	waiting, err := h.Follow(ctx, source)
	return store.JobFilter{Repo: source.Root, Also: waiting}, err
}

// follow moves a mission to the current repository, if that is the mission's repository at a new path.
func (s *Service) follow(ctx context.Context, h *host.Host, id contract.MissionID) error {
	m, err := h.Store.Mission(ctx, id)
	if err != nil || host.InPlace(m) {
		return err
	}
	if source, outside := workspace.FindSource(ctx, s.Dir); outside == nil {
		_, err = h.FollowFrom(ctx, m.Repo, source)
	}
	return err
}

// findOwn returns the repository at repo, a mission's path. It fails if a different repository is there now.
func findOwn(ctx context.Context, h *host.Host, id contract.MissionID, repo string) (workspace.Source, error) {
	const moved = "if the repository has moved, run the command in its new place"
	source, err := workspace.FindSource(ctx, repo)
	switch _, found := workspace.Inspect(repo); {
	case err != nil && !found && fault.Is(err, fault.InvalidArgument):
		return source, fault.From(err).WithHint(moved)
	case err != nil:
		return source, err
	case source.Root != repo:
		return source, fault.New(fault.Conflict, "%s is no longer a repository, but a directory of %s", repo, source.Root).
			WithHint(moved)
	}
	return source, h.RefuseStranger(ctx, id)
}

// batch returns the jobs of a batch, once each of its missions has followed its repository.
func (s *Service) batch(ctx context.Context, h *host.Host, id job.BatchID) ([]*job.Job, error) {
	missions, err := h.Store.BatchMissions(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, mission := range missions {
		if err := s.follow(ctx, h, mission); err != nil {
			return nil, err
		}
	}
	jobs, err := h.Store.Batch(ctx, id)
	if land.Settle(ctx, h, jobs...) {
		return h.Store.Batch(ctx, id)
	}
	return jobs, err
}

// leased is [Caller.mission], after the mission has followed its repository to any new path.
func (s *Service) leased(ctx context.Context, c Caller) (*host.Host, contract.Mission, error) {
	h, err := s.host(ctx)
	if err != nil {
		return nil, contract.Mission{}, err
	}
	l, err := h.Store.Lease(ctx, c.Lease)
	if err == nil {
		err = s.follow(ctx, h, l.Mission)
	}
	if err != nil {
		return nil, contract.Mission{}, err
	}
	m, err := c.mission(ctx, h.Store.Reader)
	return h, m, err
}
