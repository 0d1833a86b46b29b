package supervisor

import (
	"context"
	"errors"
	"fmt"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/runner"
	"remit/internal/store"
)

func (d *driver) prepare(ctx context.Context) (outcome, error) {
	if waiting, err := d.inherit(ctx); waiting != nil || err != nil {
		return waiting, err
	}
	if d.job.OnFleet() {
		if err := d.takeSeat(ctx); err != nil {
			return nil, err
		}
	}
	j := d.job
	if err := errors.Join(d.ledger.WriteSpec(j, d.brief), d.ledger.Note("preparing the workspace")); err != nil {
		return nil, err
	}
	if err := d.claim(ctx, j, layout.Check); err != nil {
		return nil, err
	}
	if j.Lane == contract.Coding {
		if err := d.prepareBuilder(ctx); err != nil {
			return nil, err
		}
		d.warming = !j.OnFleet() && len(j.Contract.Policy.Setup.Commands) == 0
	}
	return func(_ *store.Tx, j *job.Job) error {
		j.Prepared()
		return nil
	}, nil
}

func (d *driver) prepareBuilder(ctx context.Context) error {
	site := runner.SiteOf(d.job)
	_, exists := d.Runner.Workspace(site)
	// Whether a machine of the fleet still has the workspace, only it can tell.
	filled := d.job.HasWorkspace && (exists || d.job.OnFleet())
	if d.job.HasWorkspace && !exists {
		// Until it is filled, what takes its place must not pass for this job's.
		err := d.update(ctx, func(_ *store.Tx, j *job.Job) error {
			j.HasWorkspace = false
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := d.claim(ctx, d.job, layout.Build); err != nil {
		return err
	}
	log, err := d.ledger.OpenLog(0)
	if err != nil {
		return err
	}
	req := runner.PrepareRequest{Site: site, Tree: d.job.Tree(), Filled: filled, SkipSetup: d.job.MendsSetup()}
	d.setUp = true
	return errors.Join(d.steps.Prepare(ctx, req, d.sink(ctx, log, nil)), log.Close())
}

// setupFailed returns the outcome of any step whose setup did not pass.
func setupFailed(result job.CheckResult, stopped bool) outcome {
	return func(tx *store.Tx, j *job.Job) error {
		if j.Setup = &result; !stopped {
			j.Rest(j.SetupFailure(), tx.Now)
		}
		return nil
	}
}

var trialTitles = map[job.TrialKind]string{
	job.OnSnapshot: "checking the change",
	job.OnBase:     "running what failed on the base",
	job.OldTests:   "checking the change against the base's tests",
	job.NewTests:   "running the new tests without the rest of the change, where they should fail",
}

func (d *driver) check(ctx context.Context) (outcome, error) {
	trial, _ := d.job.NextTrial()
	tree := trial.Tree
	if trial.Donor != "" {
		var err error
		if tree, err = d.Project(d.job.Repo).Graft(ctx, trial.Tree, trial.Donor, trial.Paths); err != nil {
			return nil, fmt.Errorf("prepare a trial: %w", err)
		}
	}
	log, err := d.ledger.OpenLog(0)
	if err != nil {
		return nil, err
	}
	log.Line("round %d: %s", d.job.Round.Number, trialTitles[trial.Kind])
	results, err := d.steps.Check(ctx, runner.CheckRequest{Site: runner.SiteOf(d.job), Tree: tree, Checks: trial.Checks}, d.sink(ctx, log, nil))
	if failure, ok := errors.AsType[*runner.SetupError](err); ok && trial.Kind != job.OnSnapshot && ctx.Err() == nil {
		// This tree is the host's own mixture, and no fault of the change.
		results, err = trial.Unrun(tree, failure.Result), nil
	}
	if err = errors.Join(err, log.Close()); err != nil {
		return nil, err
	}
	return func(tx *store.Tx, j *job.Job) error {
		j.Checked(trial.Kind, results)
		statuses := map[string]job.CheckStatus{}
		for _, r := range results {
			statuses[r.Name] = r.Status
		}
		return audit(ctx, tx, j, store.JobChecked, store.Detail{Trial: trial.Kind, Tree: tree, Checks: statuses})
	}, nil
}

// audit records something that the host saw, even if the step was stopped.
func audit(ctx context.Context, tx *store.Tx, j *job.Job, kind store.EventKind, detail store.Detail) error {
	return tx.AuditJob(context.WithoutCancel(ctx), j, store.Event{Kind: kind, Actor: store.Host, Detail: detail})
}
