package service

import (
	"context"
	"io"
	"slices"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
)

// DiffBatch is [Service.Diff] for each task of a batch that has a change, parents first. It writes each diff
// to the writer that open returns for the job.
func (s *Service) DiffBatch(ctx context.Context, ref string, req DiffRequest, open func(api.Job) io.Writer) error {
	h, jobs, err := s.batchChanges(ctx, ref, req.Paths)
	if err != nil {
		return err
	}
	jobs = lists.Filter(jobs, func(j *job.Job) bool {
		return touchesAny(j, req.Paths) && (j.Tree() != j.Base.Tree || len(j.Unsaved()) > 0)
	})
	all, err := views(ctx, h, jobs)
	if err != nil {
		return err
	}
	for i, j := range jobs {
		if err := writeChange(ctx, open(all[i]), h, j, req); err != nil {
			return withJobName(j, err)
		}
	}
	return nil
}

// batchChanges returns the jobs of a batch that may have a change, as [lookAt] finds them.
// Each of paths must be changed by one of them.
func (s *Service) batchChanges(ctx context.Context, ref string, paths []change.Path) (*host.Host, []*job.Job, error) {
	h, listed, err := s.findBatch(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	jobs := lists.Filter(listed, hasChange)
	for i, j := range jobs {
		if jobs[i], err = lookAt(ctx, h, j); err != nil {
			return nil, nil, withJobName(j, err)
		}
	}
	for _, path := range paths {
		if !slices.ContainsFunc(jobs, func(j *job.Job) bool { return touches(j, path) }) {
			return nil, nil, fault.New(fault.NotFound, "no task of batch %s changes %s", ref, path.Display()).
				WithHint("give paths from the repository's root; remit diff %s --stat lists them", ref)
		}
	}
	return h, jobs, nil
}

// touchesAny reports whether j changes one of paths. It is true if there are no paths.
func touchesAny(j *job.Job, paths []change.Path) bool {
	return len(paths) == 0 || slices.ContainsFunc(paths, func(path change.Path) bool { return touches(j, path) })
}
