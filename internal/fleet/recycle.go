package fleet

import (
	"os"
	"slices"
	"time"

	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/runner"
	"remit/internal/workspace"
)

// restingSessions is how many resting builders of a repository keep their workspace and session, in
// case their jobs come back. As many researchers do.
const restingSessions = 8

// recycle hands the workspace of a job that has left this machine to site's job, if that has none on
// the given side. It reports whether it did. Errors are ignored, since a fresh checkout works too.
func (h *host) recycle(site runner.Site, side layout.Side) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	project := h.Runner.Project(site.Repo)
	names, err := project.Workspaces()
	if err != nil || slices.Contains(names, side.Workspace(site.Job)) {
		return false
	}
	take := func(from job.ID) bool {
		return project.Workspace(side.Workspace(from)).Rename(side.Workspace(site.Job)) == nil
	}
	data := layout.Data(h.Runner.Dirs.Data)
	var resting []job.ID
	used := map[job.ID]time.Time{}
	for _, name := range names {
		id, ok := side.Owner(name)
		if !ok || h.jobs[id] != nil {
			continue
		}
		// Each process of a job creates its scratch directory in here, so the time of change is that
		// of the last use.
		private, err := os.Stat(data.Private(id))
		if err != nil || side == layout.Check && slices.Contains(names, layout.Build.Workspace(id)) {
			return take(id) // No session goes with it.
		}
		resting = append(resting, id)
		used[id] = private.ModTime()
	}
	if len(resting) < restingSessions {
		return false
	}
	oldest := slices.MinFunc(resting, func(a, b job.ID) int { return used[a].Compare(used[b]) })
	_ = workspace.RemoveAll(data.Private(oldest)) // If that job comes back, it starts a new session.
	return take(oldest)
}
