package contract

import "slices"

// A Binding is the part of one version of a mission that one job works under.
type Binding struct {
	Mission    MissionID `json:"mission"`
	Version    int       `json:"version"`
	Hash       string    `json:"hash"`
	Objective  string    `json:"objective"`
	Criterion  Criterion `json:"criterion"`
	NonGoals   []string  `json:"non_goals,omitempty"`
	Scope      Patterns  `json:"scope,omitempty"`
	OwnerScope Patterns  `json:"owner_scope,omitempty"`
	// Checks are the owner's, then the mission's, then the job's own.
	Checks []Check `json:"checks,omitempty"`
	Policy Policy  `json:"policy"`
}

// Bind returns the binding of a job that serves c and adds its own checks.
func (m Mission) Bind(c Criterion, own []Check) Binding {
	checks := slices.Concat(m.Terms.Policy.Checks, m.Terms.Checks)
	return Binding{
		Mission: m.ID, Version: m.Version, Hash: m.Hash(),
		Objective: m.Terms.Objective, Criterion: c, NonGoals: m.Terms.NonGoals,
		Scope: m.Terms.Scope, OwnerScope: m.Terms.OwnerScope,
		Checks: append(checks, nameChecks(own, checks)...), Policy: m.Terms.Policy,
	}
}

// Lacking returns the checks that b does not run already.
func (b Binding) Lacking(checks []Check) []Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c Check) bool { return slices.ContainsFunc(b.Checks, c.RunsAs) })
}

// With returns b with more checks of the job's own.
func (b Binding) With(own []Check) Binding {
	b.Checks = slices.Concat(b.Checks, nameChecks(own, b.Checks))
	return b
}
