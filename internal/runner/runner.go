// Package runner runs one step of a job on this machine: preparing its
// workspaces, one turn, or one set of checks.
//
// Requests and results are plain values that survive JSON. What happens on
// the way goes to a [Sink]. A runner decides nothing about the job, and has
// no access to the store. All text that it hands out is redacted and printable.
package runner

import (
	"context"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/opencode"
	"remit/internal/workspace"
)

// A Runner holds what is particular to this machine and its user.
type Runner struct {
	Dirs    config.Dirs
	User    config.User
	Tools   opencode.Tools
	Account opencode.Account
	// Self is Remit's executable, and Environ the user's environment.
	Self    string
	Environ []string
	// Program is the remit executable that the user called. Unlike Self, it is known before
	// the tools are located, and an upgrade may replace it.
	Program string
	// Supervisor is the program that supervises the jobs, if that is not Self.
	Supervisor string
	// Origin is set if the job came from another machine.
	Origin *Origin
}

func (r *Runner) data() layout.Data { return layout.Data(r.Dirs.Data) }

// Project returns the store and the workspaces of a repository.
func (r *Runner) Project(repo string) *workspace.Project {
	return workspace.OpenProject(r.data().Project(repo)).Of(repo)
}

// A Site says for which job a step runs, and under what rules.
type Site struct {
	Job     job.ID
	Repo    string
	Base    change.Base
	Policy  contract.Policy
	Sandbox contract.Confinement
	// Moved is the [change.Snapshot.Moved] of the job's latest snapshot.
	Moved []change.File `json:",omitempty"`
}

// SiteOf returns the site of j's steps.
func SiteOf(j *job.Job) Site {
	return Site{
		Job: j.ID, Repo: j.Repo, Base: j.Base, Policy: j.Contract.Policy, Sandbox: j.Dispatch.Sandbox,
		Moved: j.Work().Moved,
	}
}

// Steps takes the steps of a job, one at a time. A [Runner] does so on this
// machine, and its methods say what a caller may rely on. Trees that a step is
// given, or returns, are in this machine's store.
type Steps interface {
	Prepare(context.Context, PrepareRequest, Sink) ([]evidence.CheckResult, error)
	Turn(context.Context, TurnRequest, Sink) (TurnResult, error)
	Check(context.Context, CheckRequest, Sink) ([]evidence.CheckResult, error)
	ExhibitDir(job.ID, Exhibit) string
}

// Models are those that a machine would use for a job.
type Models struct {
	Model, ReviewModel job.Model
	// Unpriced lists the models among these whose price the machine does not know.
	Unpriced []job.Model
}

// ChooseModels chooses the models of a job. model and reviewModel are the ones asked for, and either may be
// empty. It first completes r's account, which may take a request to a company's server.
func (r *Runner) ChooseModels(ctx context.Context, model, reviewModel job.Model) (Models, error) {
	account, err := r.Account.Complete(ctx)
	if err != nil {
		return Models{}, err
	}
	r.Account = account
	builder, err := r.Account.ChooseModel(model, job.Model(r.User.OpenCode.Model))
	if err != nil {
		return Models{}, err
	}
	reviewer, err := r.Account.ChooseModel(reviewModel, job.Model(r.User.OpenCode.ReviewModel), builder)
	s := Models{Model: builder, ReviewModel: reviewer}
	for _, m := range []job.Model{builder, reviewer} {
		if !r.Worker().Priced(m) {
			s.Unpriced = append(s.Unpriced, m)
		}
	}
	return s, err
}
