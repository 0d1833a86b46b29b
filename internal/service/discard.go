package service

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"remit/internal/job"
	"remit/internal/supervisor"
)

// Discard drops one job's work for good: its workspaces, its session and its
// ledger now, and its snapshots at the next [Service.Collect].
func (s *Service) Discard(ctx context.Context, c Caller, ref string) (Job, error) {
	h, found, err := s.find(ctx, ref)
	if err != nil {
		return Job{}, err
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
		return Job{}, err
	}
	return s.show(ctx, h, found.ID)
}

// A Collection says what gc freed.
type Collection struct {
	Workspaces int   `json:"workspaces"`
	FreedBytes int64 `json:"freed_bytes"`
}

// Collect frees the disk space that holds no work: see [supervisor.Host.Collect].
func (s *Service) Collect(ctx context.Context) (Collection, error) {
	h, err := s.host(ctx)
	if err != nil {
		return Collection{}, err
	}
	h.Runner.Self, err = supervisor.PinPath(s.executable, s.dirs.Cache)
	if err != nil {
		return Collection{}, err
	}
	before := diskUse(s.dirs.Data)
	removed, err := h.Collect(ctx)
	return Collection{Workspaces: removed, FreedBytes: max(0, before-diskUse(s.dirs.Data))}, err
}

// diskUse adds up the sizes of the files under dir, as far as it can read them.
func diskUse(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if info, err := e.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
