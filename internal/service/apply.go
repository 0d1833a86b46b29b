package service

import (
	"context"
	"errors"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/store"
	"remit/internal/workspace"
)

// Apply writes an accepted change into the work tree, all of it or nothing,
// merged with the edits made there meanwhile. It touches neither the index nor
// HEAD. With unaccepted, the owner may apply any job that rests.
func (s *Service) Apply(ctx context.Context, c Caller, ref string, unaccepted bool) (api.Job, error) {
	h, found, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	unlock, err := filelock.Lock(ctx, layout.Data(s.Dirs().Data).ApplyLock(found.Repo))
	if err != nil {
		return api.Job{}, err
	}
	defer unlock()
	return whileLocked(ctx, h, found, func(j *job.Job) (err error) {
		if j, err = h.Observe(ctx, j); err != nil {
			return err
		}
		if j.State == job.Accepted && j.Applied == j.Tree() {
			return nil
		}
		if err := mayApply(ctx, h.Store.Reader, c, j, unaccepted); err != nil {
			return err
		}
		return apply(ctx, h, c, j)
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
	source, err := workspace.FindSource(ctx, j.Repo)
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
