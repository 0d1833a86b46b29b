package service

import (
	"context"
	"log/slog"
	"slices"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/workspace"
)

// VerifyBatch is [Service.Verify] for each accepted job of a batch. A path must be just as its
// job has left it, or as all of them leave it together: an edit from elsewhere does not pass.
func (s *Service) VerifyBatch(ctx context.Context, ref, rev string) (api.BatchVerification, error) {
	result := api.BatchVerification{Batch: job.BatchID(ref), PassedOver: []api.Skip{}}
	h, jobs, err := s.findBatch(ctx, ref)
	if err != nil {
		return result, err
	}
	var accepted []*job.Job
	for _, j := range jobs {
		if j.State == job.Accepted {
			accepted = append(accepted, j)
		} else {
			result.PassedOver = append(result.PassedOver, api.SkipOf(j, notAccepted(j)))
		}
	}
	if len(accepted) == 0 {
		return result, fault.New(fault.WrongState, "no task of batch %s was accepted", ref).
			WithHint("remit show %s says what it needs", ref)
	}
	audit, err := readAudit(ctx, h, "", "")
	if err != nil {
		return result, err
	}
	found := matches{}
	for _, j := range accepted {
		if _, done := found[j.ID]; !done {
			own := lists.Filter(accepted, func(other *job.Job) bool { return other.Repo == j.Repo })
			if err := found.inRepository(ctx, h, own, rev); err != nil {
				return result, err
			}
		}
		own := audit
		own.Events = lists.Filter(audit.Events, func(e api.Event) bool { return e.Job == j.ID })
		v := verification(j, rev, own, found[j.ID])
		if altered := inexact(found[j.ID]); v.OK && len(altered) > 0 {
			const cause = "%s holds the change of job %s, and also edits that are not the batch's"
			v.OK, v.Error = false, api.ErrorOf(fault.New(fault.Conflict, cause, altered[0].Path.Display(), j.ID).
				WithHint("remit verify %s allows other edits beside that one change", j.ID))
		}
		result.Add(j, v)
	}
	return result, nil
}

// matches holds, for each job, how a revision compares with the paths that the job changes.
type matches map[job.ID][]workspace.PathMatch

func inexact(paths []workspace.PathMatch) []workspace.PathMatch {
	return lists.Filter(paths, func(p workspace.PathMatch) bool { return p.Status != workspace.Exact })
}

// distance measures how far paths are from all being exact. A path that merely contains its change counts 1,
// and one that differs counts 2.
func distance(paths []workspace.PathMatch) int {
	differs := func(p workspace.PathMatch) bool { return p.Status == workspace.Differs }
	return len(inexact(paths)) + len(lists.Filter(paths, differs))
}

// inRepository adds the jobs of one repository. Each gets its best match: either its change alone, or its
// change in a stack of all the jobs.
func (found matches) inRepository(ctx context.Context, h *host.Host, jobs []*job.Job, rev string) error {
	source, err := findOwn(ctx, h, jobs[0].Contract.Mission, jobs[0].Repo)
	if err != nil {
		return withJobName(jobs[0], err)
	}
	for _, j := range jobs {
		if found[j.ID], err = matchPaths(ctx, h, j, source, rev); err != nil {
			return withJobName(j, err)
		}
	}
	settled := func(j *job.Job) bool { return distance(found[j.ID]) == 0 }
	if lists.All(jobs, settled) {
		return nil
	}
	for _, origin := range origins(ctx, h, source, jobs) {
		stacked, err := matchStack(ctx, h, source, rev, origin, jobs)
		if err != nil {
			return err
		}
		for id, paths := range stacked {
			// On a tie, the stack's match names the guilty path more precisely.
			if distance(paths) <= distance(found[id]) {
				found[id] = paths
			}
		}
		if lists.All(jobs, settled) {
			break
		}
	}
	return nil
}

// origins lists the trees that jobs may have been stacked on: where they began,
// where they were moved to, and where each branch that they landed on began.
func origins(ctx context.Context, h *host.Host, source workspace.Source, jobs []*job.Job) (trees []change.Tree) {
	add := func(tree change.Tree) {
		if !slices.Contains(trees, tree) {
			trees = append(trees, tree)
		}
	}
	var landings []job.Landing
	for i, j := range jobs {
		if j.Onto != nil {
			add(j.Onto.Base.Tree)
		} else if i == 0 || len(j.Parents) == 0 {
			add(j.Base.Tree)
		}
		landings = append(landings, j.Landings...)
	}
	slices.SortStableFunc(landings, func(a, b job.Landing) int { return a.At.Compare(b.At) })
	seen := map[change.Branch]bool{}
	for _, l := range landings {
		if seen[l.Branch] {
			continue
		}
		seen[l.Branch] = true
		if base, err := h.Project(source.Root).CaptureRevision(ctx, source, l.Commit+"^"); err == nil {
			add(base.Tree)
		} else {
			// The owner may have deleted the branch. Leaving an origin out can only make the verdict stricter.
			slog.Debug("cannot find where a landing began", "branch", l.Branch, "error", err)
		}
	}
	return trees
}

// matchStack stacks jobs on origin in order, and compares rev with the result, at the paths that each job
// changes in the stack. A job that does not merge is left out.
func matchStack(
	ctx context.Context, h *host.Host, source workspace.Source, rev string, origin change.Tree, jobs []*job.Job,
) (matches, error) {
	type step struct {
		job    job.ID
		before change.Tree
		paths  []change.Path
	}
	project, stacker, tip := h.Project(source.Root), h.Stacker(), origin
	var steps []step
	for _, j := range jobs {
		next, conflicts, err := stacker.Move(ctx, j, tip)
		if err != nil {
			return nil, err
		} else if len(conflicts) > 0 {
			continue
		}
		before, after := tip, next
		if next == tip {
			before, after = j.Base.Tree, j.Tree() // The origin has its change already.
		}
		files, err := project.Changes(ctx, before, after)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step{j.ID, before, change.Paths(files)})
		tip = next
	}
	// Verify compares only the paths that differ between two trees. Against the origin, a file that one task
	// adds and the next removes would go unseen. So each path is instead reverted to its state before its last
	// change.
	undone := tip
	for _, s := range steps {
		var err error
		if undone, err = project.Graft(ctx, undone, s.before, s.paths); err != nil {
			return nil, err
		}
	}
	compared, err := project.Verify(ctx, source, rev, undone, tip)
	if err != nil {
		return nil, err
	}
	exact := map[change.Path]bool{}
	for _, p := range compared {
		exact[p.Path] = p.Status == workspace.Exact
	}
	stacked := matches{}
	for _, s := range steps {
		stacked[s.job] = lists.Map(s.paths, func(path change.Path) workspace.PathMatch {
			if exact[path] {
				return workspace.PathMatch{Path: path, Status: workspace.Exact}
			}
			return workspace.PathMatch{Path: path, Status: workspace.Differs}
		})
	}
	return stacked, nil
}
