package service

import (
	"cmp"
	"context"
	"errors"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/protocol"
	"remit/internal/runner"
	"remit/internal/store"
)

// RecordVerdict records an outside reviewer's verdict, given as JSON. If the verdict names no tree, it is
// about tree. If it leaves the builder something to mend, the job goes on to its next round.
func (s *Service) RecordVerdict(ctx context.Context, c Caller, ref, text string, tree change.Tree) (api.Job, error) {
	if c.Lease == "" {
		return api.Job{}, fault.New(fault.LeaseRole, "a verdict needs a reviewer's lease").
			WithHint("remit lease grant MISSION --role reviewer --holder NAME, then pass it with --lease")
	}
	if err := fits("the verdict", len(text), contract.MaxText); err != nil {
		return api.Job{}, err
	}
	return s.onLockedJob(ctx, ref, func(h *host.Host, j *job.Job) error {
		verdict, named, err := protocol.ParseVerdict(text, runner.Clean(h.Redactor(j)))
		if err != nil {
			return err
		}
		v := job.Judge{Verdict: verdict, Tree: cmp.Or(named, tree), Drift: drift(ctx, h, j)}
		if _, err := h.Observe(ctx, j); err != nil {
			return err
		}
		if err := recordVerdict(ctx, h, c, j, v); !errors.Is(err, job.ErrNeedsSupervisor) {
			return err
		}
		if err := h.Runner.CheckCredentials(j); err != nil {
			return err
		}
		return s.resume(ctx, h, []*job.Job{j}, func(sup job.Supervisor) error {
			v.Supervisor = sup
			return recordVerdict(ctx, h, c, j, v)
		})
	})
}

func recordVerdict(ctx context.Context, h *host.Host, c Caller, j *job.Job, v job.Judge) error {
	_, err := h.Update(ctx, j, func(tx *engine.Tx, j *job.Job) error {
		lease, err := tx.Lease(ctx, c.Lease)
		if err != nil {
			return err
		}
		m, err := tx.Mission(ctx, j.Contract.Mission)
		if err != nil {
			return err
		}
		if err := c.holds(lease, contract.RoleReviewer, m, j.Contract.Criterion.ID, inForce, tx.Now); err != nil {
			return err
		}
		leases, err := tx.Leases(ctx, m.ID)
		if err != nil {
			return err
		}
		v.Reviewer, v.Builders = c.party(lease), contract.Holders(leases, contract.RoleBuilder)
		detail := store.Detail{Verdict: v.Verdict.Decision, Lease: lease.ID}
		return tx.Act(ctx, j, v, store.Event{Kind: store.JobVerdict, Actor: lease.Holder, Detail: detail})
	})
	return err
}
