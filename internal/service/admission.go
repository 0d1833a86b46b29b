package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/runner"
)

// admit compares what the task needs with what its worker would really have.
func (st *start) admit(ctx context.Context) error {
	j := st.job
	access := st.access(st.runner, j, st.level)
	for _, need := range st.needs {
		// An ignored or secret-like file is in the repository, but not in the copy.
		if file, ok := need.Reads(); ok && !filepath.IsAbs(file) {
			held, err := st.host.Project(j.Repo).Holds(ctx, j.Base.Tree, change.Path(file))
			if err != nil {
				return err
			}
			if _, err := os.Lstat(filepath.Join(j.Repo, file)); err == nil && !held && !slices.Contains(access.Read, file) {
				access.Hidden = append(access.Hidden, file)
			}
		}
	}
	j.Admission = contract.Candidate{Lane: j.Lane, Access: access, Scope: j.Scope()}.Admit(st.needs, st.callerHas)
	return nil
}

// access describes what the job's worker can read, write and reach.
func (s *Service) access(r *runner.Runner, j *job.Job, level contract.Confinement) contract.Access {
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
		return slices.Contains(profile.Env, name) && s.getenv(name) != ""
	}) {
		a.Reach = append(a.Reach, contract.NeedGitHub)
	}
	if level != contract.Unconfined {
		a.Hidden = append(r.Hidden(j.Repo), s.getenv("HOME"))
	}
	if level == contract.Bubblewrap {
		a.Hidden = append(a.Hidden, "/tmp", "/var/tmp", "/run")
	}
	return a
}

// declined returns the ending of a job that admission does not launch.
func declined(a contract.Admission) job.Ending {
	hints := map[contract.Decision]string{
		contract.ParentPath: "the caller has that, and does this part itself",
		contract.AskUser:    "ask the owner to grant it, with a profile in the user config or a wider scope",
		contract.Limitation: "no setting gives a worker that; tell the user",
	}
	return job.Ending{
		State: job.Declined, Reason: job.Reason(a.Decision),
		Detail: fmt.Sprintf("nothing was launched: the worker would lack %v", a.Missing), Hint: hints[a.Decision],
	}
}
