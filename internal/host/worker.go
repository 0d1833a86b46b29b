package host

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/runner"
	"remit/internal/workspace"
)

// ChooseWorker chooses the models of a worker. A requested one, if any, comes
// first. On the fleet, what neither the request nor the user config chooses is
// left to the machine that takes the job.
func ChooseWorker(r *runner.Runner, on contract.Venue, requested job.Model) (job.Worker, error) {
	w := job.Worker{Executor: contract.ExecutorWorker}
	if on == contract.Fleet {
		w.Model = cmp.Or(requested, job.Model(r.User.OpenCode.Model))
		w.ReviewModel = job.Model(r.User.OpenCode.ReviewModel)
		return w, nil
	}
	staff, err := r.Staff(requested, "")
	w.Model, w.ReviewModel = staff.Model, staff.ReviewModel
	return w, err
}

// RequestFor returns what this machine adds to a request that sets j going under
// s, perhaps with another model: what its requester should know beforehand.
func RequestFor(r *runner.Runner, j *job.Job, s job.Supervisor, model job.Model) job.Request {
	req := job.Request{Supervisor: s, Model: model, Credentials: r.Credentials(j.Repo, j.Contract.Policy)}
	if j.OnFleet() {
		return req // Prices and profiles are those of the machine that takes it.
	}
	req.Outlook.Unpriced = lists.Filter(slices.Compact(append(j.Models(), model)), func(m job.Model) bool {
		return m != "" && !r.Account.Priced(m, r.Dirs.Cache)
	})
	name := j.Contract.Policy.Profile
	if _, ok := r.User.Profile(name, j.Repo); name != "" && !ok {
		const unused = "profile %q is not used: %s has no such profile that lists this repository"
		req.Outlook.ProfileUnused = fmt.Sprintf(unused, name, r.Dirs.Config)
	}
	return req
}

// Access describes what the job's worker can read, write and reach.
func (m *Machine) Access(r *runner.Runner, j *job.Job, level contract.Confinement) contract.Access {
	if j.OnFleet() {
		return fleetAccess(j)
	}
	profile, _ := r.User.Profile(j.Contract.Policy.Profile, j.Repo)
	a := contract.NoAccess()
	a.Read = slices.Concat([]string{"."}, profile.Read, lists.Map(profile.Copy, func(p change.Path) string { return string(p) }))
	if j.Lane != contract.Coding {
		return a // A researcher has tools to read, and no shell.
	}
	a.Read = append(a.Read, "/")
	a.Write = []string{j.Scope().String()}
	a.Reach = []contract.Need{contract.NeedShell, contract.NeedNetwork}
	if slices.ContainsFunc([]string{"GH_TOKEN", "GITHUB_TOKEN"}, func(name string) bool {
		return slices.Contains(profile.Env, name) && environ.Get(m.environ, name) != ""
	}) {
		a.Reach = append(a.Reach, contract.NeedGitHub)
	}
	if level != contract.Unconfined {
		a.Hidden = append(r.Hidden(j.Repo), m.Home())
	}
	if level == contract.Bubblewrap {
		a.Hidden = append(a.Hidden, "/tmp", "/var/tmp", "/run")
	}
	return a
}

// fleetAccess describes what a worker has on any machine of the fleet. No path
// of this machine is among it, and no profile can be counted on.
func fleetAccess(j *job.Job) contract.Access {
	a := contract.NoAccess()
	a.Read = []string{"."}
	if j.Lane == contract.Coding {
		a.Write, a.Reach = []string{j.Scope().String()}, []contract.Need{contract.NeedShell, contract.NeedNetwork}
	}
	return a
}

// Withholding returns which untracked files stay out of a base: the secret-like
// ones and, in a repository that holds the user's home, all its dot files.
func (m *Machine) Withholding(source workspace.Source, policy contract.Policy) func(change.Path) bool {
	home, err := filepath.EvalSymlinks(m.Home())
	if err == nil {
		home, err = filepath.Rel(source.Root, home)
	}
	if err != nil || !filepath.IsLocal(home) {
		return policy.Withholds
	}
	dotFiles := strings.TrimPrefix(home+"/.", "./")
	return func(p change.Path) bool { return strings.HasPrefix(string(p), dotFiles) || policy.Withholds(p) }
}
