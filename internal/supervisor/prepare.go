package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/runner"
)

func (d *driver) prepare(ctx context.Context) error {
	if obstacle, err := d.inherit(ctx); err != nil {
		return err
	} else if obstacle != nil {
		d.saw(obstacle)
		return nil
	}
	if d.job.Abandoned {
		if err := d.RemoveWorkspaces(d.job); err != nil {
			return err
		}
	}
	if d.job.OnFleet() {
		if err := d.takeSeat(ctx); err != nil {
			return err
		}
	}
	j := d.job
	if err := errors.Join(d.ledger.WriteSpec(j, d.brief), d.ledger.Note("preparing the workspace")); err != nil {
		return err
	}
	if err := d.Claim(ctx, j, layout.Check); err != nil {
		return err
	}
	if j.Lane == contract.Coding {
		if missing, err := d.prepareBuilder(ctx); err != nil {
			return err
		} else if len(missing) > 0 {
			d.saw(job.Unequipped{Results: missing})
			return nil
		}
	}
	d.saw(job.Prepared{})
	return nil
}

// prepareBuilder fills and sets up the builder's workspace. It returns a result for each check whose program
// is missing.
func (d *driver) prepareBuilder(ctx context.Context) ([]evidence.CheckResult, error) {
	site := runner.SiteOf(d.job)
	_, exists := d.Runner.Workspace(site)
	// Only a machine of the fleet can tell whether it still has the workspace.
	filled := d.job.HasWorkspace && (exists || d.job.OnFleet())
	if d.job.HasWorkspace && !exists {
		// Until it is filled, the replacement must not be mistaken for this job's work.
		if err := d.record(ctx, job.WorkspaceGone{}); err != nil {
			return nil, err
		}
	}
	if err := d.Claim(ctx, d.job, layout.Build); err != nil {
		return nil, err
	}
	log, err := d.ledger.OpenLog(0)
	if err != nil {
		return nil, err
	}
	req := runner.PrepareRequest{
		Site: site, Tree: d.job.Tree(), Filled: filled, SkipSetup: d.job.MendsSetup(), Checks: d.job.LooksForPrograms(),
	}
	d.setUp = true
	missing, err := d.steps.Prepare(ctx, req, d.sink(ctx, log, nil))
	return missing, errors.Join(err, log.Close())
}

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
	seated := job.Seated{
		Remote:  job.Remote{Machine: seat.Machine, Label: seat.Label, StopsWithin: contract.Duration(seat.StopsWithin)},
		Sandbox: seat.Sandbox, Model: seat.Models.Model, ReviewModel: seat.Models.ReviewModel,
		Outlook: job.Outlook{Unpriced: seat.Models.Unpriced},
	}
	if name := d.job.Contract.Policy.Profile; name != "" && !seat.HasProfile {
		const unused = "profile %q is not used: machine %s has no such profile that lists this repository"
		seated.Outlook.ProfileUnused = fmt.Sprintf(unused, name, seat.Label)
	}
	if err := d.record(ctx, seated); err != nil {
		return err
	}
	err = d.ledger.Note("running on %s", seat.Label)
	// These warnings depend on the machine, so the requester has not seen them yet.
	for _, w := range d.job.Warnings() {
		if !slices.Contains(known, w) {
			err = errors.Join(err, d.ledger.Note("warning: %s", w.Message))
		}
	}
	return err
}
