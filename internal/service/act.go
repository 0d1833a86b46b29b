package service

import (
	"context"

	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/store"
)

// An act is a requester's verb on a job.
type act struct {
	verb  job.Verb
	holds validity
	// event returns what happens to the job as it is stored, under the given lease.
	event func(*job.Job, contract.Lease) (job.Event, error)
	// refusal, if set, is returned once the event has been applied, which rolls it back. So the owner is asked
	// for consent only if the act would otherwise succeed.
	refusal error
	// then, if set, follows in the same transaction.
	then   func(*engine.Tx, *job.Job) error
	extend bool
	// patience is as [Overrides.Patience].
	patience contract.Duration
}

// just returns an [act.event] that always gives e.
func just(e job.Event) func(*job.Job, contract.Lease) (job.Event, error) {
	return func(*job.Job, contract.Lease) (job.Event, error) { return e, nil }
}

// do carries out an act in one transaction.
func (c Caller) do(ctx context.Context, h *host.Host, j *job.Job, a act) error {
	_, err := h.Update(ctx, j, func(tx *engine.Tx, j *job.Job) error { return c.act(ctx, tx, j, a) })
	return err
}

// act carries out an act under c's lease, and audits it.
func (c Caller) act(ctx context.Context, tx *engine.Tx, j *job.Job, a act) error {
	c.ttl = j.Allowance.LeaseTTL() + a.patience
	_, lease, err := c.request(ctx, tx.Tx, j.Contract.Mission, j.Contract.Criterion.ID, a.holds)
	if err != nil {
		return err
	}
	event, err := a.event(j, lease)
	if err != nil {
		return err
	}
	detail := store.Detail{Lease: lease.ID, Owner: c.Owner, Extend: a.extend}
	entry := store.Event{Kind: store.VerbEvent(a.verb), Actor: lease.Holder, Detail: detail}
	if err := tx.Act(ctx, j, event, entry); err != nil {
		return err
	}
	if a.extend {
		if err := tx.RenewBudget(ctx, j); err != nil {
			return err
		}
	}
	if a.refusal != nil || a.then == nil {
		return a.refusal
	}
	return a.then(tx, j)
}
