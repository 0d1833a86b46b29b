package host

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/opencode"
	"remit/internal/runner"
	"remit/internal/workspace"
)

// ChooseWorker chooses the models and variants of a worker. The request comes before the user config. On the
// fleet, what neither chooses is left to the machine that takes the job.
func ChooseWorker(
	ctx context.Context, r *runner.Runner, on contract.Venue, model job.Model, variant job.Variant,
) (job.Worker, error) {
	settings := r.User.OpenCode
	model, named := cmp.Or(model, job.Model(settings.Model)).Split()
	reviewModel, reviewNamed := job.Model(settings.ReviewModel).Split()
	w := job.Worker{
		Executor: contract.ExecutorWorker, Model: model, ReviewModel: reviewModel,
		Variant:       cmp.Or(variant, named, job.Variant(settings.Variant)),
		ReviewVariant: cmp.Or(reviewNamed, job.Variant(settings.ReviewVariant)),
	}
	for _, v := range []job.Variant{w.Variant, w.ReviewVariant} {
		if _, err := job.ParseVariant(string(v)); err != nil {
			return w, err
		}
	}
	if on == contract.Fleet {
		return w, nil
	}
	chosen, err := r.ChooseModels(ctx, model, reviewModel)
	w.Model, w.ReviewModel = chosen.Model, chosen.ReviewModel
	return w, err
}

// CheckModels returns an error unless j's code may be sent to models. The OpenCode settings in both j's base and its
// work tree must allow that, and the variables that the models need must be set.
//
// On the fleet a model may be empty, and the machine that takes j checks the provider's address.
func CheckModels(ctx context.Context, r *runner.Runner, j *job.Job, models ...job.Model) error {
	inBase, err := r.ProjectSettings(ctx, j.Repo, j.Base.Tree)
	inWorkTree, unread := opencode.ReadProjectIn(j.Repo)
	err = cmp.Or(err, unread)
	w := r.Worker()
	for _, model := range models {
		if m, _ := model.Split(); !j.OnFleet() {
			err = cmp.Or(err, w.CheckProject(inBase, m), w.CheckProject(inWorkTree, m), w.CheckVariables(m))
		} else if m != "" {
			err = cmp.Or(err, inBase.Allows(m), inWorkTree.Allows(m))
		}
	}
	return err
}

// RequestFor returns this machine's part of a request that starts or resumes j under s: the credentials, and
// what the requester should be warned of. If model is not empty, it replaces one of j's.
func RequestFor(r *runner.Runner, j *job.Job, s job.Supervisor, model job.Model) job.Request {
	req := job.Request{Supervisor: s, Model: model, Credentials: r.Credentials(j.Repo, j.Contract.Policy)}
	if j.OnFleet() {
		return req // Prices and profiles are those of the machine that takes it.
	}
	req.Outlook.Unpriced = lists.Filter(slices.Compact(append(j.Models(), model)), func(m job.Model) bool {
		return m != "" && !r.Worker().Priced(m)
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
	copied := lists.Map(profile.Copy, func(p change.Path) string { return string(p) })
	a.Read = slices.Concat([]string{"."}, profile.Read, copied)
	if j.Lane != contract.Coding {
		return a // A researcher has tools to read, and no shell.
	}
	a.Read = append(a.Read, "/")
	a.Write = []string{j.Scope().String()}
	network := j.Contract.Policy.Network
	network.Private = network.At(level) == contract.PrivateNetwork
	a.Reach = reach(network)
	hasToken := slices.ContainsFunc([]string{"GH_TOKEN", "GITHUB_TOKEN"}, func(name string) bool {
		return slices.Contains(profile.Env, name) && environ.Get(m.environ, name) != ""
	})
	if hasToken && (!network.Private || network.MayReach("api.github.com")) {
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

// reach returns the needs that a builder can meet on network n. Access to a list of hosts does not count as
// the network.
func reach(n contract.Network) []contract.Need {
	if n.Private && !slices.Contains(n.Allow, contract.AnyPublic) {
		return []contract.Need{contract.NeedShell}
	}
	return []contract.Need{contract.NeedShell, contract.NeedNetwork}
}

// fleetAccess describes what a worker has on any machine of the fleet. No path
// of this machine is among it, and no profile can be counted on.
func fleetAccess(j *job.Job) contract.Access {
	a := contract.NoAccess()
	a.Read = []string{"."}
	if j.Lane == contract.Coding {
		a.Write, a.Reach = []string{j.Scope().String()}, reach(j.Contract.Policy.Network)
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
