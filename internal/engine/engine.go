// Package engine is the one writer of jobs. It applies events in a transaction,
// together with their audit and all that follows for other jobs, and carries out
// their effects once that is committed.
package engine

import (
	"context"
	"errors"
	"time"

	"remit/internal/filelock"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/ledger"
	"remit/internal/lists"
	"remit/internal/store"
)

// An Engine changes the jobs of one data directory. It is safe for concurrent use.
type Engine struct {
	Store *store.Store
	Data  layout.Data
	// Notify starts the owner's notify command for a job or its batch, and does not wait for it.
	Notify func(job.Occasion, *job.Job) error
}

// Ledger returns a job's readable record.
func (e *Engine) Ledger(id job.ID) ledger.Ledger { return ledger.Ledger(e.Data.Ledger(id)) }

// Apply applies events to a job in a transaction of their own, and returns the
// job as they left it.
func (e *Engine) Apply(ctx context.Context, j *job.Job, events ...job.Event) (*job.Job, error) {
	return e.Update(ctx, j, func(tx *Tx, j *job.Job) error { return tx.Apply(ctx, j, events...) })
}

// Update calls change with the job as it is stored, in a transaction, and
// returns the job as change left it.
func (e *Engine) Update(
	ctx context.Context, j *job.Job, change func(*Tx, *job.Job) error,
) (stored *job.Job, err error) {
	err = e.Transact(ctx, j, func(tx *Tx) error {
		if stored, err = tx.Job(ctx, j.ID); err != nil {
			return err
		}
		return change(tx, stored)
	})
	return stored, err
}

// Transact runs change in a transaction, while it holds the ledger lock of j or of j's batch. The job need not
// be stored yet.
//
// An error means that nothing was stored. An effect that fails after the commit is no error, but becomes a
// warning on its job.
func (e *Engine) Transact(ctx context.Context, j *job.Job, change func(*Tx) error) error {
	defer e.lockLedger(ctx, j, filelock.Lock)()
	return e.Commit(ctx, change)
}

// Commit is [Engine.Transact] for events that add nothing to a ledger.
func (e *Engine) Commit(ctx context.Context, change func(*Tx) error) error {
	tx := new(Tx)
	if err := e.Store.Update(ctx, tx.run(ctx, change)); err != nil {
		return err
	}
	e.carryOut(context.WithoutCancel(ctx), tx.applied)
	return nil
}

// AwaitLedger waits until j's ledger has caught up with the events that are committed.
func (e *Engine) AwaitLedger(ctx context.Context, j *job.Job) { e.lockLedger(ctx, j, filelock.Share)() }

// ledgerLockTimeout bounds the wait for the ledger lock, whose holder may be suspended.
const ledgerLockTimeout = 10 * time.Second

// lockLedger takes the lock that keeps effects in the order of their events, and returns its release. If the
// lock cannot be had, the caller goes ahead without it: events matter more than the order of effects.
func (e *Engine) lockLedger(
	ctx context.Context, j *job.Job, lock func(context.Context, string) (func(), error),
) func() {
	ctx, cancel := context.WithTimeout(ctx, ledgerLockTimeout)
	defer cancel()
	unlock, err := lock(ctx, e.Data.LedgerLock(j))
	if err != nil {
		return func() {}
	}
	return unlock
}

// Upgrade migrates a store of an earlier format, unless a supervisor of that format is still alive. In both
// cases it reconsiders each ready job that fails a gate of this release. Other jobs keep their state.
func (e *Engine) Upgrade(ctx context.Context, alive func(job.SupervisorID) bool) error {
	misjudged := func(j *job.Job) bool {
		_, unmet := j.Evidence().Due()
		return unmet && j.State == job.Ready
	}
	err := e.Store.Upgrade(ctx, alive, new(Tx).run(ctx, func(tx *Tx) error {
		jobs, err := tx.Jobs(ctx, store.JobFilter{})
		if err != nil {
			return err
		}
		for _, j := range jobs {
			if misjudged(j) {
				err = tx.Apply(ctx, j, job.Reconsidered{})
			} else {
				err = tx.SaveJob(ctx, j)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
	if !errors.Is(err, store.ErrPutOff) {
		return err
	}
	ready, err := e.Store.Jobs(ctx, store.JobFilter{States: []job.State{job.Ready}})
	for _, j := range lists.Filter(ready, misjudged) {
		_, _ = e.Apply(ctx, j, job.Reconsidered{}) // The job may have moved on, and accept checks the gates anyway.
	}
	return err
}
