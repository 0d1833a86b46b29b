package store

import (
	"context"
	"database/sql"
	"fmt"

	"remit/internal/contract"
	"remit/internal/job"
)

// FillSlots moves waiting jobs into free slots. Every transaction ends with
// it; call it sooner to learn whether a job that was just queued can start.
func (tx *Tx) FillSlots(ctx context.Context) error {
	if err := tx.settle(ctx); err != nil || !tx.lineMoved {
		return err
	}
	tx.lineMoved = false
	line, err := collect(ctx, tx.Reader, func(rows *sql.Rows, p *job.Place) error {
		return rows.Scan(&p.ID, &p.Repo, &p.Running, &p.Machine, &p.Project)
	}, `SELECT id, repo, state = 'running', machine, project FROM jobs WHERE ticket IS NOT NULL ORDER BY ticket, seq`)
	if err != nil {
		return err
	}
	for _, id := range job.Admissible(line) {
		j, err := tx.Job(ctx, id)
		if err != nil {
			return err
		}
		j.Admit(tx.Now)
		if err := tx.SaveJob(ctx, j); err != nil {
			return err
		}
	}
	return nil
}

// A Charge is an active job, as its supervisor keeps track of it.
type Charge struct {
	ID         job.ID
	State      job.State
	Lease      contract.LeaseID
	Supervisor job.SupervisorID
}

func scanCharge(rows *sql.Rows, c *Charge) error {
	return rows.Scan(&c.ID, &c.State, &c.Lease, &c.Supervisor)
}

// Charges lists the active jobs of one supervisor.
func (r Reader) Charges(ctx context.Context, id job.SupervisorID) ([]Charge, error) {
	return collect(ctx, r, scanCharge, `SELECT id, state, lease, supervisor FROM jobs WHERE supervisor = ?`, id)
}

// AllCharges lists the active jobs of every supervisor.
func (r Reader) AllCharges(ctx context.Context) ([]Charge, error) {
	return collect(ctx, r, scanCharge, `SELECT id, state, lease, supervisor FROM jobs WHERE supervisor IS NOT NULL`)
}

// RunningCharges lists the running jobs of every supervisor.
func (r Reader) RunningCharges(ctx context.Context) ([]Charge, error) {
	return collect(ctx, r, scanCharge, `SELECT id, state, lease, supervisor FROM jobs WHERE state = 'running'`)
}

// Supervisors counts the supervisors that have active jobs.
func (r Reader) Supervisors(ctx context.Context) (n int, err error) {
	if err := r.q.QueryRowContext(ctx, `SELECT count(DISTINCT supervisor) FROM jobs WHERE supervisor IS NOT NULL`).Scan(&n); err != nil {
		return 0, fmt.Errorf("count the supervisors: %w", err)
	}
	return n, nil
}

// Uncertain lists the jobs whose processes were not all seen gone.
func (r Reader) Uncertain(ctx context.Context) ([]job.ID, error) {
	return column[job.ID](ctx, r, `SELECT id FROM jobs WHERE uncertain = 1`)
}
