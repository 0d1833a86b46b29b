package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/runner"
	"remit/internal/workspace"
)

// fleetDir is a worker's own part of the data directory.
const fleetDir = "fleet"

// standIn returns the empty directory that a worker's runner takes for one of a
// submitter's repositories. Whatever the worker has at repo is never touched.
func standIn(data, origin, repo string) string {
	sum := sha256.Sum256([]byte(origin + "\x00" + repo))
	return filepath.Join(data, fleetDir, "repos", hex.EncodeToString(sum[:8]))
}

// runnerFor returns the runner for a job, and the stand-in for its repository.
// It has this machine's profile of that name, if that lists the submitter's path.
func (h *host) runnerFor(c claim) (*runner.Runner, string) {
	r := *h.Runner
	profile, granted := r.User.Profile(c.Profile, c.Repo)
	r.User.Profiles = nil
	if granted {
		profile.Repos = config.Repos{"/**"}
		r.User.Profiles = map[string]config.Profile{c.Profile: profile}
	}
	return &r, standIn(r.Dirs.Data, c.Origin, c.Repo)
}

// localise replaces all in req that is the submitter's, and returns its site.
func (h *host) localise(c claim, req request) runner.Site {
	here := func(repo string) string { return standIn(h.Runner.Dirs.Data, c.Origin, repo) }
	site, _ := req.site()
	site.Job, site.Repo, site.Sandbox, site.Base.History = c.Job, here(c.Repo), h.Sandbox, change.History{}
	if req.Turn != nil {
		for i, p := range req.Turn.Patches {
			req.Turn.Patches[i].Repo = here(p.Repo)
		}
		for i, e := range req.Turn.Exhibits {
			req.Turn.Exhibits[i].Repo = here(e.Repo)
		}
	}
	return *site
}

// restingSessions is how many builders of a repository, and how many researchers,
// may rest with their workspace and session intact, in case they come back.
const restingSessions = 8

// recycle gives a job that has no workspace on one side that of a job which has
// left, and reports whether it did. Whatever keeps one from being taken, a fresh
// checkout will do.
func (h *host) recycle(site runner.Site, side layout.Side) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	project := openProject(h.Runner, site.Repo)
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
		// Each process of a job makes its scratch directory in there.
		private, err := os.Stat(data.Private(id))
		if err != nil || side == layout.Check && slices.Contains(names, layout.Build.Workspace(id)) {
			return take(id) // No session goes with it.
		}
		resting, used[id] = append(resting, id), private.ModTime()
	}
	if len(resting) < restingSessions {
		return false
	}
	oldest := slices.MinFunc(resting, func(a, b job.ID) int { return used[a].Compare(used[b]) })
	_ = workspace.RemoveAll(data.Private(oldest)) // If it comes back, it starts a new session.
	return take(oldest)
}
