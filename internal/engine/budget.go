package engine

import (
	"context"
	"slices"

	"remit/internal/job"
)

// Charge ends the budget of j's batch, if that has one and its jobs have now spent it.
func (tx *Tx) Charge(ctx context.Context, j *job.Job) error {
	budget := j.Budget
	if budget.Limit == 0 || budget.Spent {
		return nil
	}
	cost, err := tx.BatchCost(ctx, j.Batch)
	if budget.Spent = cost >= budget.Limit; err != nil || !budget.Spent {
		return err
	}
	return tx.share(ctx, j, budget)
}

// RenewBudget lets j's batch spend its amount once more, if it has spent it.
func (tx *Tx) RenewBudget(ctx context.Context, j *job.Job) error {
	if !j.Budget.Spent {
		return nil
	}
	cost, err := tx.BatchCost(ctx, j.Batch)
	if err != nil {
		return err
	}
	return tx.share(ctx, j, job.SharedBudget{Amount: j.Budget.Amount, Limit: cost + j.Budget.Amount})
}

// share gives all of j's batch a budget.
func (tx *Tx) share(ctx context.Context, j *job.Job, budget job.SharedBudget) error {
	jobs, err := tx.BatchHistory(ctx, j.Batch)
	if err != nil {
		return err
	}
	jobs[slices.Index(job.IDs(jobs), j.ID)] = j
	for i := 0; i < len(jobs) && err == nil; i++ {
		err = tx.Apply(ctx, jobs[i], job.Budgeted{Budget: budget})
	}
	return err
}
