package service

import (
	"context"
	"errors"
	"os"

	"remit/internal/api"
	"remit/internal/job"
)

// Discard drops one job's work for good: its workspaces, its session and its
// ledger now, and its snapshots at the next [Service.Collect].
func (s *Service) Discard(ctx context.Context, c Caller, ref string) (api.Job, error) {
	h, found, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	err = h.WithJob(ctx, found.ID, func(j *job.Job) error {
		err := c.do(ctx, h.Store, j.ID, job.VerbDiscard, leaseLive, func(a *act) error {
			if err := a.job.Discard(a.Now); err != nil {
				return err
			}
			return c.mustOwn("discard job %s and all its work", j.ID)
		})
		if err != nil {
			return err
		}
		record := h.Ledger(j.ID)
		return errors.Join(
			h.RemoveWorkspaces(j), h.Project(j.Repo).EmptyTrash(), h.DropPrivate(j.ID),
			os.RemoveAll(string(record)), record.Note("%s", job.Discarded),
		)
	})
	if err != nil {
		return api.Job{}, err
	}
	return s.show(ctx, h, found.ID)
}
