package display

import (
	"fmt"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/lists"
	"remit/internal/review"
)

// Counts sums up the tests of a check.
func Counts(t *api.Tests) string {
	parts := []string{fmt.Sprint(t.Passed, " passed")}
	add := func(n int, word string) {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", word))
		}
	}
	add(t.Failed, "failed")
	add(t.Skipped, "skipped")
	add(t.AddedTotal, "new")
	add(t.FixedTotal, "fixed")
	add(t.LostTotal, "lost")
	return strings.Join(parts, ", ")
}

// A TestList names the first few of Total tests with the same outcome.
type TestList struct {
	Label string
	Names []string
	Total int
}

// More returns how many tests l does not name.
func (l TestList) More() int { return l.Total - len(l.Names) }

// TestLists returns those lists of t that have any test, the bad news first.
func TestLists(t *api.Tests) []TestList {
	return append(troubles(t), nonEmpty(
		TestList{"Fixed", t.Fixed, t.FixedTotal},
		TestList{"New", t.Added, t.AddedTotal},
	)...)
}

func troubles(t *api.Tests) []TestList {
	return nonEmpty(TestList{"Failing", t.Failing, t.FailingTotal}, TestList{"Lost", t.Lost, t.LostTotal})
}

func nonEmpty(all ...TestList) []TestList {
	return lists.Filter(all, func(l TestList) bool { return l.Total > 0 })
}

// testLines returns the counts of t, and the names of what fails or is lost.
func testLines(t *api.Tests) []string {
	const longestName = 160
	lines := []string{"  " + Counts(t)}
	for _, l := range troubles(t) {
		names := lists.Map(l.Names, func(name string) string { return Fit(longestName, Plain(name)) })
		lines = append(lines, "  "+Bad.Render(l.Label+":")+" "+lists.BriefOf(names, l.Total))
	}
	return lines
}

// ProofStatus says what came of a proof.
func ProofStatus(p *api.Proof) string {
	if p.Status == nil {
		return "not run"
	}
	return p.Status.Phrase()
}

func proof(p *api.Proof) string {
	style := Faint
	if p.Status != nil && *p.Status == review.Reproduced {
		style = Bad
	}
	line := fmt.Sprintf("Proof in %s: %s", change.Brief(p.Files), style.Render(ProofStatus(p)))
	if p.Detail != nil {
		const longestDetail = 500
		line += "; " + Fit(longestDetail, Plain(*p.Detail))
	}
	return line
}
