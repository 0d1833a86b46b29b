package engine

import (
	"context"
	"slices"

	"remit/internal/job"
)

// Charge marks the budget of j's batch as spent once the batch's cost has reached the limit. It does nothing
// for a batch without a budget.
func (tx *Tx) Charge(ctx context.Context, j *job.Job) error {
	budget := j.Budget
	if budget.Limit == 0 || budget.Spent {
		return nil
	}
	cost, err := tx.BatchCost(ctx, j.Batch)
	if err != nil || cost < budget.Limit {
		return err
	}
	budget.Spent = true
	return tx.setBudget(ctx, j, budget)
}

// RenewBudget lets j's batch spend the budget's amount once more. It does nothing unless the budget is spent.
func (tx *Tx) RenewBudget(ctx context.Context, j *job.Job) error {
	if !j.Budget.Spent {
		return nil
	}
	cost, err := tx.BatchCost(ctx, j.Batch)
	if err != nil {
		return err
	}
	return tx.setBudget(ctx, j, job.SharedBudget{Amount: j.Budget.Amount, Limit: cost + j.Budget.Amount})
}

// setBudget sets the budget of every job in j's batch, and updates j in place.
func (tx *Tx) setBudget(ctx context.Context, j *job.Job, budget job.SharedBudget) error {
	jobs, err := tx.BatchHistory(ctx, j.Batch)
	if err != nil {
		return err
	}
	jobs[slices.Index(job.IDs(jobs), j.ID)] = j
	for _, member := range jobs {
		if err := tx.Apply(ctx, member, job.Budgeted{Budget: budget}); err != nil {
			return err
		}
	}
	return nil
}
