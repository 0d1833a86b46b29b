package job

import (
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
)

// A CheckStatus is the outcome of a check.
type CheckStatus string

// The outcomes. Mixed is only ever a summary of several.
const (
	Passed             CheckStatus = "passed"
	CheckFailed        CheckStatus = "failed"
	TimedOut           CheckStatus = "timed_out"
	EnvironmentBlocked CheckStatus = "environment_blocked"
	NotRun             CheckStatus = "not_run"
	Mixed              CheckStatus = "mixed"
)

// A CheckResult is what the host saw when it ran a check on a tree.
type CheckResult struct {
	Name     string            `json:"name"`
	Command  contract.Command  `json:"command"`
	Status   CheckStatus       `json:"status"`
	ExitCode *int              `json:"exit_code"`
	Tree     change.Tree       `json:"tree"`
	Duration contract.Duration `json:"duration"`
	// Output is the tail of what a check that did not pass wrote.
	Output string `json:"output,omitempty"`
	// FailsOnBase is true if it does not pass on the base either.
	FailsOnBase bool `json:"fails_on_base"`
}

func (c CheckResult) failed() bool { return c.Status == CheckFailed || c.Status == TimedOut }

// regressed reports whether the change is what broke c.
func (c CheckResult) regressed() bool { return c.failed() && !c.FailsOnBase }

func (c CheckResult) inconclusive() bool { return c.Status != Passed && !c.failed() }

// Evidence holds the results of the trials of one tree.
type Evidence struct {
	Tree    change.Tree                 `json:"tree,omitempty"`
	Results map[TrialKind][]CheckResult `json:"results,omitempty"`
}

// Results returns the outcome of a trial of the latest snapshot, or nil.
func (j *Job) Results(kind TrialKind) []CheckResult {
	if j.Evidence.Tree != j.Tree() {
		return nil
	}
	return j.Evidence.Results[kind]
}

// Checked takes the results of the trial that [Job.NextTrial] gave.
func (j *Job) Checked(kind TrialKind, results []CheckResult) {
	if j.Evidence.Tree != j.Tree() {
		j.Evidence = Evidence{Tree: j.Tree(), Results: map[TrialKind][]CheckResult{}}
	}
	j.Evidence.Results[kind] = results
	j.Dispatch.Step = stepJudge
}

// Checks returns each check of the contract with its result on the latest
// snapshot. Evidence about any other tree does not count.
func (j *Job) Checks() []CheckResult {
	if j.Lane != contract.Coding {
		return nil
	}
	if j.Results(OnSnapshot) != nil {
		return j.LastChecks()
	}
	checks := make([]CheckResult, len(j.Contract.Checks))
	for i, c := range j.Contract.Checks {
		checks[i] = CheckResult{Name: c.Name, Command: c.Run, Status: NotRun, Tree: j.Tree()}
	}
	return checks
}

// LastChecks returns the results on the tree that was checked last.
func (j *Job) LastChecks() []CheckResult {
	checks := slices.Clone(j.Evidence.Results[OnSnapshot])
	for _, onBase := range j.Evidence.Results[OnBase] {
		c := &checks[slices.IndexFunc(checks, func(c CheckResult) bool { return c.Name == onBase.Name })]
		if onBase.Status == NotRun {
			continue
		}
		c.FailsOnBase = onBase.Status != Passed
		if c.Status == EnvironmentBlocked && onBase.Status != EnvironmentBlocked {
			c.Status = CheckFailed // It ran on the base, so the change broke it.
		}
	}
	return checks
}

// Verification returns the common status of j's checks, or [Mixed].
func (j *Job) Verification() CheckStatus {
	checks := j.Checks()
	if len(checks) == 0 {
		return NotRun
	}
	if slices.ContainsFunc(checks, func(c CheckResult) bool { return c.Status != checks[0].Status }) {
		return Mixed
	}
	return checks[0].Status
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}
