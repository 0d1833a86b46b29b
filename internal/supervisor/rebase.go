package supervisor

import (
	"context"

	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/protocol"
	"remit/internal/workspace"
)

// inherit moves the job onto its target and its parents' current work, if it is not there yet. If the job
// cannot go on, it returns the event that says why.
func (d *driver) inherit(ctx context.Context) (job.Event, error) {
	j := d.job
	parents, err := d.Store.Parents(ctx, j)
	if err != nil {
		return nil, err
	}
	if !lists.All(parents, (*job.Job).Delivered) {
		return job.Held{For: job.ForParents}, nil // A parent was revised while this job was queued.
	}
	for _, p := range parents {
		if p.Answer != "" {
			d.brief.Context = append(d.brief.Context, job.Document{Name: "the answer of " + p.Name(), Text: p.Answer})
		}
	}
	if j.Departure == nil && j.Descends(parents) {
		return nil, nil
	}
	if len(j.Unsaved()) > 0 && j.Dispatch.Step == job.StepBuild {
		return nil, nil // The builder must first shrink its unsaved change. The job stays stale.
	}
	p, err := d.Stacker().Prospect(ctx, j, nil)
	if err != nil {
		return nil, err
	}
	if p.Ancestor != nil && job.AnyAwaitsUnion(parents) {
		return job.Held{For: job.ForParentsUnion}, nil
	}
	if p.Ancestor != nil || len(p.Conflicts) > 0 && !j.MayRedo() {
		return j.Conflicted(p), nil
	}
	return nil, d.rebase(ctx, p, parents)
}

// rebase moves the job as p describes. A file in conflict takes its content from the new base, and the builder
// has to make those edits again. It gets them as a patch, except for edits to binary files.
func (d *driver) rebase(ctx context.Context, p job.Prospect, parents []*job.Job) (err error) {
	j, project := d.job, d.Project(d.job.Repo)
	own := workspace.Change{Base: j.Base.Tree, Tree: j.Tree()}
	e := job.Rebased{
		Base: p.Base, Conflicts: p.Conflicts,
		Parents: lists.Map(parents, func(p *job.Job) job.Parent {
			return job.Parent{ID: p.ID, Tree: p.Tree(), Added: j.WasPutOn(p.ID)}
		}),
	}
	if len(p.Conflicts) > 0 {
		e.Kept, p.Tree, err = project.Salvage(ctx, own, p.Base.Tree, p.Conflicts)
	} else if j.Evidence().Approved() {
		e.SamePatch, err = project.SamePatch(ctx, own, workspace.Change{Base: p.Base.Tree, Tree: p.Tree})
	}
	if err != nil {
		return err
	}
	moved := *j
	moved.Base = p.Base
	snapshot := change.Snapshot{Tree: p.Tree, Leaks: j.Work().Leaks, Moved: j.Work().Moved}
	if e.Work, err = d.Inspect(ctx, &moved, snapshot); err != nil {
		return err
	}
	return d.record(ctx, e)
}

// handRebases adds to a builder's handout what has changed under its work since it last delivered.
func (d *driver) handRebases(ctx context.Context, h *handout) (err error) {
	j, rebases := d.job, d.job.Evidence().Rebases()
	if len(rebases) == 0 {
		return nil
	}
	h.Rebase = new(protocol.Rebase)
	if h.Rebase.Underneath, err = d.patch(ctx, h, "underneath.patch", j, rebases[0].From.Base, j.Base.Tree); err != nil {
		return err
	}
	for _, r := range rebases {
		if len(r.Conflicts) == 0 {
			continue
		}
		lost, err := d.patch(ctx, h, "dropped-"+r.From.Tree.Short()+".patch", j, r.Kept, r.From.Tree)
		if err != nil {
			return err
		}
		h.Rebase.Dropped = append(h.Rebase.Dropped, protocol.Dropped{Conflicts: r.Conflicts, Patch: lost})
	}
	return nil
}
