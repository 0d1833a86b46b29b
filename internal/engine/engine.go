// Package engine is the one writer of jobs. It applies events in a transaction,
// together with their audit and all that follows for other jobs, and carries out
// their effects once that is committed.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/filelock"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/ledger"
	"remit/internal/lists"
	"remit/internal/store"
	"remit/internal/workspace"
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

// A Tx is a transaction in which events are applied. It holds the database's lock, so code that is given a Tx
// must start no process and write no file.
type Tx struct {
	*store.Tx
	applied []applied
	// lineMoved is set when a job may have begun to wait for a slot, or has freed one.
	lineMoved bool
	// unsettled lists the jobs that others may have to react to.
	unsettled []job.ID
	// halted holds, for each batch, the index in applied of the last event that brought one of its jobs to a
	// stop: see [job.Job.Moving].
	halted map[job.BatchID]int
	// contracts caches the surroundings by lease, so that a large mission is not decoded for each job.
	contracts map[contract.LeaseID]job.Surroundings
}

// An applied event has changed its job, and has effects that wait for the commit.
type applied struct {
	event   job.Event
	from    job.State
	job     job.Job
	effects []job.Effect
}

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

// run returns the body of a store transaction: it resets tx, calls change, and applies the consequences.
func (tx *Tx) run(ctx context.Context, change func(*Tx) error) func(*store.Tx) error {
	return func(inner *store.Tx) error {
		*tx = Tx{Tx: inner, contracts: map[contract.LeaseID]job.Surroundings{}, halted: map[job.BatchID]int{}}
		if err := change(tx); err != nil {
			return err
		}
		if err := tx.Settle(ctx); err != nil {
			return err
		}
		return tx.noteRested(ctx)
	}
}

// noteRested adds a notification for each batch that this transaction has brought to rest.
func (tx *Tx) noteRested(ctx context.Context) error {
	for id, last := range tx.halted {
		moving, err := tx.BatchMoving(ctx, id)
		if err != nil {
			return err
		}
		if !moving {
			tx.applied[last].effects = append(tx.applied[last].effects, job.Notify{Of: job.BatchRested})
		}
	}
	return nil
}

// Apply applies events that Remit itself has observed to j, audits them, and stores j.
func (tx *Tx) Apply(ctx context.Context, j *job.Job, events ...job.Event) error {
	for _, e := range events {
		if err := tx.Act(ctx, j, e, auditOf(j, e)); err != nil {
			return err
		}
	}
	return nil
}

// Act applies an event to j and stores j. The event is audited as entry, unless entry has no kind.
func (tx *Tx) Act(ctx context.Context, j *job.Job, e job.Event, entry store.Event) error {
	around, err := tx.surroundings(ctx, j)
	if err != nil {
		return err
	}
	before := *j
	effects, err := j.Apply(e, around)
	if err != nil {
		return err
	}
	if j.Batch != "" && before.Moving() && !j.Moving() && !before.Dispatch.Attended {
		tx.halted[j.Batch] = len(tx.applied)
	}
	tx.applied = append(tx.applied, applied{e, before.State, *j, effects})
	if err := tx.audit(ctx, &before, j, entry); err != nil {
		return err
	}
	if j.State != before.State || j.Tree() != before.Tree() || j.Dispatch.Awaits != before.Dispatch.Awaits {
		tx.lineMoved = true
		tx.Wake(before.Dispatch.ID)
		tx.Wake(j.Dispatch.ID)
		tx.unsettled = append(tx.unsettled, j.ID)
	} else if j.Joint && len(j.Facts) > len(before.Facts) {
		tx.unsettled = append(tx.unsettled, j.ID)
	}
	if err := tx.SaveJob(ctx, j); err != nil {
		return err
	}
	if len(j.Parents) > 0 && before.State == job.New || !slices.Equal(j.ParentIDs(), before.ParentIDs()) {
		tx.unsettled = append(tx.unsettled, j.ID)
		return tx.SaveParents(ctx, j)
	}
	return nil
}

// Replace makes the children of job from into children of job to. Children that are final keep their parent.
func (tx *Tx) Replace(ctx context.Context, from, to job.ID) error {
	children, err := tx.OpenChildren(ctx, from)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := tx.Apply(ctx, child, job.Reparented{From: from, To: to}); err != nil {
			return err
		}
	}
	return nil
}

// Release detaches from a discarded job the children that have it as a parent only because they were mended on
// top of it.
func (tx *Tx) Release(ctx context.Context, discarded job.ID) error {
	children, err := tx.OpenChildren(ctx, discarded)
	if err != nil {
		return err
	}
	for _, child := range children {
		if !child.WasPutOn(discarded) {
			continue
		}
		if err := tx.Apply(ctx, child, job.Unparented{From: discarded}); err != nil {
			return err
		}
	}
	return nil
}

// surroundings returns the time, mission, lease and related jobs that j's rules depend on.
func (tx *Tx) surroundings(ctx context.Context, j *job.Job) (job.Surroundings, error) {
	if j.State == job.New {
		return job.Surroundings{Now: tx.Now}, nil
	}
	around, known := tx.contracts[j.Lease]
	if !known {
		m, l, err := tx.Contract(ctx, j.Lease)
		if err != nil {
			return around, err
		}
		around = job.Surroundings{Now: tx.Now, MissionVersion: m.Version, Lapse: m.Honours(l, tx.Now)}
		tx.contracts[j.Lease] = around
	}
	var err error
	around.Kin, err = tx.Kin(ctx, j)
	return around, err
}

// carryOut logs events that were committed, and carries out their effects.
func (e *Engine) carryOut(ctx context.Context, events []applied) {
	for _, a := range events {
		j := &a.job
		slog.Debug("transition", "job", j.ID, "event", job.Name(a.event), "from", a.from, "to", j.State,
			"reason", j.Reason, "round", j.Round.Number, "step", j.Dispatch.Step)
		for _, effect := range a.effects {
			if err := e.do(j, effect); err != nil {
				e.warn(ctx, j.ID, err)
			}
		}
	}
}

// warn records on a job that an effect has failed. If the warning cannot be stored, it is only logged.
func (e *Engine) warn(ctx context.Context, id job.ID, cause error) {
	w := evidence.Warn(job.WarnLedgerIncomplete, "its state is stored, but its ledger is incomplete: %v", cause)
	err := e.Commit(ctx, func(tx *Tx) error {
		j, err := tx.Job(ctx, id)
		if err != nil {
			return err
		}
		return tx.Apply(ctx, j, job.Warned{Warning: w})
	})
	if err != nil {
		slog.Debug("cannot warn", "job", id, "of", cause, "error", err)
	}
}

func (e *Engine) do(j *job.Job, effect job.Effect) error {
	record := e.Ledger(j.ID)
	switch effect := effect.(type) {
	case job.WriteEvidence:
		return record.WriteEvidence(effect.Round, j)
	case job.WriteVerdict:
		return record.WriteVerdict(j, effect)
	case job.Log:
		return record.Note("%s", effect.Text)
	case job.Notify:
		if err := e.Notify(effect.Of, j); err != nil {
			return record.Note("warning: notify has failed for %s: %v", effect.Of, err)
		}
		return nil
	case job.DropSession:
		_ = workspace.RemoveAll(e.Data.Private(j.ID)) // gc removes whatever is left.
		return nil
	default:
		return fmt.Errorf("unknown effect %T", effect)
	}
}
