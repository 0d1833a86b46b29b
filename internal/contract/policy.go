// Package contract holds the rules that bound a job: the owner's policy,
// missions that narrow it, leases, scope, lanes and admission. It does no I/O.
package contract

import (
	"slices"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/fault"
)

// A Policy is what the owner decided in a repository's .remit.toml.
// A mission freezes a copy of it.
type Policy struct {
	Scope Patterns `json:"scope"`
	Deny  Patterns `json:"deny,omitempty"`
	// Profile names a profile of the user config.
	Profile  string       `json:"profile,omitempty"`
	Checks   []Check      `json:"checks,omitempty"`
	Setup    Recipe       `json:"setup,omitzero"`
	Services []Service    `json:"services,omitempty"`
	Network  Network      `json:"network,omitzero"`
	Review   ReviewPolicy `json:"review"`
	// AllowSecrets lists where secret-like names and key shapes are fine.
	AllowSecrets Patterns    `json:"allow_secrets,omitempty"`
	Guard        GuardPolicy `json:"guard,omitzero"`
	Limits       Limits      `json:"limits"`
}

// A Check is a command that the host runs on a snapshot.
type Check struct {
	Name    string   `json:"name"`
	Run     Command  `json:"run"`
	Timeout Duration `json:"timeout"`
	// ByAgent is true if it was not the owner who wrote the command.
	ByAgent bool `json:"by_agent,omitempty"`
	// Dir is where it runs, and empty for the root.
	Dir change.Path `json:"dir,omitempty"`
	// Concurrent is true if it may run beside other jobs' checks on one network.
	Concurrent bool `json:"concurrent,omitempty"`
	// Report matches the JUnit XML files that it writes, from Dir.
	Report Patterns `json:"report,omitempty"`
}

// RunsAs reports whether two checks run the same command in the same place, whatever their names.
func (c Check) RunsAs(other Check) bool { return c.Run == other.Run && c.Dir == other.Dir }

// A Service is a server that is up for each builder's turn and each set of checks.
type Service struct {
	Name string  `json:"name"`
	Run  Command `json:"run"`
	// Ready passes once the service answers, which it must within Timeout.
	Ready   Command  `json:"ready"`
	Timeout Duration `json:"timeout"`
}

// RecipeLabel names a recipe's commands where results are named after their checks.
const RecipeLabel = "setup"

// ServiceLabel names a service where results are named after their checks.
func ServiceLabel(name string) string { return "service " + name }

// A Recipe prepares a workspace before any model is called.
// One without commands does nothing.
type Recipe struct {
	Commands []Command `json:"commands,omitempty"`
	// Check succeeds while the commands' output is in place.
	Check Command `json:"check,omitempty"`
	// The recipe runs again when a file among Lockfiles or Inputs changes.
	Lockfiles Patterns `json:"lockfiles,omitempty"`
	Inputs    Patterns `json:"inputs,omitempty"`
	// Keep lists the ignored paths that a recycled workspace may keep.
	Keep    Patterns `json:"keep,omitempty"`
	Timeout Duration `json:"timeout,omitempty"`
}

// DependsOn reports whether p is one of r's lockfiles or inputs.
func (r Recipe) DependsOn(p change.Path) bool { return r.Lockfiles.Covers(p) || r.Inputs.Covers(p) }

// A Reviewer says whose approval a job needs.
type Reviewer string

// The reviewers that a policy can name.
const (
	ByWorker  Reviewer = "worker"  // the host's own reviewer
	ByOutside Reviewer = "outside" // the holder of a reviewer's lease
)

// A ReviewPolicy shapes the review loop.
type ReviewPolicy struct {
	By     Reviewer `json:"by"`
	Rounds int      `json:"rounds"`
	// ProbeTests enables the extra runs that expose weakened or empty tests.
	ProbeTests bool `json:"probe_tests"`
	// ReadOnly denies the host's reviewer the shell that it has wherever there is a sandbox.
	ReadOnly bool `json:"read_only,omitempty"`
}

// A GuardPolicy says what a main agent may still do by itself.
type GuardPolicy struct {
	Allow       Patterns `json:"allow,omitempty"`
	AllowCommit bool     `json:"allow_commit,omitempty"`
}

// Limits bound each job of a project.
type Limits struct {
	Timeout Duration `json:"timeout"`
	Turns   int      `json:"turns"`
	Steps   int      `json:"steps"`
	CostUSD float64  `json:"cost_usd"`
	// Parallel is how many of the project's jobs may run at once.
	Parallel int `json:"parallel"`
	// AgentApply is false if only the owner may apply a change.
	AgentApply bool `json:"agent_apply"`
	// Patience is how long a job may wait for its provider, in all.
	Patience Duration `json:"patience,omitempty"`
}

// DefaultCommandTimeout bounds a check or a recipe that names no timeout.
const DefaultCommandTimeout = Duration(10 * time.Minute)

// DefaultServiceTimeout bounds the start of a service that names no timeout.
const DefaultServiceTimeout = Duration(time.Minute)

// DefaultPolicy is the policy of a repository without a .remit.toml.
func DefaultPolicy() Policy {
	return Policy{
		Scope:  Patterns{"**"},
		Review: ReviewPolicy{By: ByWorker, Rounds: 5, ProbeTests: true},
		Limits: Limits{
			Timeout: Duration(45 * time.Minute), Turns: 30, Steps: 500, CostUSD: 10,
			Parallel: 4, AgentApply: true,
		},
	}
}

// Withholds reports whether a new file at path stays out of snapshots.
func (p Policy) Withholds(path change.Path) bool {
	return path.SecretLike() && !p.AllowSecrets.Covers(path)
}

// A Confinement is the level of a sandbox: the means by which it confines.
type Confinement string

// The levels. An unconfined command still gets its private home, its reduced
// environment and its keeper.
const (
	Bubblewrap Confinement = "bubblewrap"
	Landlock   Confinement = "landlock"
	Seatbelt   Confinement = "seatbelt"
	Unconfined Confinement = "none"
)

// Weaker returns the weaker of two levels. If c is empty, it returns other.
func (c Confinement) Weaker(other Confinement) Confinement {
	if c == "" || c == Bubblewrap || other == Unconfined {
		return other
	}
	return c
}

// MayRun returns an error unless the checks may run at level c:
// only the owner's commands run outside a sandbox.
func (c Confinement) MayRun(checks []Check) error {
	if c == Unconfined && slices.ContainsFunc(checks, func(check Check) bool { return check.ByAgent }) {
		return fault.New(fault.InvalidArgument, "checks from an agent are refused where there is no sandbox").
			WithHint("leave them out, or ask the owner to add them to .remit.toml or to install bubblewrap")
	}
	return nil
}

// A Venue says where the steps of a job run.
type Venue string

// The venues.
const (
	Local Venue = "local" // the machine that the job was started on
	Fleet Venue = "fleet" // any machine that runs remit-fleet worker
)

// ParseVenue reads a venue in any letter case. Empty text gives fallback.
func ParseVenue(text string, fallback Venue) (Venue, error) {
	switch v := Venue(strings.ToLower(text)); v {
	case "":
		return fallback, nil
	case Local, Fleet:
		return v, nil
	}
	return "", fault.New(fault.InvalidArgument, "a job cannot run on %.40q", text).WithHint("choose local or fleet")
}
