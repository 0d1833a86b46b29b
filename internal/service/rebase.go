package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/store"
)

// A RebaseRequest asks for a change to be moved.
type RebaseRequest struct {
	// Onto is a revision. The default is the work tree.
	Onto string
	// Tree, if given, must be the job's latest snapshot.
	Tree change.Tree
	Overrides
}

// Rebase moves a job's change onto a new base, and has it checked there. For an accepted job it returns a
// successor. A job that is on that base already stays as it is.
func (s *Service) Rebase(ctx context.Context, c Caller, ref string, req RebaseRequest) (api.Job, error) {
	h, named, err := s.find(ctx, ref)
	if err == nil {
		err = named.IsAt(req.Tree)
	}
	if err != nil {
		return api.Job{}, err
	}
	j, err := h.Store.Latest(ctx, named)
	if err != nil {
		return api.Job{}, err
	}
	id := j.ID
	if repeated := j != named && j.State.Active(); !repeated {
		if id, err = s.rebase(ctx, h, c, j, req.Onto, req.Overrides); err != nil {
			return api.Job{}, err
		}
	}
	return s.show(ctx, h, id)
}

func (s *Service) rebase(
	ctx context.Context, h *host.Host, c Caller, j *job.Job, rev string, overrides Overrides,
) (job.ID, error) {
	if err := j.Rebasable(); err != nil {
		return "", err
	}
	if err := c.mayEnter(j.Repo); err != nil {
		return "", err
	}
	onto, err := s.target(ctx, h, j, rev)
	if err != nil {
		return "", err
	}
	st, stays, err := planRebase(ctx, h, j, onto, overrides)
	switch p, where := st.prospect, targetName(rev); {
	case err != nil || stays:
		return j.ID, err
	case onto.Holds(j) || p.Present(j):
		return "", fault.New(fault.WrongState, "%s has the change of job %s already", where, j.ID).
			WithHint("there is nothing to move; remit run starts another job from there")
	case p.Ancestor != nil:
		const builds = "job %s builds on job %s, which conflicts with %s in %s"
		return "", fault.New(fault.Conflict, builds, j.ID, p.Ancestor.ID, where, change.Brief(p.Conflicts)).
			WithHint("rebase job %s first", p.Ancestor.ID)
	}
	return s.send(ctx, h, c, j, st)
}

// send starts a supervisor for one job's rebase, and returns the job that then moves.
func (s *Service) send(ctx context.Context, h *host.Host, c Caller, j *job.Job, st steering) (id job.ID, err error) {
	err = s.resume(ctx, h, []*job.Job{j}, func(sup job.Supervisor) (err error) {
		sup.Attended = st.attended
		id, err = st.move(ctx, h, c, j, sup)
		return err
	})
	return id, err
}

// RebaseBatch is [Service.Rebase] for each job of a batch whose finished change is not there yet.
func (s *Service) RebaseBatch(ctx context.Context, c Caller, ref, rev string, overrides Overrides) (api.Batch, error) {
	return s.onBatch(ctx, ref, func(h *host.Host, jobs []*job.Job) error {
		if slices.ContainsFunc(jobs, (*job.Job).Moving) {
			return fault.New(fault.WrongState, "cannot rebase batch %s: it is still at work", ref).
				WithHint("remit wait %s, or remit stop %[1]s", ref)
		}
		moving, plans, err := s.planBatch(ctx, h, c, lists.Filter(jobs, (*job.Job).MovesWithBatch), rev, overrides)
		if err != nil || len(moving) == 0 {
			return err
		}
		return s.resume(ctx, h, moving, func(sup job.Supervisor) error {
			for i, j := range moving {
				if _, err := plans[i].move(ctx, h, c, j, sup); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// planBatch returns those of jobs that have to move, with the steering for each. It fails unless c may move
// them all.
func (s *Service) planBatch(
	ctx context.Context, h *host.Host, c Caller, jobs []*job.Job, rev string, overrides Overrides,
) (moving []*job.Job, plans []steering, err error) {
	targets := map[string]*job.Target{}
	for _, j := range jobs {
		if targets[j.Repo] == nil {
			if targets[j.Repo], err = s.target(ctx, h, j, rev); err != nil {
				return nil, nil, err
			}
		}
		st, stays, err := planRebase(ctx, h, j, targets[j.Repo], overrides)
		if err != nil {
			return nil, nil, err
		}
		follows := slices.ContainsFunc(moving, func(parent *job.Job) bool {
			return slices.Contains(j.ParentIDs(), parent.ID) && (j.BuildsOn(parent) || j.State != job.Accepted)
		})
		if stays && !follows || st.to.Onto.Holds(j) || st.prospect.Present(j) {
			continue
		}
		if err := st.permit(c, j); err != nil {
			return nil, nil, err
		}
		moving, plans = append(moving, j), append(plans, st)
	}
	return moving, plans, nil
}

// target captures what j is to move onto: a revision, or if that is empty the work tree.
func (s *Service) target(ctx context.Context, h *host.Host, j *job.Job, rev string) (*job.Target, error) {
	source, err := findOwn(ctx, h, j.Contract.Mission, j.Repo)
	if err != nil {
		return nil, err
	}
	onto := &job.Target{WorkTree: rev == "", At: time.Now()}
	if onto.WorkTree {
		onto.Base, err = h.Project(j.Repo).Capture(ctx, source, s.Withholding(source, j.Contract.Policy))
	} else {
		onto.Base, err = h.Project(j.Repo).CaptureRevision(ctx, source, rev)
	}
	if err != nil {
		return nil, err
	}
	onto.Base.Abridge()
	return onto, nil
}

func targetName(rev string) string {
	if rev == "" {
		return "the work tree"
	}
	return rev
}

// planRebase returns the steering that moves j, and whether j is there already.
func planRebase(
	ctx context.Context, h *host.Host, j *job.Job, onto *job.Target, overrides Overrides,
) (st steering, stays bool, err error) {
	st = steering{verb: job.VerbRebase, Overrides: overrides, to: job.Destination{Onto: onto}}
	if st.prospect, err = h.Stacker().Prospect(ctx, j, onto); err != nil {
		return st, false, err
	}
	parents, err := h.Store.Parents(ctx, j)
	settled := j.State == job.Accepted || j.Descends(parents) && j.Departure == nil && !j.WaitsOnParents()
	return st, st.prospect.Stays(j) && settled, err
}

// move hands j to a supervisor for its rebase, and returns the job that moves: j, or its successor.
func (st steering) move(ctx context.Context, h *host.Host, c Caller, j *job.Job, sup job.Supervisor) (job.ID, error) {
	if j.State != job.Accepted {
		return j.ID, st.dispatch(ctx, h, c, j.ID, sup)
	}
	next := j.Successor(job.ID(host.NewID()))
	req, unfit, err := st.request(ctx, h, next, sup)
	if err != nil {
		return "", err
	}
	brief, err := h.Store.Brief(ctx, j.ID)
	if err != nil {
		return "", err
	}
	return next.ID, create(ctx, h, []*job.Job{next}, []job.Brief{brief}, func(tx *engine.Tx) error {
		c.ttl = next.Allowance.LeaseTTL() + st.Patience
		lease, err := c.leaseFor(ctx, tx, next, req.Rebinding)
		if err != nil {
			return err
		}
		if err := st.permit(c, next); err != nil || unfit != nil {
			return cmp.Or(err, unfit)
		}
		req.Lease, req.By = lease.ID, c.party(lease)
		return storeSuccessor(ctx, tx, next, brief, lease, job.Rebase{Request: req, Destination: st.to})
	})
}

// leaseFor returns the lease for a successor. If the mission was closed, the command line opens another on the
// same terms, as it could for a new job. So an accepted change can always be rebased.
func (c Caller) leaseFor(
	ctx context.Context, tx *engine.Tx, next *job.Job, rebinding *job.Rebinding,
) (contract.Lease, error) {
	m, err := tx.Mission(ctx, next.Contract.Mission)
	if err != nil {
		return contract.Lease{}, err
	}
	if m.Unclosed() == nil || c.Lease != "" || c.agent() {
		_, lease, err := c.request(ctx, tx.Tx, m.ID, next.Contract.Criterion.ID, inForce)
		return lease, err
	}
	m = m.Reopened(newMissionID(), tx.Now)
	next.Contract.Mission = m.ID
	if rebinding != nil {
		rebinding.Contract.Mission = m.ID
	}
	return openMission(ctx, tx.Tx, m, c, 0)
}

// storeSuccessor stores a new job in the place of the accepted one that it supersedes.
func storeSuccessor(
	ctx context.Context, tx *engine.Tx, next *job.Job, brief job.Brief, l contract.Lease, e job.Rebase,
) error {
	accepted, err := tx.Job(ctx, next.Supersedes)
	if err != nil {
		return err
	}
	parents, err := tx.Parents(ctx, next)
	if err != nil {
		return err
	}
	next.Parents = slices.Clone(next.Parents)
	for i, parent := range parents {
		next.Parents[i].ID = parent.ID
	}
	detail := store.Detail{Lease: l.ID, Successor: next.ID}
	entry := store.Event{Kind: store.VerbEvent(job.VerbRebase), Actor: l.Holder, Detail: detail}
	if err := tx.Act(ctx, accepted, job.Replaced{By: next.ID}, entry); err != nil {
		return err
	}
	if err := storeNew(ctx, tx, next, brief, l, e); err != nil {
		return err
	}
	return tx.Replace(ctx, accepted.ID, next.ID)
}

// unlinkDiscarded updates the jobs that refer to one that is being discarded. If it is a successor, the accepted job
// that it superseded takes its place again.
func unlinkDiscarded(ctx context.Context, tx *engine.Tx, discarded *job.Job) error {
	if discarded.Supersedes == "" {
		return tx.Release(ctx, discarded.ID)
	}
	accepted, err := tx.Job(ctx, discarded.Supersedes)
	if err != nil || accepted.SupersededBy != discarded.ID {
		return err
	}
	if err := tx.Apply(ctx, accepted, job.Replaced{}); err != nil {
		return err
	}
	return tx.Replace(ctx, discarded.ID, accepted.ID)
}
