package engine

import (
	"context"
	"slices"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/store"
)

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
