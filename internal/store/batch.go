package store

import (
	"context"
	"fmt"

	"remit/internal/contract"
	"remit/internal/job"
)

// Batch returns the jobs of a batch.
func (r Reader) Batch(ctx context.Context, id job.BatchID) (job.Batch, error) {
	jobs, err := r.BatchHistory(ctx, id)
	return job.BatchOf(jobs), err
}

// BatchHistory returns all the jobs that a batch has had, superseded ones too, oldest first.
func (r Reader) BatchHistory(ctx context.Context, id job.BatchID) ([]*job.Job, error) {
	return r.jobs(ctx, `SELECT doc FROM jobs WHERE batch = ? ORDER BY seq`, id)
}

// BatchInLine reports whether any job of a batch has or wants a slot.
func (r Reader) BatchInLine(ctx context.Context, id job.BatchID) (bool, error) {
	found, err := column[job.ID](ctx, r, `SELECT id FROM jobs WHERE ticket IS NOT NULL AND batch = ? LIMIT 1`, id)
	return len(found) > 0, err
}

// BatchMoving reports whether any job of a batch goes on by itself: see [job.Job.Moving].
func (r Reader) BatchMoving(ctx context.Context, id job.BatchID) (bool, error) {
	const query = `SELECT id FROM jobs
		WHERE batch = ? AND (ticket IS NOT NULL OR state = 'queued' AND doc ->> 'reason' = ?) LIMIT 1`
	found, err := column[job.ID](ctx, r, query, id, job.RateLimited)
	return len(found) > 0, err
}

// BatchCost returns the total cost of a batch, including its superseded jobs.
func (r Reader) BatchCost(ctx context.Context, id job.BatchID) (usd float64, err error) {
	const query = `SELECT total(doc ->> '$.usage.cost_usd') FROM jobs WHERE batch = ?`
	if err := r.q.QueryRowContext(ctx, query, id).Scan(&usd); err != nil {
		return 0, r.explain(fmt.Errorf("add up the cost of batch %s: %w", id, err))
	}
	return usd, nil
}

// BatchMissions returns the missions of a batch, one for each repository.
func (r Reader) BatchMissions(ctx context.Context, id job.BatchID) ([]contract.MissionID, error) {
	return column[contract.MissionID](ctx, r, `SELECT DISTINCT mission FROM jobs WHERE batch = ?`, id)
}
