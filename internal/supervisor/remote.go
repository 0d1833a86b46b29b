package supervisor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/proc"
	"remit/internal/runner"
	"remit/internal/store"
)

// takeSeat waits for a machine of the fleet, which then takes the job's steps.
func (d *driver) takeSeat(ctx context.Context) error {
	if err := d.ledger.Note("waiting for a machine of the fleet"); err != nil {
		return err
	}
	seat, err := d.seater(ctx, d.Runner, d.job)
	if err != nil {
		return err
	}
	d.steps, d.leave = seat.Steps, seat.Leave
	known := d.job.Warnings()
	err = d.update(ctx, func(tx *store.Tx, j *job.Job) error {
		j.Seat(seat.Machine, seat.Label, seat.Sandbox, seat.StopsWithin, tx.Now)
		j.Place(job.StepPrepare)
		j.Worker.Model, j.Worker.ReviewModel = seat.Staff.Model, seat.Staff.ReviewModel
		j.NoticePrices(func(m job.Model) bool { return !slices.Contains(seat.Staff.Unpriced, m) })
		j.Notice(job.WarnProfileUnused, "")
		if name := j.Contract.Policy.Profile; name != "" && !seat.HasProfile {
			j.Notice(job.WarnProfileUnused, fmt.Sprintf("profile %q is not used: machine %s has no such profile that lists this repository", name, seat.Label))
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = d.ledger.Note("running on %s", seat.Label)
	// Whoever started the job could not be told of these.
	for _, w := range d.job.Warnings() {
		if !slices.Contains(known, w) {
			err = errors.Join(err, d.ledger.Note("warning: %s", w.Message))
		}
	}
	return err
}

// machineLost returns the outcome of a step whose machine is gone. If the step
// left something, saved records it.
func machineLost(lost *runner.LostError, saved outcome) outcome {
	return func(tx *store.Tx, j *job.Job) error {
		if saved != nil {
			if err := saved(tx, j); err != nil || j.State != job.Running {
				return err
			}
		}
		hint := fmt.Sprintf("remit revise %s goes on from where it stopped, on any machine", j.ID)
		if !lost.StopsBy.IsZero() {
			j.CutOff(lost.StopsBy)
			hint = resumeHint(j)
		}
		j.Rest(job.Ending{State: job.Lost, Detail: lost.Why, Hint: hint}, tx.Now)
		return nil
	}
}

func resumeHint(j *job.Job) string {
	return fmt.Sprintf("%s stops its own processes by %s; after that, remit revise %s goes on from the last snapshot",
		j.Remote.Label, j.Remote.StopsBy.UTC().Format(time.RFC3339), j.ID)
}

// reap stops what is left of j's processes, and reports whether they are gone.
// Those of another machine can only be waited for.
func reap(ctx context.Context, j *job.Job) bool {
	if j.OnFleet() {
		return j.Remote.Stopped(time.Now())
	}
	return proc.Reap(ctx, *j.Process)
}

// keepLeaks adds to s the files that were known to leak, and have not changed:
// the machine that took s need not be the one that knows the credential.
func (d *driver) keepLeaks(ctx context.Context, s *change.Snapshot) error {
	project := d.Project(d.job.Repo)
	for _, path := range d.job.Work.Leaks {
		before, err := project.ReadFile(ctx, d.job.Tree(), path)
		if err != nil {
			return err
		}
		after, err := project.ReadFile(ctx, s.Tree, path)
		if err != nil {
			return err
		}
		if bytes.Equal(before.Data, after.Data) && !slices.Contains(s.Leaks, path) {
			s.Leaks = append(s.Leaks, path)
		}
	}
	return nil
}
