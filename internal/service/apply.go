package service

import (
	"context"
	"errors"
	"slices"

	"remit/internal/api"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/workspace"
)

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
			// Even a work tree that cannot be captured may take the change.
			work, _ := s.target(ctx, h, j, "")
			if err := mayApply(ctx, h, c, j, work, unaccepted); err != nil {
				return err
			}
			if err := h.NoteApply(ctx, j.ID); err != nil {
				return err
			}
			defer h.ForgetApply(ctx, j.ID)
			finish := job.FinishApply{Untested: !leavesTested(ctx, h, j, work)}
			return h.Project(j.Repo).Mending(ctx, j.Trees(), func() error { return apply(ctx, h, c, j, finish) })
		})
	})
}

// ApplyBatch applies the jobs of a batch in order, once all are accepted. Each
// is all or nothing; after a conflict, the earlier ones stay applied.
// With keepGoing it passes over those that cannot be applied, and their children.
func (s *Service) ApplyBatch(ctx context.Context, c Caller, ref string, keepGoing bool) (api.BatchOutcome, error) {
	p := newPass(job.VerbApply, keepGoing)
	b, err := s.onBatch(ctx, ref, func(h *host.Host, jobs []*job.Job) error {
		jobs = lists.Filter(jobs, func(j *job.Job) bool {
			return hasChange(j) && (j.State != job.Accepted || j.Applied != j.Tree())
		})
		if !keepGoing {
			if err := p.run(ctx, h, jobs, func(j *job.Job) error { return j.Takes(job.VerbApply) }); err != nil {
				return err
			}
		}
		var written []*job.Job
		tested := map[string]bool{}
		err := p.run(ctx, h, jobs, func(j *job.Job) error {
			if err := j.Takes(job.VerbApply); err != nil {
				return err
			}
			v, err := s.Apply(ctx, c, string(j.ID), false)
			if err == nil {
				written = append(written, j)
				tested[j.Repo] = !slices.Contains(v.WarningCodes(), job.WarnUntestedMerge)
			}
			return err
		})
		if err != nil && len(written) > 0 {
			failure := fault.From(err)
			failure.Message += "; the work tree has been given " + lists.Brief(lists.Map(written, (*job.Job).Name))
			return failure.WithHint("for the rest: %s", failure.Hint)
		}
		if err != nil {
			return err
		}
		// Only the final work tree counts. If that was tested, withdraw the warnings about those on the way.
		withdrawn := job.Warned{Warning: evidence.Warning{Code: job.WarnUntestedMerge}}
		for _, j := range written {
			if !tested[j.Repo] {
				continue
			}
			if _, err := h.Apply(ctx, j, withdrawn); err != nil {
				return err
			}
		}
		return nil
	})
	return api.BatchOutcome{Batch: b, PassedOver: p.skips}, err
}

func mayApply(ctx context.Context, h *host.Host, c Caller, j *job.Job, work *job.Target, unaccepted bool) error {
	parents, err := h.Store.Parents(ctx, j)
	if err != nil {
		return err
	}
	for _, parent := range parents {
		if !parentInPlace(ctx, h, j, parent, work) {
			return fault.New(fault.WrongState, "job %s builds on job %s, which has not been applied", j.ID, parent.ID).
				WithHint("remit apply %s", parent.ID)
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

// parentInPlace reports whether a parent's change is no obstacle to applying j: it is empty, has been applied, or
// has reached the work tree in some other way.
func parentInPlace(ctx context.Context, h *host.Host, j, parent *job.Job, work *job.Target) bool {
	switch {
	case parent.Tree() == parent.Base.Tree, parent.Applied == parent.Tree():
		return true
	case !j.BuildsOn(parent) || work == nil:
		return parent.HandedOver()
	}
	with, _, err := h.Stacker().Add(ctx, parent, *work, work.Base.Tree)
	return err == nil && with == work.Base.Tree
}

// leavesTested reports whether applying j gives a work tree that checks have run on.
func leavesTested(ctx context.Context, h *host.Host, j *job.Job, work *job.Target) bool {
	if work == nil {
		return false
	}
	next := j.NextApply()
	result, _, err := h.Project(j.Repo).Merge(ctx, next.Before, work.Base.Tree, j.Tree())
	return err == nil && slices.Contains(j.Tested(), result)
}

// apply journals a plan, and carries it out. If a crash left a journal, it
// finishes that plan first.
func apply(ctx context.Context, h *host.Host, c Caller, j *job.Job, finish job.FinishApply) error {
	source, err := findOwn(ctx, h, j.Contract.Mission, j.Repo)
	if err != nil {
		return err
	}
	project, journal := h.Project(j.Repo), j.NextApply()
	plan, err := project.PlanApply(ctx, source, journal.Before, journal.After)
	if errors.Is(err, workspace.ErrConflict) && j.Applying == nil {
		return fault.From(err).
			WithHint("nothing of job %s was written; remit rebase %[1]s has its builder resolve that", j.ID)
	} else if err != nil {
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
	finished, err := h.Apply(lasting, j, finish)
	if err != nil || finished.Applied == finished.Tree() {
		return err
	}
	return apply(ctx, h, c, finished, finish)
}
