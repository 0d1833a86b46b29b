package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/runner"
)

// fleetDir is a worker's own part of the data directory.
const fleetDir = "fleet"

// standIn returns the empty directory that stands for one of a submitter's repositories on a worker.
// The worker's own files at the path repo are never touched.
func standIn(data, origin, repo string) string {
	sum := sha256.Sum256([]byte(origin + "\x00" + repo))
	return filepath.Join(data, fleetDir, "repos", hex.EncodeToString(sum[:8]))
}

// runnerFor returns the runner for a job, and the stand-in for its repository. The runner has this
// machine's profile of the name that the job asks for, provided that the profile lists the submitter's
// path.
func (h *host) runnerFor(c claim) (*runner.Runner, string) {
	r := *h.Runner
	profile, granted := r.User.Profile(c.Profile, c.Repo)
	r.Origin = &runner.Origin{Repo: c.Repo, Profiles: r.User.Profiles}
	r.User.Profiles = nil
	if granted {
		profile.Repos = config.Repos{"/**"}
		r.User.Profiles = map[string]config.Profile{c.Profile: profile}
	}
	return &r, standIn(r.Dirs.Data, c.Origin, c.Repo)
}

// localise replaces the submitter's paths and settings in req with this machine's, and returns req's site.
func (h *host) localise(c claim, req request) runner.Site {
	here := func(repo string) string { return standIn(h.Runner.Dirs.Data, c.Origin, repo) }
	site, _ := req.site()
	site.Job = c.Job
	site.Repo = here(c.Repo)
	site.Sandbox = h.Sandbox
	site.Base.History = change.History{}
	for i, p := range req.Packs {
		req.Packs[i].Repo = here(p.Repo)
	}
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
