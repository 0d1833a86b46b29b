package evidence

import (
	"fmt"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lint"
	"remit/internal/lists"
	"remit/internal/suite"
)

// totals adds up the tallies of all checks. A test that two checks run has passed twice, but is new only once.
type totals struct {
	passed, failed, skipped int
	fixed, added, lost      testSet
}

// A testSet counts the tests of several checks, each once.
type testSet struct {
	named map[placedTest]bool
	// unnamed counts the tests that their lists are too short to name.
	unnamed int
}

// A placedTest identifies a test among those of all checks. In another directory, the same name is another test.
type placedTest struct {
	dir         change.Path
	suite, name string
}

func place(check contract.Check, t suite.Test) placedTest {
	return placedTest{check.Dir, t.Suite, t.Name}
}

func (s *testSet) add(check contract.Check, tests suite.List) {
	if s.named == nil {
		s.named = map[placedTest]bool{}
	}
	before := len(s.named)
	for _, t := range tests.First {
		s.named[place(check, t)] = true
	}
	// A list that names only tests of earlier lists is taken to repeat the rest too.
	if repeats := len(tests.First) > 0 && len(s.named) == before; !repeats {
		s.unnamed += tests.Total - len(tests.First)
	}
}

func (s *testSet) size() int { return len(s.named) + s.unnamed }

// Proved says in a line what the tests have shown about the latest snapshot,
// or is empty before any check has run on it.
func (c Case) Proved() string {
	var (
		sum                        totals
		parts, exitOnly, unwritten []string
		reported                   bool
	)
	for _, check := range c.Checks {
		switch r := c.result(OnSnapshot, check.Name); {
		case r.Tests != nil:
			t := c.tests(check.Name)
			sum.passed += t.Passed
			sum.failed += max(t.Failed, t.Failing.Total)
			sum.skipped += t.Skipped
			sum.fixed.add(check, t.Fixed)
			sum.added.add(check, t.Added)
			sum.lost.add(check, t.Lost)
			reported = true
		case r.Inconclusive():
		case len(check.Report) > 0:
			unwritten = append(unwritten, fmt.Sprintf("%s wrote no JUnit report to %s", check.Name, check.Report))
			fallthrough
		case !lint.Only(check):
			exitOnly = append(exitOnly, check.Name)
		}
	}
	if reported {
		parts = c.phrase(sum)
	}
	if len(exitOnly) > 0 {
		parts = append(parts, "no results by test from "+lists.Brief(exitOnly)+", only an exit code")
	}
	if !reported && len(c.silences()) > 0 {
		parts = append(parts, c.notAsWritten())
	}
	return strings.Join(append(parts, unwritten...), "; ")
}

// notAsWritten says what became of the failures that the change has not fixed.
func (c Case) notAsWritten() string {
	if len(c.Silenced()) == 0 {
		return "what fails on the base was rewritten or removed, as the request allows"
	}
	return "what fails on the base was silenced, not fixed"
}

func (c Case) phrase(sum totals) []string {
	ran := fmt.Sprintf("%d passed", sum.passed)
	if sum.failed > 0 {
		ran += fmt.Sprintf(", %d failed", sum.failed)
	}
	if sum.skipped > 0 {
		ran += fmt.Sprintf(", %d skipped", sum.skipped)
	}
	parts := []string{ran}
	fixed, added, lost := sum.fixed.size(), sum.added.size(), sum.lost.size()
	if len(c.silences()) > 0 {
		parts = append(parts, c.notAsWritten())
	} else if _, due := c.dueForGate(); fixed > 0 && !due {
		parts = append(parts, fmt.Sprintf("%d fixed", fixed))
	}
	switch extended := c.extended(); {
	case added > 0:
		parts = append(parts, fmt.Sprintf("%d new%s", added, c.withoutChange(added)))
	case extended == 1:
		parts = append(parts, "none new, but 1 in an edited file fails without the change")
	case extended > 1:
		parts = append(parts, fmt.Sprintf("none new, but %d in edited files fail without the change", extended))
	}
	if lost == 0 {
		return append(parts, "none lost")
	}
	return append(parts, fmt.Sprintf("%d lost", lost))
}

// extended counts the tests that pass on the base, and fail there once their file has grown as in the change.
// One more case in a table does that, and may make no new test.
func (c Case) extended() int {
	var all testSet
	for _, check := range c.Checks {
		now := c.tests(check.Name)
		all.add(check, suite.ListOf(lists.Filter(c.result(NewTests, check.Name).tally().Broken.First, func(t suite.Test) bool {
			return slices.Contains(c.Work().GrownTests, t.File) && !now.Failing.Has(t) && !now.Lost.Has(t)
		})))
	}
	return all.size()
}

// A baseOutcome is what a new test did on the base. Where two checks differ, the greater one says more.
type baseOutcome int

const (
	untriedThere baseOutcome = iota
	unbuiltThere
	passedThere
	failedThere
)

// outcomeOf returns what t did in r, a result of the probe of the new tests.
func (r CheckResult) outcomeOf(t suite.Test) baseOutcome {
	switch then := r.tally(); {
	case then.Failing.Has(t):
		return failedThere
	case then.AddedPassed.Has(t):
		return passedThere
	case r.Failed() && (!then.Reported() || then.Failing.Has(suite.Test{Suite: t.Suite})):
		return unbuiltThere
	}
	return untriedThere
}

// withoutChange says what the new tests did on the base, as a clause that follows their number.
func (c Case) withoutChange(added int) string {
	outcomes := map[placedTest]baseOutcome{}
	for _, check := range c.Checks {
		probe := c.result(NewTests, check.Name)
		for _, t := range c.tests(check.Name).AddedPassed.First {
			outcomes[place(check, t)] = max(outcomes[place(check, t)], probe.outcomeOf(t))
		}
	}
	counts := map[baseOutcome]int{}
	for _, outcome := range outcomes {
		counts[outcome]++
	}
	failing, unbuilt, idle := counts[failedThere], counts[unbuiltThere], counts[passedThere]
	say := func(n int, one, many string) string {
		switch {
		case n == 0:
			return ""
		case added == 1:
			return "it " + one
		case n == added:
			return "they " + many
		case n == 1:
			return "1 " + one
		}
		return fmt.Sprintf("%d %s", n, many)
	}
	said := slices.DeleteFunc([]string{
		say(failing, "fails", "fail"), say(unbuilt, "does not build", "do not build"), say(idle, "passes", "pass"),
	}, func(s string) bool { return s == "" })
	switch {
	case len(said) == 0:
		return ""
	case slices.Contains([]int{failing, unbuilt, idle}, added):
		return ", and " + said[0] + " without the change"
	}
	return ", of which " + strings.Join(said, " and ") + " without the change"
}
