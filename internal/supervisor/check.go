package supervisor

import (
	"context"
	"errors"
	"fmt"

	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/runner"
)

// check runs the trial that is due.
func (d *driver) check(ctx context.Context) (err error) {
	due, _ := d.job.Evidence().Due()
	trial, tree := due.Trial, due.Trial.Tree
	if trial.Donor != "" {
		if tree, err = d.Project(d.job.Repo).Graft(ctx, trial.Tree, trial.Donor, trial.Paths); err != nil {
			return fmt.Errorf("prepare a trial: %w", err)
		}
	}
	log, err := d.ledger.OpenLog(0)
	if err != nil {
		return err
	}
	log.Line("round %d: %s", d.job.Round.Number, trial.Title)
	req := runner.CheckRequest{Site: runner.SiteOf(d.job), Tree: tree, Checks: trial.Checks}
	results, err := d.steps.Check(ctx, req, d.sink(ctx, log, nil))
	failure, setupFailed := errors.AsType[*runner.SetupError](err)
	if setupFailed && trial.Kind != evidence.OnSnapshot && ctx.Err() == nil {
		// This tree is the host's own mixture, and no fault of the change.
		results, err = evidence.Unrun(trial.Checks, tree, "The setup failed on this tree:\n"+failure.Result.Output), nil
	}
	if err == nil {
		d.saw(job.Checked{Run: evidence.Run{Trial: trial.Kind, Results: results}, Tree: tree})
	}
	return errors.Join(err, log.Close())
}
