package supervisor

import (
	"context"

	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/protocol"
	"remit/internal/workspace"
)

// inherit puts the job where it is to be: on its target, and on its parents' work
// as that is now. If the job cannot go on, it returns the event that says so.
func (d *driver) inherit(ctx context.Context) (job.Event, error) {
	j := d.job
	parents, err := d.Store.Parents(ctx, j)
	if err != nil {
		return nil, err
	}
	if !lists.All(parents, (*job.Job).Delivered) {
		return job.Held{For: job.ForParents}, nil // One was revised while this job was in line.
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
		return nil, nil // The builder must first cut it down. The job stays stale.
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

// rebase moves the job as p says. Edits that conflict are left for its builder to make again.
// A file in conflict is as the new base has it. The builder gets its dropped edits as a patch,
// except those to a binary file.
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
	if e.Work, err = d.Inspect(ctx, &moved, change.Snapshot{Tree: p.Tree, Leaks: j.Work().Leaks, Moved: j.Work().Moved}); err != nil {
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
