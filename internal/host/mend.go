package host

import (
	"context"
	"slices"

	"remit/internal/change"
	"remit/internal/filelock"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/lists"
	"remit/internal/runner"
)

// MendStore checks the object store of a repository, given the repository's jobs, and restores what it can. It
// reports whether there was damage, and returns the jobs whose base or latest snapshot is lost. It changes no
// job.
func MendStore(
	ctx context.Context, r *runner.Runner, repo string, jobs []*job.Job,
) (found bool, lost []*job.Job, err error) {
	data, project := layout.Data(r.Dirs.Data), r.Project(repo)
	release, err := filelock.Share(ctx, data.UseLock(repo))
	if err != nil {
		return false, nil, err
	}
	defer release()
	var trees []change.Tree
	for _, j := range jobs {
		trees = append(trees, j.Trees()...)
	}
	damage, err := project.Mend(ctx, trees)
	isLost := func(j *job.Job) bool {
		return j.State != job.Discarded && len(damage.Lost[j.Base.Tree])+len(damage.Lost[j.Tree()]) > 0
	}
	if err != nil || !slices.ContainsFunc(jobs, isLost) {
		return damage.Found, nil, err
	}
	for _, j := range lists.Filter(jobs, isLost) {
		// If the workspace still holds the snapshot, taking it again restores its objects.
		if unlock, err := filelock.Try(data.JobLock(j.ID)); err == nil {
			if _, exists := r.Workspace(runner.SiteOf(j)); exists && !j.State.Active() {
				_, _ = r.Snapshot(ctx, runner.SiteOf(j)) // The second Mend shows whether this has helped.
			}
			unlock()
		}
	}
	damage, err = project.Mend(ctx, trees)
	return true, lists.Filter(jobs, isLost), err
}
