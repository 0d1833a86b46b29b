package supervisor

import (
	"context"
	"errors"
	"fmt"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/runner"
	"remit/internal/rust"
)

// check runs the trial that is due.
func (d *driver) check(ctx context.Context) error {
	due, _ := d.job.Evidence().Due()
	trial := due.Trial
	tree, err := d.treeOf(ctx, trial)
	if err != nil {
		return fmt.Errorf("prepare a trial: %w", err)
	}
	log, err := d.ledger.OpenLog(0)
	if err != nil {
		return err
	}
	log.Line("round %d: %s", d.job.Round.Number, trial.Title)
	req := runner.CheckRequest{
		Site: runner.SiteOf(d.job), Tree: tree, Checks: trial.Checks,
		Trial: trial.Kind, Inquiry: trial.Inquiry, Changed: d.job.Work().MayHoldNewTests(),
	}
	results, err := d.steps.Check(ctx, req, d.sink(ctx, log, nil))
	if trial.Kind != evidence.OnSnapshot {
		results, err = runner.SetupFailureAsResults(ctx, req, results, err)
	}
	if err == nil {
		run := trial.Outcome(results)
		d.saw(job.Checked{Run: run, Tree: tree})
		if trial.Kind == evidence.OfProof {
			status, why := run.Proves()
			log.Line("the proof of %s: %s; %s", trial.Finding, status.Phrase(), why)
		}
	}
	return errors.Join(err, log.Close())
}

// treeOf returns the tree that a trial runs on.
func (d *driver) treeOf(ctx context.Context, t evidence.Trial) (change.Tree, error) {
	if t.Donor == "" {
		return t.Tree, nil
	}
	project := d.Project(d.job.Repo)
	tree, err := project.Graft(ctx, t.Tree, t.Donor, t.Paths)
	if err != nil || len(t.Inline) == 0 {
		return tree, err
	}
	spliced := map[change.Path][]byte{}
	for _, p := range t.Inline {
		source, err := project.ReadFile(ctx, t.Tree, p)
		donor, donorErr := project.ReadFile(ctx, t.Donor, p)
		if err := errors.Join(err, donorErr); err != nil {
			return "", err
		}
		spliced[p] = rust.WithTests(source.Data, donor.Data)
	}
	return project.Write(ctx, tree, spliced)
}
