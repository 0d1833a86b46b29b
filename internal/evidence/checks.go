package evidence

import (
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lists"
	"remit/internal/suite"
)

// ChecksFailed means that a check has not passed on this snapshot.
// Way out: Run `remit revise JOB` to have the change fixed, or `remit review JOB` to run the checks again.
// Waiver: By the check's name, if it ran.
const ChecksFailed Gate = "checks_failed"

// WarnFailsOnBase means that a check also fails without the change.
// Way out: Fix the check, or waive it if it has nothing to do with the task.
const WarnFailsOnBase WarningCode = "fails_on_base"

var checksKind = kind{facts: []Body{Run{}}, unmet: unmetChecks, warnings: warnOfChecks}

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
	// Withheld is what the check may have lacked, if it did not pass.
	Withheld Withheld `json:"withheld,omitzero"`
	// Copies lists what the check may have tested in place of Tree, if it passed.
	Copies []Copy `json:"copies,omitempty"`
	// Tests is nil if no runner was recognised, here or on the base.
	Tests *suite.Tally `json:"tests,omitempty"`
	// Flaky is true if it failed first, and then passed twice.
	Flaky bool `json:"flaky,omitempty"`
}

// Phrase returns s as words that can follow the name of a check.
func (s CheckStatus) Phrase() string {
	switch s {
	case TimedOut:
		return "timed out"
	case EnvironmentBlocked:
		return "cannot run here"
	case NotRun:
		return "has not run on it"
	default:
		return string(s)
	}
}

// Failed reports whether c ran and did not pass.
func (c CheckResult) Failed() bool { return c.Status == CheckFailed || c.Status == TimedOut }

// Regressed reports whether the change is what broke c.
func (c CheckResult) Regressed() bool { return c.Failed() && !c.FailsOnBase }

// Inconclusive reports whether c says nothing about the tree.
func (c CheckResult) Inconclusive() bool { return c.Status != Passed && !c.Failed() }

// LastLine returns the end of c's output, which usually names the cause.
func (c CheckResult) LastLine() string {
	text := strings.TrimSpace(c.Output)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

func passed(c CheckResult) bool { return c.Status == Passed }

// CheckResults returns each check with its result on the latest snapshot.
func (c Case) CheckResults() []CheckResult {
	checks := c.Results(OnSnapshot)
	if checks == nil {
		return Unrun(c.Checks, c.Tree, "")
	}
	for i, r := range checks {
		if r.Tests != nil {
			checks[i].Tests = new(c.tests(r.Name))
		}
	}
	for _, onBase := range c.Results(OnBase) {
		i := slices.IndexFunc(checks, func(r CheckResult) bool { return r.Name == onBase.Name })
		if i < 0 || passed(checks[i]) || onBase.Status == NotRun {
			continue
		}
		checks[i].FailsOnBase = onBase.Status != Passed
		if checks[i].Status == EnvironmentBlocked && onBase.Status != EnvironmentBlocked {
			checks[i].Status = CheckFailed // It ran on the base, so the change broke it.
		}
	}
	return checks
}

// LastChecked returns c if the latest snapshot has been checked. Otherwise it returns the case of the tree that was
// checked last, which is the tree that the builder has to mend.
func (c Case) LastChecked() Case {
	facts := c.sinceRecheck()
	_, i := last(facts, func(k Key, r Run) bool {
		return k.Base == c.Base && k.Contract == c.Contract && r.Trial == OnSnapshot
	})
	if i >= 0 && c.Results(OnSnapshot) == nil {
		c.Key = facts[i].Key
	}
	return c
}

// LastResults returns the results of [Case.LastChecked], if there are any.
func (c Case) LastResults() []CheckResult {
	if c = c.LastChecked(); c.Results(OnSnapshot) == nil {
		return nil
	}
	return c.CheckResults()
}

// Passed returns the results of checks on the latest snapshot, and reports whether all of them passed. The checks may
// be another job's, so they are matched by command and directory.
func (c Case) Passed(checks []contract.Check) (results []CheckResult, all bool) {
	for _, check := range checks {
		i := slices.IndexFunc(c.Checks, check.RunsAs)
		if i < 0 || !passed(c.result(OnSnapshot, c.Checks[i].Name)) {
			return nil, false
		}
		results = append(results, c.result(OnSnapshot, c.Checks[i].Name))
	}
	return results, true
}

// Fixes reports whether a check passes on the latest snapshot, and did not on the base.
func (c Case) Fixes(check contract.Check) bool {
	onBase := c.result(OnBase, check.Name)
	return passed(c.result(OnSnapshot, check.Name)) && onBase.Status != "" && !passed(onBase)
}

// Verification returns the common status of the checks, or [Mixed].
func (c Case) Verification() CheckStatus {
	checks := c.CheckResults()
	if len(checks) == 0 {
		return NotRun
	}
	if !lists.All(checks, func(r CheckResult) bool { return r.Status == checks[0].Status }) {
		return Mixed
	}
	return checks[0].Status
}

func unmetChecks(c Case) []Requirement {
	r := Requirement{Gate: ChecksFailed}
	results := c.CheckResults()
	var causes []string
	for _, result := range results {
		if passed(result) || c.waived(ChecksFailed, result.Name) {
			continue
		}
		causes = append(causes, "check "+result.Name+" "+result.Status.Phrase())
		if result.Status != NotRun {
			r.Waivable = append(r.Waivable, result.Name)
		}
	}
	r.Why = lists.Brief(causes)
	switch {
	case len(causes) == 0:
		return nil
	case c.Results(OnBase) == nil:
		r.Remedy, r.Trial = RunTrial, c.baseTrial()
	case c.Results(OnSnapshot) == nil:
		r.Remedy = RunTrial
		r.Trial = Trial{Kind: OnSnapshot, Title: "checking the change", Checks: c.Checks, Tree: c.Tree}
	case c.awaitsRetry():
		r.Remedy, r.Trial = RunTrial, c.rerun("running what failed once more", CheckResult.Failed)
	case slices.ContainsFunc(results, CheckResult.Regressed):
		r.Remedy = Mend
	case slices.ContainsFunc(results, CheckResult.Failed):
		r.Remedy = Address // It may have nothing to do with the task, and then a review is not wasted.
	default:
		r.Remedy = Install
	}
	return []Requirement{r}
}

func warnOfChecks(c Case) (warnings []Warning) {
	for _, result := range c.CheckResults() {
		if result.FailsOnBase {
			warnings = append(warnings, Warn(WarnFailsOnBase, "check %s does not pass on the base either", result.Name))
		}
	}
	return append(warnings, warnOfCopies(c)...)
}
