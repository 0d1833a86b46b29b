package engine

import (
	"context"

	"remit/internal/job"
)

// Settle applies the consequences of the events so far to other jobs: it wakes children, starts unions and
// joint reviews, and hands out free slots. Every transaction ends with it. Call it sooner to learn whether a
// job that was just queued can start.
func (tx *Tx) Settle(ctx context.Context) error {
	for len(tx.unsettled) > 0 {
		if err := tx.settleBatches(ctx); err != nil {
			return err
		}
	}
	if !tx.lineMoved {
		return nil
	}
	line, err := tx.Line(ctx)
	if err != nil {
		return err
	}
	for _, id := range job.Startable(line) {
		j, err := tx.Job(ctx, id)
		if err != nil {
			return err
		}
		if err := tx.Apply(ctx, j, job.SlotGiven{}); err != nil {
			return err
		}
	}
	tx.lineMoved, tx.unsettled = false, nil // Giving a job its slot has no consequence for other jobs.
	return nil
}

// settleBatches settles parents and children until nothing changes, and then makes one pass over the unions
// and joint reviews of their batches.
func (tx *Tx) settleBatches(ctx context.Context) error {
	joint := map[job.BatchID]bool{}
	for len(tx.unsettled) > 0 {
		j, err := tx.Job(ctx, tx.unsettled[0])
		if err != nil {
			return err
		}
		tx.unsettled = tx.unsettled[1:]
		if j.Joint || j.Integrate {
			joint[j.Batch] = joint[j.Batch] || j.Joint
		}
		if err := tx.settleFamily(ctx, j); err != nil {
			return err
		}
	}
	for id, isJoint := range joint {
		if err := tx.settleBatch(ctx, id, isJoint); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) settleBatch(ctx context.Context, id job.BatchID, joint bool) error {
	// A union waits for all jobs of its batch, so a busy batch, which may be large, need not be read.
	if busy, err := tx.BatchInLine(ctx, id); err != nil || busy && !joint {
		return err
	}
	batch, err := tx.Batch(ctx, id)
	if err != nil {
		return err
	}
	moves := batch.SettleUnion()
	if len(moves) == 0 {
		moves = batch.Sides().Settle()
	}
	return tx.Move(ctx, moves)
}

// settleFamily lets j and its children react to their parents, if they are waiting for them.
func (tx *Tx) settleFamily(ctx context.Context, j *job.Job) error {
	family := []*job.Job{j}
	if !j.State.Active() || j.Delivered() {
		children, err := tx.QueuedChildren(ctx, j.ID)
		if err != nil {
			return err
		}
		family = append(family, children...)
	}
	for _, member := range family {
		if !member.Dispatch.Awaits.OnParents() {
			continue
		}
		parents, err := tx.Parents(ctx, member)
		if err != nil {
			return err
		}
		if e := member.AfterParents(parents); e != nil {
			if err := tx.Apply(ctx, member, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// Move applies each event to its job.
func (tx *Tx) Move(ctx context.Context, moves []job.Move) error {
	for _, m := range moves {
		if err := tx.Apply(ctx, m.Job, m.Event); err != nil {
			return err
		}
	}
	return nil
}
