package store

import (
	"context"
	"database/sql"
	"fmt"

	"remit/internal/contract"
	"remit/internal/job"
)

// Line returns the jobs that have or want a slot, in the order in which they asked.
func (r Reader) Line(ctx context.Context) ([]job.Place, error) {
	return collect(ctx, r, func(rows *sql.Rows, p *job.Place) error {
		return rows.Scan(&p.ID, &p.Repo, &p.Running, &p.Machine, &p.Project)
	}, `SELECT id, repo, state = 'running', machine, project FROM jobs WHERE ticket IS NOT NULL ORDER BY ticket, seq`)
}

// An ActiveJob is a queued or running job, as its supervisor keeps track of it.
type ActiveJob struct {
	ID         job.ID
	State      job.State
	Lease      contract.LeaseID
	Supervisor job.SupervisorID
}

func scanActive(rows *sql.Rows, c *ActiveJob) error {
	return rows.Scan(&c.ID, &c.State, &c.Lease, &c.Supervisor)
}

// ActiveUnder lists the active jobs of one supervisor.
func (r Reader) ActiveUnder(ctx context.Context, id job.SupervisorID) ([]ActiveJob, error) {
	return collect(ctx, r, scanActive, `SELECT id, state, lease, supervisor FROM jobs WHERE supervisor = ?`, id)
}

// AllActive lists the active jobs of every supervisor.
func (r Reader) AllActive(ctx context.Context) ([]ActiveJob, error) {
	return collect(ctx, r, scanActive, `SELECT id, state, lease, supervisor FROM jobs WHERE supervisor IS NOT NULL`)
}

// AllRunning lists the running jobs of every supervisor.
func (r Reader) AllRunning(ctx context.Context) ([]ActiveJob, error) {
	return collect(ctx, r, scanActive, `SELECT id, state, lease, supervisor FROM jobs WHERE state = 'running'`)
}

// Supervisors counts the supervisors that have active jobs.
func (r Reader) Supervisors(ctx context.Context) (n int, err error) {
	const query = `SELECT count(DISTINCT supervisor) FROM jobs WHERE supervisor IS NOT NULL`
	if err := r.q.QueryRowContext(ctx, query).Scan(&n); err != nil {
		return 0, r.explain(fmt.Errorf("count the supervisors: %w", err))
	}
	return n, nil
}

// Uncertain lists the jobs whose processes were not all seen gone.
func (r Reader) Uncertain(ctx context.Context) ([]job.ID, error) {
	return column[job.ID](ctx, r, `SELECT id FROM jobs WHERE uncertain = 1`)
}

// CoolingDown returns the active jobs that a provider has refused: those with a [job.Cooldown].
func (r Reader) CoolingDown(ctx context.Context) ([]*job.Job, error) {
	return r.jobs(ctx, `SELECT doc FROM jobs WHERE supervisor IS NOT NULL AND doc -> 'cooldown' IS NOT NULL`)
}
