package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/opencode"
	"remit/internal/runner"
	"remit/internal/sandbox"
	"remit/internal/supervisor"
)

// Locator finds OpenCode and Ponytail as the user has configured.
func (s *Service) Locator(user config.User) opencode.Locator {
	return opencode.Locator{
		Path: user.OpenCode.Path, PonytailDir: user.Ponytail.Dir,
		Self: s.executable, Cache: s.dirs.Cache, Progress: s.progress,
	}
}

// equip gives r its tools, installing them if need be.
func (s *Service) equip(ctx context.Context, r *runner.Runner) (err error) {
	if r.Tools, err = s.Locator(r.User).Find(ctx); err != nil {
		r.Environ = s.environFor(ctx, "npm")
		if r.Tools, err = s.Locator(r.User).Ensure(ctx); err != nil {
			return err
		}
	}
	r.Self, err = supervisor.Pin(s.executable, s.dirs.Cache)
	return err
}

// Confinement returns the strongest sandbox that the user's setting allows
// and a canary has lately proved, and why any stronger one failed.
func (s *Service) Confinement(ctx context.Context, mode contract.Confinement) (level contract.Confinement, failures, err error) {
	return s.confinement(ctx, mode, sandbox.ProofsIn(s.dirs.Cache).Probe)
}

// ProveConfinement is [Service.Confinement] by a canary that runs now.
// If one fails, no later job goes by an earlier proof.
func (s *Service) ProveConfinement(ctx context.Context, mode contract.Confinement) (level contract.Confinement, failures, err error) {
	if level, failures, err = s.confinement(ctx, mode, sandbox.Probe); failures != nil {
		err = cmp.Or(err, sandbox.ProofsIn(s.dirs.Cache).Forget())
	}
	return level, failures, err
}

type probe func(ctx context.Context, self string, candidates ...contract.Confinement) (contract.Confinement, []error)

func (s *Service) confinement(ctx context.Context, mode contract.Confinement, probe probe) (level contract.Confinement, failures, err error) {
	var candidates []contract.Confinement
	switch mode {
	case config.SandboxOff:
		return contract.Unconfined, nil, nil
	case config.SandboxAuto, config.SandboxRequired:
	default:
		candidates = append(candidates, mode)
	}
	proved, errs := probe(ctx, s.executable, candidates...)
	if err := ctx.Err(); err != nil {
		return "", nil, err
	}
	if failures = errors.Join(errs...); proved == contract.Unconfined && config.DemandsSandbox(mode) {
		return "", failures, fault.New(fault.Unavailable, "sandbox = %q, but none works here: %w", mode, failures).
			WithHint(`install bubblewrap, or set sandbox = "auto" in %s`, s.dirs.Config)
	}
	return proved, failures, nil
}

// staff chooses the models of a worker. A requested one, if any, comes first.
func staff(r *runner.Runner, requested string) (job.Worker, error) {
	s, err := r.Staff(job.Model(requested), "")
	return job.Worker{Executor: contract.ExecutorWorker, Model: s.Model, ReviewModel: s.ReviewModel}, err
}

// advise records on j what its requester should know before a token is spent.
func advise(r *runner.Runner, j *job.Job) {
	j.Credentials = r.Credentials(j.Repo, j.Contract.Policy)
	if j.OnFleet() {
		return // Prices and profiles are those of the machine that takes it.
	}
	j.NoticePrices(func(m job.Model) bool { return r.Account.Priced(m, r.Dirs.Cache) })
	j.Notice(job.WarnProfileUnused, "")
	if name := j.Contract.Policy.Profile; name != "" {
		if _, ok := r.User.Profile(name, j.Repo); !ok {
			j.Notice(job.WarnProfileUnused, fmt.Sprintf("profile %q is not used: %s has no such profile that lists this repository", name, r.Dirs.Config))
		}
	}
}

// supervised starts a supervisor and calls assign, which dispatches jobs to it.
func supervised(r *runner.Runner, level contract.Confinement, assign func(job.Dispatch) error) error {
	spawned, err := supervisor.Spawn(r)
	if err != nil {
		return err
	}
	defer spawned.Release()
	return assign(job.Dispatch{Supervisor: spawned.ID, PID: spawned.PID, Capacity: r.User.Parallel, Sandbox: level})
}
