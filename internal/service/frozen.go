package service

import (
	"cmp"
	"context"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/runner"
)

// drift compares j's frozen policy with its repository's policy file. A file that cannot be read counts as a
// difference and not as an error, since the job does not need it.
func drift(ctx context.Context, h *host.Host, j *job.Job) contract.Drift {
	var d contract.Drift
	m, _ := h.Store.Mission(ctx, j.Contract.Mission) // An error shows later, when the mission is read again.
	if policy, err := config.LoadPolicy(cmp.Or(m.PolicyFrom, j.Repo)); err != nil {
		d.Differences = []string{"there is a fault to mend first (" + fault.From(err).Message + ")"}
	} else {
		d = j.Contract.Policy.DriftTo(policy)
	}
	if len(d.Differences) > 0 {
		d.Differences = lists.Map(d.Differences, runner.Clean(h.Redactor(j)))
	}
	return d
}

// reload returns m's terms under the current policy file. That may widen them, so it needs the owner's
// consent.
func (s *Service) reload(ctx context.Context, c Caller, m contract.Mission) (contract.Terms, error) {
	// A repository that is gone must not pass for one without a policy.
	source, err := s.reach(ctx, c, m.PolicyRoot())
	if err != nil {
		return contract.Terms{}, err
	}
	policy, err := config.LoadPolicy(source.Root)
	if err != nil {
		return contract.Terms{}, err
	}
	return m.Terms.Under(policy), c.mustOwn("have mission %s take %s as it is now", m.ID, config.ProjectFile)
}

// asResumed returns j as it would run again, under the current version of its mission. If j cannot be bound to
// that version, it returns j itself, and [rebinding] reports why.
func asResumed(ctx context.Context, h *host.Host, j *job.Job) *job.Job {
	m, err := h.Store.Mission(ctx, j.Contract.Mission)
	if err != nil || m.Version == j.Contract.Version {
		return j
	}
	resumed := *j
	if resumed.Contract, err = j.Binding(m); err != nil {
		return j
	}
	return &resumed
}
