package service

import (
	"cmp"
	"context"
	"errors"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/protocol"
	"remit/internal/runner"
	"remit/internal/store"
	"remit/internal/supervisor"
)

// errNeedsSupervisor undoes a verdict that turns out to start another round.
var errNeedsSupervisor = errors.New("the job needs a supervisor")

// RecordVerdict records an outside reviewer's verdict, given as JSON. It names
// the tree itself, unless tree does. If it leaves the builder something to
// mend, the job goes on to its next round.
func (s *Service) RecordVerdict(ctx context.Context, c Caller, ref, text string, tree change.Tree) (api.Job, error) {
	if c.Lease == "" {
		return api.Job{}, fault.New(fault.LeaseRole, "a verdict needs a reviewer's lease").
			WithHint("remit lease grant MISSION --role reviewer --holder NAME, then pass it with --lease")
	}
	if err := fits("the verdict", len(text), contract.MaxText); err != nil {
		return api.Job{}, err
	}
	h, found, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	var v job.OutsideVerdict
	if v.Verdict, v.Tree, err = protocol.ParseVerdict(text, runner.Clean(h.Redactor(found))); err != nil {
		return api.Job{}, err
	}
	v.Tree = cmp.Or(v.Tree, tree)
	err = h.WithJob(ctx, found.ID, func(j *job.Job) error {
		if _, err := h.Observe(ctx, j); err != nil {
			return err
		}
		err := recordVerdict(ctx, h, c, j.ID, v, nil)
		if !errors.Is(err, errNeedsSupervisor) {
			return err
		}
		r, level, err := s.ready(ctx, j)
		if err == nil {
			err = cmp.Or(level.Admit(j.Contract.Checks), r.Recognises(j))
		}
		if err != nil {
			return err
		}
		s.provide(ctx, r, j)
		return supervised(r, level, func(d job.Dispatch) error { return recordVerdict(ctx, h, c, j.ID, v, &d) })
	})
	if err != nil {
		return api.Job{}, err
	}
	return s.show(ctx, h, found.ID)
}

func recordVerdict(ctx context.Context, h *supervisor.Host, c Caller, id job.ID, v job.OutsideVerdict, d *job.Dispatch) error {
	_, err := h.Store.UpdateJob(ctx, id, func(tx *store.Tx, j *job.Job) error {
		m, lease, err := tx.Contract(ctx, c.Lease)
		if err != nil {
			return err
		}
		if err := cmp.Or(c.mayEnter(ctx, m.Repo), lease.Permits(contract.RoleReviewer, j.Contract.Mission, j.Contract.Criterion.ID), m.Honours(lease, tx.Now)); err != nil {
			return err
		}
		leases, err := tx.Leases(ctx, m.ID)
		if err != nil {
			return err
		}
		v.Reviewer, v.Builders = c.party(lease), contract.Holders(leases, contract.RoleBuilder)
		round := j.Round.Number
		err = tx.AuditJob(ctx, j, store.Event{Kind: store.JobVerdict, Actor: lease.Holder, Detail: store.Detail{Verdict: v.Decision, Lease: lease.ID}})
		if err != nil {
			return err
		}
		around, err := tx.Surroundings(ctx, j)
		if err != nil {
			return err
		}
		step, err := j.TakeVerdict(v, around, tx.Now)
		switch {
		case err != nil:
			return err
		case step != job.StepNone && d == nil:
			return errNeedsSupervisor
		case step != job.StepNone:
			j.Enqueue(*d, step, tx.Now)
		}
		record := h.Ledger(id)
		return errors.Join(
			record.WriteVerdict(round, j, v.Verdict, lease.Holder),
			record.Note("verdict of %s: %s: %s", lease.Holder, v.Decision, v.Summary),
		)
	})
	return err
}
