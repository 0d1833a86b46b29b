package api

import (
	"cmp"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lists"
)

// A Mission is a contract for one repository, with its leases and jobs.
type Mission struct {
	ID        contract.MissionID     `json:"mission"`
	Repo      string                 `json:"repo"`
	Version   int                    `json:"version"`
	Hash      string                 `json:"hash"`
	Status    contract.MissionStatus `json:"status"`
	Expired   bool                   `json:"expired"`
	CreatedAt time.Time              `json:"created_at"`
	ExpiresAt time.Time              `json:"expires_at"`

	Objective string      `json:"objective"`
	Criteria  []Criterion `json:"criteria"`
	// Outstanding names the criteria without an accepted or done job.
	Outstanding []contract.CriterionID `json:"outstanding"`
	NonGoals    []string               `json:"non_goals"`
	// A path must match each scope that is not empty, and no Deny.
	Scope        contract.Patterns `json:"scope"`
	OwnerScope   contract.Patterns `json:"owner_scope"`
	ProjectScope contract.Patterns `json:"project_scope"`
	Deny         contract.Patterns `json:"deny"`
	Checks       []Check           `json:"checks"`
	Review       ReviewPolicy      `json:"review"`
	Limits       Limits            `json:"limits"`

	// Lease is the caller's, or else the newest requester's lease that holds.
	Lease  *contract.LeaseID `json:"lease"`
	Leases []Lease           `json:"leases"`
	Jobs   []JobSummary      `json:"jobs"`
	Next   *Next             `json:"next"`

	// Permitted says in words what the mission's jobs may change.
	Permitted string `json:"-"`
}

// A Criterion is one outcome that a mission needs.
type Criterion struct {
	ID   contract.CriterionID `json:"id"`
	Text string               `json:"text"`
}

// A Check is a command that a change must pass.
type Check struct {
	Name    string            `json:"name"`
	Run     contract.Command  `json:"run"`
	Timeout contract.Duration `json:"timeout"`
	ByAgent bool              `json:"by_agent,omitempty"`
	// Dir is where it runs, if not at the root.
	Dir       change.Path `json:"dir,omitempty"`
	Exclusive bool        `json:"exclusive"`
	// Report matches the JUnit XML that it writes, from Dir.
	Report contract.Patterns `json:"report"`
}

// ChecksOf returns checks as users see them.
func ChecksOf(checks []contract.Check) []Check {
	return each(checks, func(c contract.Check) Check {
		return Check{c.Name, c.Run, c.Timeout, c.ByAgent, c.Dir, !c.Concurrent, lists.OrEmpty(c.Report)}
	})
}

// A ReviewPolicy says how a project's changes are reviewed.
type ReviewPolicy struct {
	By         contract.Reviewer `json:"by"`
	Rounds     int               `json:"rounds"`
	ProbeTests bool              `json:"probe_tests"`
	// Run is true if the host's reviewer has a shell wherever there is a sandbox.
	Run bool `json:"run"`
}

func reviewPolicyOf(p contract.ReviewPolicy) ReviewPolicy {
	return ReviewPolicy{By: p.By, Rounds: p.Rounds, ProbeTests: p.ProbeTests, Run: !p.ReadOnly}
}

// Limits bound each job of a project.
type Limits struct {
	Timeout    contract.Duration `json:"timeout"`
	Turns      int               `json:"turns"`
	Steps      int               `json:"steps"`
	CostUSD    float64           `json:"cost_usd"`
	Parallel   int               `json:"parallel"`
	AgentApply bool              `json:"agent_apply"`
	Patience   contract.Duration `json:"patience,omitempty"`
}

// A MissionList is missions, newest first.
type MissionList struct {
	Missions []Mission `json:"missions"`
	// More is true if there are older ones.
	More bool `json:"more"`
}

// MissionOf returns m as it is seen by the holder of own, which may be empty.
// met lists the criteria that its jobs have fulfilled.
func MissionOf(
	m contract.Mission, leases []contract.Lease, jobs []Job, met []contract.Criterion, own contract.LeaseID, now time.Time,
) Mission {
	terms := m.Terms
	v := Mission{
		ID: m.ID, Repo: m.Repo, Version: m.Version, Hash: m.Hash(), Status: m.Status,
		Expired: !now.Before(m.ExpiresAt), CreatedAt: m.CreatedAt, ExpiresAt: m.ExpiresAt,

		Objective: terms.Objective, Outstanding: lists.OrEmpty(m.Outstanding(met)), NonGoals: lists.OrEmpty(terms.NonGoals),
		Criteria: each(terms.Criteria, func(c contract.Criterion) Criterion { return Criterion(c) }),
		Scope:    lists.OrEmpty(terms.Scope), OwnerScope: lists.OrEmpty(terms.OwnerScope),
		ProjectScope: terms.Policy.Scope, Deny: lists.OrEmpty(terms.Policy.Deny),
		Checks: ChecksOf(slices.Concat(terms.Policy.Checks, terms.Checks)), Limits: Limits(terms.Policy.Limits),
		Review:    reviewPolicyOf(terms.Policy.Review),
		Permitted: m.Bind(contract.Criterion{}, nil).ScopeWith(nil, nil).String(),

		Lease:  orNull(cmp.Or(own, m.Requester(leases, "", now))),
		Leases: each(leases, func(l contract.Lease) Lease { return LeaseOf(m, l, now) }),
		Jobs:   each(jobs, Job.Summary),
	}
	v.Next = v.next()
	return v
}

// A Lease is one holder's time-limited role in one version of a mission.
type Lease struct {
	ID      contract.LeaseID   `json:"lease"`
	Mission contract.MissionID `json:"mission"`
	Version int                `json:"version"`
	Role    contract.Role      `json:"role"`
	Holder  string             `json:"holder"`
	// Criteria is empty if the lease covers all of them.
	Criteria  []contract.CriterionID `json:"criteria"`
	Status    LeaseStatus            `json:"status"`
	ExpiresAt time.Time              `json:"expires_at"`
}

// A LeaseStatus says whether a lease holds.
type LeaseStatus string

// The statuses.
const (
	LeaseActive  LeaseStatus = "active"
	LeaseExpired LeaseStatus = "expired"
	LeaseRevoked LeaseStatus = "revoked"
)

// LeaseOf returns a lease of m as users see it.
func LeaseOf(m contract.Mission, l contract.Lease, now time.Time) Lease {
	v := Lease{
		ID: l.ID, Mission: l.Mission, Version: l.Version, Role: l.Role, Holder: l.Holder,
		Criteria: lists.OrEmpty(l.Criteria), Status: LeaseActive, ExpiresAt: l.ExpiresAt,
	}
	if l.Unrevoked(m) != nil {
		v.Status = LeaseRevoked
	} else if l.Live(m, now) != nil {
		v.Status = LeaseExpired
	}
	return v
}
