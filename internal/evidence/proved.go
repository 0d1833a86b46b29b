package evidence

import (
	"fmt"
	"slices"
	"strings"

	"remit/internal/lint"
	"remit/internal/lists"
	"remit/internal/suite"
)

// totals adds up the tallies of all checks.
type totals struct{ passed, failed, skipped, fixed, added, lost int }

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
			sum.fixed += t.Fixed.Total
			sum.added += t.Added.Total
			sum.lost += t.Lost.Total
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
	if len(c.silences()) > 0 {
		parts = append(parts, c.notAsWritten())
	} else if _, due := c.dueForGate(); sum.fixed > 0 && !due {
		parts = append(parts, fmt.Sprintf("%d fixed", sum.fixed))
	}
	if sum.added > 0 {
		parts = append(parts, fmt.Sprintf("%d new%s", sum.added, c.withoutChange(sum.added)))
	}
	if sum.lost == 0 {
		return append(parts, "none lost")
	}
	return append(parts, fmt.Sprintf("%d lost", sum.lost))
}

// withoutChange says what the new tests did on the base, as a clause that follows their number.
func (c Case) withoutChange(added int) string {
	var failing, unbuilt, idle int
	for _, result := range c.Results(NewTests) {
		then := result.tally()
		for _, t := range c.tests(result.Name).AddedPassed.First {
			switch {
			case then.Failing.Has(t):
				failing++
			case then.AddedPassed.Has(t):
				idle++
			case result.Failed() && (!then.Reported() || then.Failing.Has(suite.Test{Suite: t.Suite})):
				unbuilt++
			}
		}
	}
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
