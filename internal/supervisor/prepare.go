package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/lists"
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

// prepareBuilder returns a result for each check whose program is missing.
func (d *driver) prepareBuilder(ctx context.Context) ([]evidence.CheckResult, error) {
	site := runner.SiteOf(d.job)
	_, exists := d.Runner.Workspace(site)
	// Whether a machine of the fleet still has the workspace, only it can tell.
	filled := d.job.HasWorkspace && (exists || d.job.OnFleet())
	if d.job.HasWorkspace && !exists {
		// Until it is filled, what takes its place must not pass for this job's.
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
		Sandbox: seat.Sandbox, Model: seat.Staff.Model, ReviewModel: seat.Staff.ReviewModel,
		Outlook: job.Outlook{Unpriced: seat.Staff.Unpriced},
	}
	if name := d.job.Contract.Policy.Profile; name != "" && !seat.HasProfile {
		const unused = "profile %q is not used: machine %s has no such profile that lists this repository"
		seated.Outlook.ProfileUnused = fmt.Sprintf(unused, name, seat.Label)
	}
	if err := d.record(ctx, seated); err != nil {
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

// inherit puts a job of a batch on its parents' work as that is now. If the
// job cannot go on, it returns the event that says so.
func (d *driver) inherit(ctx context.Context) (job.Event, error) {
	j := d.job
	if j.Batch == "" || len(j.Parents) == 0 {
		return nil, nil
	}
	parents, err := d.Store.Parents(ctx, j)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(parents, func(p *job.Job) bool { return !p.Delivered() }) {
		return job.Held{For: job.ForParents}, nil // One was revised while this job was in line.
	}
	for _, p := range parents {
		if p.Answer != "" {
			d.brief.Context = append(d.brief.Context, job.Document{Name: "the answer of task " + p.Task, Text: p.Answer})
		}
	}
	if j.Descends(parents) {
		return nil, nil
	}

	if len(j.Unsaved()) > 0 && j.Dispatch.Step == job.StepBuild {
		return nil, nil // The builder must first cut it down. The job stays stale.
	}
	return d.rebase(ctx, parents)
}

// rebase merges the parents' changes, and the job's own on top of them.
func (d *driver) rebase(ctx context.Context, parents []*job.Job) (job.Event, error) {
	j, project := d.job, d.Project(d.job.Repo)
	base, conflicts, err := d.mergeAncestors(ctx, parents)
	if err != nil {
		return nil, err
	} else if len(conflicts) > 0 {
		return j.Conflicted(conflicts, false), nil
	}
	tree, redo, err := project.Merge(ctx, j.Base.Tree, base.Tree, j.Tree())
	var lost string
	if err == nil && len(redo) > 0 && j.Dispatch.Step == job.StepBuild {
		// A builder is next, and can make the conflicting edits again.
		if tree, err = project.Graft(ctx, j.Tree(), j.Base.Tree, redo); err == nil {
			lost, _, err = d.inlinePatch(ctx, j, tree, j.Tree())
		}
		if err == nil {
			tree, _, err = project.Merge(ctx, j.Base.Tree, base.Tree, tree)
		}
	}
	if err != nil {
		return nil, err
	} else if tree == "" {
		return j.Conflicted(redo, true), nil
	}
	moved := *j
	moved.Base = base
	work, err := d.Inspect(ctx, &moved, change.Snapshot{Tree: tree, Leaks: j.Work().Leaks, Moved: j.Work().Moved})
	if err != nil {
		return nil, err
	}
	return nil, d.record(ctx, job.Rebased{
		Base: base, Work: work, Conflicts: redo, Lost: lost,
		Parents: lists.Map(parents, func(p *job.Job) job.Parent { return job.Parent{ID: p.ID, Tree: p.Tree()} }),
	})
}

// mergeAncestors returns the tree of the job's first parent in its repository,
// with the change of each other ancestor there merged in.
func (d *driver) mergeAncestors(ctx context.Context, parents []*job.Job) (base change.Base, conflicts []change.Path, err error) {
	base, included := d.job.Base, map[job.ID]bool{}
	first := true
	for _, parent := range parents {
		line, err := d.lineage(ctx, parent, included)
		if err != nil {
			return base, nil, err
		}
		if len(line) > 0 && first {
			base, first = parent.Base, false
			base.Tree = parent.Tree()
			continue
		}
		for _, ancestor := range line {
			base.Tree, conflicts, err = d.Project(ancestor.Repo).Merge(ctx, ancestor.Base.Tree, base.Tree, ancestor.Tree())
			if err != nil || len(conflicts) > 0 {
				return base, conflicts, err
			}
		}
	}
	return base, nil, nil
}

// lineage lists j and those whose changes it holds, oldest first, leaving out
// the included ones and adding the rest to them.
func (d *driver) lineage(ctx context.Context, j *job.Job, included map[job.ID]bool) ([]*job.Job, error) {
	if included[j.ID] || !d.job.BuildsOn(j) {
		return nil, nil
	}
	included[j.ID] = true
	parents, err := d.Store.Parents(ctx, j)
	if err != nil {
		return nil, err
	}
	var line []*job.Job
	for _, parent := range parents {
		older, err := d.lineage(ctx, parent, included)
		if err != nil {
			return nil, err
		}
		line = append(line, older...)
	}
	return append(line, j), nil
}
