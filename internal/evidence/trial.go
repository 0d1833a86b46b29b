package evidence

import (
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lint"
	"remit/internal/lists"
	"remit/internal/review"
	"remit/internal/suite"
)

// A TrialKind says what a run of the checks is meant to show.
type TrialKind string

// The trials.
const (
	OnBase     TrialKind = "base"      // what passed and what failed before?
	OnSnapshot TrialKind = "snapshot"  // does the change pass?
	OldTests   TrialKind = "old_tests" // does it pass the tests as they were?
	NewTests   TrialKind = "new_tests" // do the new tests pass without it?
	Unreached  TrialKind = "unreached" // does it pass the base's failing tests that OldTests did not reach?
	OfProof    TrialKind = "proof"     // do a reviewer's tests fail on it?
)

// A Trial is a run of checks on Tree, with Paths as they are in Donor,
// and with Donor's tests in the source files that Inline lists.
type Trial struct {
	Kind TrialKind
	// Title says in the log what is being done.
	Title         string
	Checks        []contract.Check
	Tree, Donor   change.Tree
	Paths, Inline []change.Path
	// Finding is the one whose proof this is.
	Finding review.FindingID
	Inquiry
}

// An Inquiry says what a trial wants to know of single tests.
type Inquiry struct {
	// Afresh is true if what is known of the base may no longer hold.
	Afresh bool `json:",omitempty"`
	// Focus, if set, lists the only files whose tests need to run.
	Focus []change.Path `json:",omitempty"`
	// Silent names the checks that are known to give no report.
	Silent []string `json:",omitempty"`
	// Reproduced lists the tests of a proof that failed when it was first run.
	Reproduced []suite.Test `json:",omitempty"`
	// Unrelated lists the tests that fail without a proof too.
	Unrelated []suite.Test `json:",omitempty"`
}

// Needed returns the wanted checks, and the earlier checks that may build something they use. Linters build nothing.
func Needed(checks []contract.Check, wanted func(contract.Check) bool) (needed []contract.Check) {
	for _, c := range slices.Backward(checks) {
		if wanted(c) || len(needed) > 0 && !lint.Only(c) {
			needed = append(needed, c)
		}
	}
	slices.Reverse(needed)
	return needed
}

// Unrun returns the results of checks that did not run on a tree.
func Unrun(checks []contract.Check, tree change.Tree, why string) []CheckResult {
	return lists.Map(checks, func(c contract.Check) CheckResult {
		return CheckResult{Name: c.Name, Command: c.Run, Status: NotRun, Tree: tree, Output: why}
	})
}

// A Run is the outcome of a trial.
type Run struct {
	Trial   TrialKind     `json:"trial"`
	Results []CheckResult `json:"results"`
	// Finding and Reproduced are those of the trial, if it was of a proof.
	Finding    review.FindingID `json:"finding,omitempty"`
	Reproduced []suite.Test     `json:"reproduced,omitempty"`
}

// Type implements [Body].
func (Run) Type() Type { return "run" }

// Outcome returns the fact that t gave these results.
func (t Trial) Outcome(results []CheckResult) Run {
	return Run{Trial: t.Kind, Results: results, Finding: t.Finding, Reproduced: t.Reproduced}
}

// sinceRecheck returns the facts since the checks were last asked for afresh.
func (c Case) sinceRecheck() Facts {
	_, i := last(c.Facts, func(_ Key, r Recheck) bool { return !r.ReviewOnly })
	return c.Facts[i+1:]
}

// Results returns the latest result of each check in a trial of the latest snapshot, or nil.
func (c Case) Results(trial TrialKind) (results []CheckResult) {
	for key, run := range Each[Run](c.sinceRecheck()) {
		if key != c.Key || run.Trial != trial {
			continue
		}
		for _, result := range run.Results {
			if i := indexOf(results, result.Name); i >= 0 {
				results[i] = result
			} else {
				results = append(results, result)
			}
		}
	}
	return results
}

func indexOf(results []CheckResult, name string) int {
	return slices.IndexFunc(results, func(r CheckResult) bool { return r.Name == name })
}

// result returns one check's result in a trial of the latest snapshot. Its status is empty if it has none.
func (c Case) result(trial TrialKind, name string) CheckResult {
	results := c.Results(trial)
	if i := indexOf(results, name); i >= 0 {
		return results[i]
	}
	return CheckResult{}
}

// tally returns r's tests, which are none if it has no report.
func (r CheckResult) tally() suite.Tally {
	if r.Tests == nil {
		return suite.Tally{}
	}
	return *r.Tests
}

// tests returns a check's tests on the snapshot, corrected by the probe of the old tests. A runner that stopped early
// on the base did not name all the base's tests. The probe names the rest, which are therefore not new, and may be
// lost. A test counts as fixed only if it passes as the base wrote it.
func (c Case) tests(name string) suite.Tally {
	t := c.result(OnSnapshot, name).tally().CorrectedBy(c.result(OldTests, name).tally())
	t.Fixed = t.Fixed.Without(c.unfixed(name).Has)
	return t
}

// baseTrial returns the trial of the base, which other jobs may have run already.
func (c Case) baseTrial() Trial {
	since := c.sinceRecheck()
	_, known := last(since, func(_ Key, r Run) bool { return r.Trial == OnBase })
	return Trial{
		Kind: OnBase, Title: "checking the base", Checks: c.Checks, Tree: c.Base,
		Inquiry: Inquiry{Afresh: len(since) < len(c.Facts) && known < 0},
	}
}
