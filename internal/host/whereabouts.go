package host

import (
	"context"

	"remit/internal/change"
	"remit/internal/git"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/workspace"
)

// LandedAt returns the commit of one of j's landings that is in the history of tip, or "".
func LandedAt(ctx context.Context, j *job.Job, tip git.ID) (git.ID, error) {
	for _, landing := range j.Landings {
		if there, err := git.User(j.Repo).Contains(ctx, tip, git.ID(landing.Commit)); there || err != nil {
			return git.ID(landing.Commit), err
		}
	}
	return "", nil
}

// MergedAt is [LandedAt] for a change that conflicts with tip, and may have been merged by a squash or a
// rebase. It also finds a commit that names the job, or that has a conflicting file exactly as the landing had
// it.
func MergedAt(ctx context.Context, j *job.Job, tip git.ID, conflicts []change.Path) (git.ID, error) {
	if commit, err := LandedAt(ctx, j, tip); commit != "" || err != nil || j.Landings == nil {
		return commit, err
	}
	filters := []git.Filter{git.ByMessage(change.Trailer(string(j.ID)))}
	for _, landing := range j.Landings {
		path := conflicts[0]
		filters = append(filters, git.ByFile(git.ID(landing.Commit), path), git.ByFile(git.ID(landing.Tip), path))
	}
	return git.User(j.Repo).Find(ctx, git.ID(j.Base.Commit), tip, filters...)
}

// Absorbed reports whether j conflicts with tip only because tip has j's change already, with later edits on
// top.
func Absorbed(ctx context.Context, j *job.Job, tip git.ID, conflicts []change.Path) (bool, error) {
	if len(conflicts) == 0 || tip == "" {
		return false, nil
	}
	commit, err := MergedAt(ctx, j, tip, conflicts)
	if commit == "" && err == nil && j.Applied == j.Tree() {
		commit, err = git.User(j.Repo).Find(ctx, git.ID(j.Base.Commit), tip, git.ByPaths(conflicts, j.AppliedAt))
	}
	return commit != "", err
}

// Uncommitted lists the paths at which j's base differs from its commit, apart from those that j's ancestors
// change. It serves only hints, so it returns nothing if the repository or the commit is gone.
func (h *Host) Uncommitted(ctx context.Context, j *job.Job) []change.Path {
	if j.Base.Commit == "" || j.Tree() == j.Base.Tree || j.State == job.Discarded {
		return nil
	}
	line, _ := h.Stacker().Lineage(ctx, j)
	inherited := map[change.Path]bool{}
	for _, ancestor := range lists.Filter(line, func(other *job.Job) bool { return other != j }) {
		for _, p := range change.Paths(ancestor.Work().Changes) {
			inherited[p] = true
		}
	}
	paths, _ := h.Project(j.Repo).Uncommitted(ctx, workspace.Source{Root: j.Repo}, j.Base)
	return lists.Filter(paths, func(p change.Path) bool { return !inherited[p] })
}
