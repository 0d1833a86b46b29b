package service

import (
	"context"
	"errors"
	"os"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/runner"
	"remit/internal/store"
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
	return s.onLockedJob(ctx, ref, func(h *host.Host, j *job.Job) error {
		if j.State == job.Accepted {
			return j.IsAt(req.Tree) // Accepting twice is harmless.
		}
		if _, err := h.Observe(ctx, j); err != nil {
			return err
		}
		accept := job.Accept{Tree: req.Tree, Waive: req.Waive, Reason: runner.Clean(h.Redactor(j))(req.Reason)}
		a := act{verb: job.VerbAccept, holds: inForce, event: just(accept)}
		if len(req.Waive) > 0 {
			a.permitted = c.mustOwn("accept job %s despite %s", j.ID, strings.Join(req.Waive, ", "))
		}
		return c.do(ctx, h, j, a)
	})
}

// Discard drops one job's work for good: its workspaces, its session and its
// ledger now, and its snapshots at the next [Service.Collect].
func (s *Service) Discard(ctx context.Context, c Caller, ref string) (api.Job, error) {
	return s.onLockedJob(ctx, ref, func(h *host.Host, j *job.Job) error {
		permitted := c.mustOwn("discard job %s and all its work", j.ID)
		a := act{verb: job.VerbDiscard, holds: leaseLive, event: just(job.Discard{}), permitted: permitted}
		removeWorkspaces := func() error { return errors.Join(h.RemoveWorkspaces(j), h.Project(j.Repo).EmptyTrash()) }
		err := c.do(ctx, h, j, a)
		if fault.DiskFull(err) && permitted == nil && c.Lease == "" && j.Takes(job.VerbDiscard) == nil {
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

// Apply writes an accepted change into the work tree, all of it or nothing,
// merged with the edits made there meanwhile. It touches neither the index nor
// HEAD. With unaccepted, the owner may apply any job that rests.
func (s *Service) Apply(ctx context.Context, c Caller, ref string, unaccepted bool) (api.Job, error) {
	return s.onJob(ctx, ref, func(h *host.Host, j *job.Job) error {
		unlock, err := filelock.Lock(ctx, h.Data.ApplyLock(j.Repo))
		if err != nil {
			return err
		}
		defer unlock()
		return h.WithJob(ctx, j.ID, func(j *job.Job) (err error) {
			if j, err = h.Observe(ctx, j); err != nil {
				return err
			}
			if j.State == job.Accepted && j.Applied == j.Tree() {
				return nil
			}
			if err := mayApply(ctx, h.Store.Reader, c, j, unaccepted); err != nil {
				return err
			}
			if err := h.NoteApply(ctx, j.ID); err != nil {
				return err
			}
			defer h.ForgetApply(ctx, j.ID)
			return h.Project(j.Repo).Mending(ctx, j.Trees(), func() error { return apply(ctx, h, c, j) })
		})
	})
}

func mayApply(ctx context.Context, r store.Reader, c Caller, j *job.Job, unaccepted bool) error {
	for _, p := range j.Parents {
		parent, err := r.Job(ctx, p.ID)
		if err != nil {
			return err
		}
		if parent.Tree() != parent.Base.Tree && parent.Applied != parent.Tree() {
			return fault.New(fault.WrongState, "job %s builds on job %s, which has not been applied", j.ID, p.ID).
				WithHint("remit apply %s", p.ID)
		}
	}
	switch {
	case j.State == job.Accepted && !j.Contract.Policy.Limits.AgentApply:
		return c.mustOwn("apply job %s, since agent_apply is false", j.ID)
	case j.State == job.Accepted:
		return nil
	case !unaccepted || j.State.Active() || j.State.Final():
		return j.Takes(job.VerbApply)
	case j.Tree() == j.Base.Tree:
		return fault.New(fault.WrongState, "job %s has changed nothing to apply", j.ID).WithHint("remit show %s", j.ID)
	}
	return c.mustOwn("apply job %s, which is %s and has not been accepted", j.ID, j.Standing())
}

// apply journals a plan, and carries it out. If a crash left a journal, it
// finishes that plan first.
func apply(ctx context.Context, h *host.Host, c Caller, j *job.Job) error {
	source, err := findOwn(ctx, h, j.Contract.Mission, j.Repo)
	if err != nil {
		return err
	}
	project, journal := h.Project(j.Repo), j.NextApply()
	plan, err := project.PlanApply(ctx, source, journal.Before, journal.After)
	if err != nil {
		return err
	}
	if j.Applying == nil {
		journal.Plan = plan
	}
	begin := act{verb: job.VerbApply, holds: leaseLive, event: just(job.BeginApply{Journal: journal})}
	if err := c.do(ctx, h, j, begin); err != nil {
		return err
	}
	lasting := context.WithoutCancel(ctx)
	if err := project.Apply(ctx, source, plan); err != nil {
		_, undoErr := h.Apply(lasting, j, job.UndoApply{Earlier: j.Applying})
		return errors.Join(err, undoErr)
	}
	finished, err := h.Apply(lasting, j, job.FinishApply{})
	if err != nil || finished.Applied == finished.Tree() {
		return err
	}
	return apply(ctx, h, c, finished)
}
