package evidence

import (
	"slices"

	"remit/internal/contract"
	"remit/internal/lists"
	"remit/internal/suite"
)

// WarnFlaky means that a check has both failed and passed on this snapshot, and then passed again.
// Way out: Fix the [flaky tests](flaky.md) that the message names.
const WarnFlaky WarningCode = "flaky"

var flakeKind = kind{facts: []Body{Insisted{}}, since: byTest, unmet: unmetRepeat, warnings: warnOfFlakes}

// Insisted says that the builder handed in again the snapshot that it was to mend.
type Insisted struct{}

// Type implements [Body].
func (Insisted) Type() Type { return "insisted" }

// WorthAnotherLook reports whether to judge again a snapshot that the builder has handed in unchanged. A failure may
// be a flake, and the owner can waive a gate only after a review.
func (c Case) WorthAnotherLook() bool {
	failed := slices.ContainsFunc(c.CheckResults(), CheckResult.Failed)
	return !c.Work().Forbidden() && (failed || len(c.Silenced()) > 0 && !c.Reviewed())
}

// awaitsRetry reports whether a check has failed, and has not run since the builder insisted.
func (c Case) awaitsRetry() bool {
	_, insisted := last(c.Facts, func(k Key, _ Insisted) bool { return k == c.Key })
	_, ran := last(c.Facts, func(k Key, r Run) bool { return k == c.Key && r.Trial == OnSnapshot })
	return insisted > ran && slices.ContainsFunc(c.CheckResults(), CheckResult.Failed)
}

// rerun returns a trial of the snapshot that repeats the checks whose results match.
func (c Case) rerun(title string, matches func(CheckResult) bool) Trial {
	results := c.CheckResults()
	checks := Needed(c.Checks, func(check contract.Check) bool { return matches(results[indexOf(results, check.Name)]) })
	return Trial{Kind: OnSnapshot, Title: title, Checks: checks, Tree: c.Tree}
}

// history returns every result of a check in one kind of trial of the latest snapshot, oldest first.
func (c Case) history(trial TrialKind, name string) (results []CheckResult) {
	for key, run := range Each[Run](c.Facts) {
		if i := indexOf(run.Results, name); key == c.Key && run.Trial == trial && i >= 0 {
			results = append(results, run.Results[i])
		}
	}
	return results
}

// unmetRepeat asks that a pass which follows a failure be repeated once.
func unmetRepeat(c Case) []Requirement {
	passedOnce := func(r CheckResult) bool {
		runs := c.history(OnSnapshot, r.Name)
		return passed(r) && !r.Flaky && len(runs) > 1 && runs[len(runs)-2].Failed()
	}
	doubtful := lists.Filter(c.CheckResults(), passedOnce)
	if len(doubtful) == 0 {
		return nil
	}
	return []Requirement{{
		Gate: ChecksFailed, Why: "check " + doubtful[0].Name + " has failed on it, and has passed only once since",
		Remedy: RunTrial, Trial: c.rerun("repeating a pass that followed a failure", passedOnce),
	}}
}

func warnOfFlakes(c Case) (warnings []Warning) {
	for _, result := range c.CheckResults() {
		onBase := c.history(OnBase, result.Name)
		if len(onBase) > 1 && !passed(onBase[0]) && passed(onBase[len(onBase)-1]) {
			continue // The base went from failing to passing too, so the cause was the environment.
		}
		runs := c.history(OnSnapshot, result.Name)
		flaked, tests := false, suite.List{}
		for _, run := range runs {
			flaked = flaked || run.Flaky || run.Failed() && slices.ContainsFunc(runs, passed)
			if failing := run.tally().Failing; run.Failed() && failing.Total > 0 {
				tests = failing
			}
		}
		switch {
		case flaked && tests.Total > 0:
			const flaky = "check %s has both failed and passed on this tree; what failed was %s"
			warnings = append(warnings, Warn(WarnFlaky, flaky, result.Name, tests.Brief(briefly)))
		case flaked:
			const flaky = "check %s has both failed and passed on this tree, and named no failing test"
			warnings = append(warnings, Warn(WarnFlaky, flaky, result.Name))
		}
	}
	return warnings
}

// How many tests are named in a line, and in the detail of a finding.
const (
	briefly  = 5
	inDetail = 40
)
