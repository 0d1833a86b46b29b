package store

import (
	"context"
	"errors"
	"fmt"

	"remit/internal/fault"
	"remit/internal/job"
)

// damaged returns the error for a database that is not as it was written.
func (r Reader) damaged(cause error) error {
	return fault.New(fault.Unavailable, "%s is damaged: %w", r.path, cause).
		WithHint("restore it from a backup, or move it away with its -wal and -shm files to start afresh; " +
			"each job's ledger, in jobs/ beside it, holds its diff")
}

// Check reads the whole database, and returns its jobs unless it is damaged.
func (r Reader) Check(ctx context.Context) ([]*job.Job, error) {
	if format, err := r.format(ctx); err != nil || format == 0 {
		return nil, r.explain(err)
	}
	problems, err := column[string](ctx, r, "PRAGMA integrity_check(1)")
	if err != nil {
		return nil, err
	}
	if problems[0] != "ok" {
		return nil, r.damaged(fmt.Errorf("SQLite reports %q", problems[0]))
	}
	jobs, jobsErr := r.Jobs(ctx, JobFilter{})
	_, missionsErr := r.Missions(ctx, MissionFilter{})
	return jobs, errors.Join(jobsErr, missionsErr)
}
