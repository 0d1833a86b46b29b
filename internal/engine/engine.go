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
	// Notify starts telling the owner of a job, or of its batch.
	Notify func(job.Occasion, *job.Job) error
}

// Ledger returns a job's readable record.
func (e *Engine) Ledger(id job.ID) ledger.Ledger { return ledger.Ledger(e.Data.Ledger(id)) }

// A Tx is a transaction in which events happen. It holds the database's lock,
// so whatever is given one starts no process and writes no file.
type Tx struct {
	*store.Tx
	applied []applied
	// lineMoved is set when a job may have joined the line or freed a slot.
	lineMoved bool
	// unsettled lists the jobs that others may have to react to.
	unsettled []job.ID
	// halted holds, for each batch, the place in applied of the last event after which a job of it no longer moved.
	halted map[job.BatchID]int
	// contracts saves decoding a large mission for each of its jobs.
	contracts map[contract.LeaseID]job.Surroundings
}

// An applied event is one that awaits the commit.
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
func (e *Engine) Update(ctx context.Context, j *job.Job, change func(*Tx, *job.Job) error) (stored *job.Job, err error) {
	err = e.Transact(ctx, j, func(tx *Tx) error {
		if stored, err = tx.Job(ctx, j.ID); err != nil {
			return err
		}
		return change(tx, stored)
	})
	return stored, err
}

// Transact runs change in a transaction about j, which may be new, or its batch.
// An error means that nothing was stored: an effect that fails is a warning on
// its job, and no error.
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

// AwaitLedger returns once the ledger shows all that the store does of j.
func (e *Engine) AwaitLedger(ctx context.Context, j *job.Job) { e.lockLedger(ctx, j, filelock.Share)() }

// ledgerPatience bounds the wait for another process's effects, as it may be suspended.
const ledgerPatience = 10 * time.Second

// lockLedger keeps effects in the order of their events. That matters less than
// the events themselves, which go ahead even without the lock.
func (e *Engine) lockLedger(ctx context.Context, j *job.Job, lock func(context.Context, string) (func(), error)) func() {
	ctx, cancel := context.WithTimeout(ctx, ledgerPatience)
	defer cancel()
	unlock, err := lock(ctx, e.Data.LedgerLock(j))
	if err != nil {
		return func() {}
	}
	return unlock
}

// Upgrade migrates a store of an earlier format, once no supervisor of that
// format is alive. Either way, a job stays as it is, unless it is ready and a
// corrected gate says otherwise.
func (e *Engine) Upgrade(ctx context.Context, alive func(job.SupervisorID) bool) error {
	misjudged := func(j *job.Job) bool {
		_, unmet := j.Evidence().Due()
		return unmet && j.State == job.Ready
	}
	err := e.Store.Upgrade(ctx, alive, new(Tx).run(ctx, func(tx *Tx) error {
		jobs, err := tx.Jobs(ctx, store.JobFilter{})
		for i := 0; i < len(jobs) && err == nil; i++ {
			if misjudged(jobs[i]) {
				err = tx.Apply(ctx, jobs[i], job.Reconsidered{})
			} else {
				err = tx.SaveJob(ctx, jobs[i])
			}
		}
		return err
	}))
	if !errors.Is(err, store.ErrPutOff) {
		return err
	}
	ready, err := e.Store.Jobs(ctx, store.JobFilter{States: []job.State{job.Ready}})
	for _, j := range lists.Filter(ready, misjudged) {
		_, _ = e.Apply(ctx, j, job.Reconsidered{}) // It may have moved on, and accept asks its gates anyway.
	}
	return err
}

// run returns the body of a transaction of the store, which calls change and then settles.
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

// noteRested has the owner told of each batch that this transaction has brought to rest.
func (tx *Tx) noteRested(ctx context.Context) error {
	for id, last := range tx.halted {
		if moving, err := tx.BatchMoving(ctx, id); err != nil {
			return err
		} else if !moving {
			tx.applied[last].effects = append(tx.applied[last].effects, job.Notify{Of: job.BatchRested})
		}
	}
	return nil
}

// Apply applies events that Remit itself has seen to j, and stores it.
func (tx *Tx) Apply(ctx context.Context, j *job.Job, events ...job.Event) error {
	for _, e := range events {
		if err := tx.Act(ctx, j, e, auditOf(j, e)); err != nil {
			return err
		}
	}
	return nil
}

// Act applies an event to j, audits it as entry unless that is zero, and stores j.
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

// Replace has one job take the place of another among the parents of the jobs that are not final.
func (tx *Tx) Replace(ctx context.Context, from, to job.ID) error {
	children, err := tx.OpenChildren(ctx, from)
	for i := 0; i < len(children) && err == nil; i++ {
		err = tx.Apply(ctx, children[i], job.Reparented{From: from, To: to})
	}
	return err
}

// Release frees the jobs that were only put on a discarded one from that.
func (tx *Tx) Release(ctx context.Context, discarded job.ID) error {
	children, err := tx.OpenChildren(ctx, discarded)
	for i := 0; i < len(children) && err == nil; i++ {
		if children[i].WasPutOn(discarded) {
			err = tx.Apply(ctx, children[i], job.Unparented{From: discarded})
		}
	}
	return err
}

// surroundings returns the world around j, as this transaction sees it.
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

// warn records on a job that an effect failed, as far as that can be stored.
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
		_ = workspace.RemoveAll(e.Data.Private(j.ID)) // What stays is left to gc.
		return nil
	default:
		return fmt.Errorf("unknown effect %T", effect)
	}
}
