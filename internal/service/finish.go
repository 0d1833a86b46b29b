package service

import (
	"context"
	"errors"
	"os"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/engine"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/runner"
	"remit/internal/workspace"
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
	return s.onLockedJob(ctx, ref, func(h *host.Host, j *job.Job) error { return accept(ctx, h, c, j, req) })
}

// accept does the work of [Service.Accept]. The caller holds j's lock.
func accept(ctx context.Context, h *host.Host, c Caller, j *job.Job, req AcceptRequest) error {
	if j.State == job.Accepted {
		return j.IsAt(req.Tree) // Accepting twice is harmless.
	}
	if _, err := h.Observe(ctx, j); err != nil {
		return err
	}
	e := job.Accept{Tree: req.Tree, Waive: req.Waive, Reason: runner.Clean(h.Redactor(j))(req.Reason)}
	a := act{verb: job.VerbAccept, holds: inForce, event: just(e)}
	if len(req.Waive) > 0 {
		a.refusal = c.mustOwn("accept job %s despite %s", j.ID, strings.Join(req.Waive, ", "))
	}
	return c.do(ctx, h, j, a)
}

// Discard drops one job's work for good: its workspaces, its session and its
// ledger now, and its snapshots at the next [Service.Collect].
func (s *Service) Discard(ctx context.Context, c Caller, ref string) (api.Job, error) {
	return s.onLockedJob(ctx, ref, func(h *host.Host, j *job.Job) error {
		refusal := c.mustOwn("discard job %s and all its work", j.ID)
		a := act{verb: job.VerbDiscard, holds: leaseLive, event: just(job.Discard{}), refusal: refusal}
		a.then = func(tx *engine.Tx, j *job.Job) error { return unlinkDiscarded(ctx, tx, j) }
		removeWorkspaces := func() error { return errors.Join(h.RemoveWorkspaces(j), h.Project(j.Repo).EmptyTrash()) }
		err := c.do(ctx, h, j, a)
		if fault.DiskFull(err) && refusal == nil && c.Lease == "" && j.Takes(job.VerbDiscard) == nil {
			// The reserve is used up, so the room to record this must come from the job itself.
			if err = errors.Join(removeWorkspaces(), workspace.RemoveAll(h.Data.Private(j.ID))); err == nil {
				err = c.do(ctx, h, j, a)
			}
		}
		if err != nil {
			return err
		}
		defer h.Store.KeepReserve()
		h.ForgetApply(ctx, j.ID)
		record := h.Ledger(j.ID)
		return errors.Join(removeWorkspaces(), os.RemoveAll(string(record)), record.Note("%s", job.Discarded))
	})
}

// Collect frees the disk space that holds no work: see [host.Host.Collect].
func (s *Service) Collect(ctx context.Context) (api.Collection, error) {
	h, err := s.host(ctx)
	if err != nil {
		return api.Collection{}, err
	}
	h.Runner.Self, err = host.PinPath(s.Executable, s.Dirs.Cache)
	if err != nil {
		return api.Collection{}, err
	}
	before := host.DiskUse(s.Dirs.Data)
	removed, err := h.Collect(ctx)
	freed := max(0, before-host.DiskUse(s.Dirs.Data))
	h.Store.KeepReserve()
	return api.CollectionOf(removed, freed, h.Holdings(ctx)), err
}
