package evidence

import (
	"cmp"
	"slices"
	"strconv"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lint"
	"remit/internal/lists"
	"remit/internal/suite"
)

// A probe runs the checks that have passed on a mixture of the base and the change, to
// expose weakened or empty tests. It runs no linter and, where it can, only the files concerned.

// The warnings that probes give.
const (
	// WarnTestsWeakened means that the change edits tests, and the checks fail with the base's version of those
	// tests.
	// Way out: Read those edits, and the builder's reason for them.
	WarnTestsWeakened WarningCode = "tests_weakened"
	// WarnTestsProveNothing means that the new tests also pass without the rest of the change.
	// Way out: Ask for a test that fails on the base, unless the change is meant to keep all behaviour.
	WarnTestsProveNothing WarningCode = "tests_prove_nothing"
)

var probesKind = kind{unmet: unmetProbes, warnings: warnOfProbes}

func unmetProbes(c Case) (unmet []Requirement) {
	if c.Reviewed() {
		return nil
	}
	for _, kind := range []TrialKind{OldTests, NewTests} {
		if trial, due := c.dueProbe(kind); due {
			unmet = append(unmet, Requirement{Remedy: RunTrial, Trial: trial})
		}
	}
	return unmet
}

// dueProbe returns the probe of the given kind, and reports whether any of its checks has yet to run.
func (c Case) dueProbe(kind TrialKind) (Trial, bool) {
	if c.Results(OnSnapshot) == nil {
		return Trial{}, false
	}
	var trial Trial
	switch kind {
	case OldTests:
		trial = c.oldTests()
	case Unreached:
		trial = c.unreached()
	default:
		trial = c.newTests()
	}
	trial.Kind, trial.Silent = kind, c.silent()
	results := c.Results(kind)
	unrun := func(check contract.Check) bool { return indexOf(results, check.Name) < 0 }
	return trial, slices.ContainsFunc(trial.Checks, unrun)
}

// probed reports whether a probe of a check can show anything.
func (c Case) probed(check contract.Check) bool {
	return passed(c.result(OnSnapshot, check.Name)) && !lint.Only(check) && !c.couldNotRun(check)
}

// silent names the checks that have reported no test, on the snapshot or on the base.
func (c Case) silent() []string {
	results := lists.Filter(c.Results(OnSnapshot), func(r CheckResult) bool { return r.Tests == nil })
	return lists.Map(results, func(r CheckResult) string { return r.Name })
}

// concerned returns which checks to probe for the given changed files. narrow is true if every file holds tests that a
// check has reported, so that only those files need to run. Any other file, such as a helper, may affect every check.
func (c Case) concerned(files []change.Path) (wanted func(contract.Check) bool, narrow bool) {
	holds := func(check contract.Check, p change.Path) bool {
		return slices.Contains(c.result(OnSnapshot, check.Name).tally().Files, p)
	}
	narrow = lists.All(files, func(p change.Path) bool {
		return slices.ContainsFunc(c.Checks, func(check contract.Check) bool { return holds(check, p) })
	})
	return func(check contract.Check) bool {
		return c.probed(check) && (!narrow || slices.ContainsFunc(files, func(p change.Path) bool { return holds(check, p) }))
	}, narrow
}

// filesOf returns the files that hold the tests, if there are some and all are known.
func filesOf(tests suite.List) ([]change.Path, bool) {
	files := lists.Map(tests.First, func(t suite.Test) change.Path { return t.File })
	return files, len(files) > 0 && !tests.Cut() && !slices.Contains(files, "")
}

func distinct(paths []change.Path) []change.Path {
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// oldTests returns the trial of the change with the base's tests and runner files, and without added ones.
// [TestsSilenced] needs it for checks that fail on the base, even if the policy turns probes off.
func (c Case) oldTests() Trial {
	t := Trial{
		Title: "checking the change against the base's tests", Tree: c.Tree, Donor: c.Base,
		Paths: distinct(append(c.alteredFiles(), c.addedHarness()...)), Inline: c.Work().inlinePaths(),
	}
	if len(t.Paths)+len(t.Inline) == 0 {
		return t
	}
	var focus []change.Path
	if c.Policy.ProbeTests {
		focus = c.AlteredTests()
	}
	concerned, narrow := c.concerned(focus)
	for _, check := range lists.Filter(c.Checks, c.needsMending) {
		files, known := filesOf(c.result(OnBase, check.Name).tally().Failing)
		focus = append(focus, files...)
		narrow = narrow && known
	}
	t.Checks = Needed(c.Checks, func(check contract.Check) bool { return concerned(check) || c.needsMending(check) })
	if narrow {
		t.Focus = distinct(focus)
	}
	return t
}

// newTests returns the trial of the base with the change's tests and runner files.
func (c Case) newTests() Trial {
	w := c.Work()
	t := Trial{
		Title: "running the new tests without the rest of the change, where they should fail",
		Tree:  c.Base, Donor: c.Tree, Inline: w.inlinePaths(),
	}
	hasCode := false
	for _, p := range change.Paths(w.Changes) {
		if c.inHarness(w, p) {
			t.Paths = append(t.Paths, p)
		} else if !p.IsProse() && !slices.Contains(w.Inline, Inline{Path: p}) {
			hasCode = true
		}
	}
	focus := c.newTestFiles()
	// This run is skipped if the change touches only tests.
	if !c.Policy.ProbeTests || !hasCode || len(t.Paths)+len(t.Inline) == 0 || len(focus) == 0 {
		return t
	}
	concerned, narrow := c.concerned(focus)
	t.Checks = Needed(c.Checks, concerned)
	if narrow {
		t.Focus = distinct(focus)
	}
	return t
}

// newTestFiles returns the files that hold the new tests. "" stands for any that is not known.
// If a check names no tests, or no new test is known, the test files that have grown count too.
func (c Case) newTestFiles() (files []change.Path) {
	unnamed := false
	for _, check := range lists.Filter(c.Checks, c.probed) {
		unnamed = unnamed || c.result(OnSnapshot, check.Name).Tests == nil
		added := c.tests(check.Name).Added
		if own, known := filesOf(added); known {
			files = append(files, own...)
		} else if added.Total > 0 {
			files = append(files, "")
		}
	}
	if unnamed || len(files) == 0 {
		files = append(files, c.Work().GrownTests...)
	}
	return files
}

// weakened returns the results, with the base's tests, of the checks that pass only with the change's tests.
func (c Case) weakened() []CheckResult {
	return lists.Filter(c.Results(OldTests), func(r CheckResult) bool {
		return !passed(r) && slices.ContainsFunc(c.Checks, func(check contract.Check) bool {
			return check.Name == r.Name && passed(c.result(OnSnapshot, r.Name)) && !c.couldNotRun(check)
		})
	})
}

// provesNothing reports whether the checks pass with the new tests, and without the rest of the change.
func (c Case) provesNothing() bool {
	results := c.Results(NewTests)
	return len(results) > 0 && lists.All(results, passed)
}

// reverted names what the probe of the old tests has put back, or else what it has left out.
func (c Case) reverted() string {
	added := c.addedHarness()
	edited := lists.Filter(c.AlteredTests(), func(p change.Path) bool { return !slices.Contains(added, p) })
	if len(edited) > 0 {
		return "with the base's version of " + change.Brief(edited)
	}
	return "without " + change.Brief(distinct(append(added, c.AlteredTests()...)))
}

// grown names the files that the new tests are in.
func (c Case) grown() string {
	files := slices.Concat(c.Work().GrownTests, c.Work().inlinePaths(), c.newTestFiles())
	known := lists.Filter(distinct(files), func(p change.Path) bool { return p != "" })
	return cmp.Or(change.Brief(known), "the new tests")
}

func warnOfProbes(c Case) (warnings []Warning) {
	reason := "none"
	if c.TestChangeReason != "" {
		reason = strconv.Quote(c.TestChangeReason)
	}
	for _, result := range c.weakened() {
		if result.Status != NotRun {
			warnings = append(warnings, Warn(WarnTestsWeakened,
				"check %s does not pass %s; the builder's reason: %s", result.Name, c.reverted(), reason))
		}
	}
	if c.provesNothing() {
		warnings = append(warnings, Warn(WarnTestsProveNothing,
			"the checks pass with %s and without the rest of the change", c.grown()))
	}
	return warnings
}
