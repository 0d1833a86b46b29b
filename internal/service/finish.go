package service

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/runner"
)

// An AcceptRequest asks for a job to be made final.
type AcceptRequest struct {
	// Tree, if given, must be the job's latest snapshot.
	Tree change.Tree
	// Waive names the checks, findings and gates that the owner lets pass, for Reason.
	Waive  []string
	Reason string
}

// Accept accepts a job if every gate holds. It first looks at the job's
// workspace, since no evidence is about an edit made there.
func (s *Service) Accept(ctx context.Context, c Caller, ref string, req AcceptRequest) (api.Job, error) {
	if (len(req.Waive) > 0) != (strings.TrimSpace(req.Reason) != "") {
		return api.Job{}, fault.New(fault.InvalidArgument, "a waiver needs both a name and a reason").
			WithHint("give --waive NAME --reason TEXT")
	}
	h, found, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	accept := job.Accept{Tree: req.Tree, Waive: req.Waive, Reason: runner.Clean(h.Redactor(found))(req.Reason)}
	a := act{verb: job.VerbAccept, holds: inForce, event: just(accept)}
	if len(req.Waive) > 0 {
		a.permitted = c.mustOwn("accept job %s despite %s", found.ID, strings.Join(req.Waive, ", "))
	}
	return whileLocked(ctx, h, found, func(j *job.Job) error {
		if j.State == job.Accepted {
			return j.IsAt(req.Tree) // Accepting twice is harmless.
		}
		if _, err := h.Observe(ctx, j); err != nil {
			return err
		}
		return c.do(ctx, h, j, a)
	})
}

// Discard drops one job's work for good: its workspaces, its session and its
// ledger now, and its snapshots at the next [Service.Collect].
func (s *Service) Discard(ctx context.Context, c Caller, ref string) (api.Job, error) {
	h, found, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	return whileLocked(ctx, h, found, func(j *job.Job) error {
		permitted := c.mustOwn("discard job %s and all its work", j.ID)
		a := act{verb: job.VerbDiscard, holds: leaseLive, event: just(job.Discard{}), permitted: permitted}
		if err := c.do(ctx, h, j, a); err != nil {
			return err
		}
		return h.Project(j.Repo).EmptyTrash()
	})
}

// Collect frees the disk space that holds no work: see [host.Host.Collect].
func (s *Service) Collect(ctx context.Context) (api.Collection, error) {
	h, err := s.host(ctx)
	if err != nil {
		return api.Collection{}, err
	}
	h.Runner.Self, err = host.PinPath(s.Executable(), s.Dirs().Cache)
	if err != nil {
		return api.Collection{}, err
	}
	before := diskUse(s.Dirs().Data)
	removed, err := h.Collect(ctx)
	return api.Collection{Workspaces: removed, FreedBytes: max(0, before-diskUse(s.Dirs().Data))}, err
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
