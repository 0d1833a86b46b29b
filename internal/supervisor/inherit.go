package supervisor

import (
	"context"
	"slices"

	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/lists"
)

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

	if len(j.Unsaved()) > 0 {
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
	var lost cappedText
	if err == nil && len(redo) > 0 && j.Dispatch.Step == job.StepBuild {
		// A builder is next, and can make the conflicting edits again.
		if tree, err = project.Graft(ctx, j.Tree(), j.Base.Tree, redo); err == nil {
			err = d.WritePatch(ctx, &lost, j, tree, j.Work())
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
	work, err := d.Inspect(ctx, &moved, change.Snapshot{Tree: tree, Leaks: j.Work().Leaks})
	if err != nil {
		return nil, err
	}
	return nil, d.record(ctx, job.Rebased{
		Base: base, Work: work, Conflicts: redo, Lost: lost.String(),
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
