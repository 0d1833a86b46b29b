package display

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/review"
)

func shows(t *testing.T, lines []string, wants ...string) {
	t.Helper()
	text := ansi.Strip(strings.Join(lines, "\n")) + "\n"
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func TestASheetSaysWhatWasProved(t *testing.T) {
	tests := &api.Tests{
		Passed: 7, Failed: 30, Failing: []string{"a::b", "c\x1b]0;title\a\nReview"}, FailingTotal: 30,
		Lost: []string{strings.Repeat("x", 9000)}, LostTotal: 1, Added: []string{"a::new"}, AddedTotal: 1,
	}
	proof := &api.Proof{Files: []change.Path{"a_test.go"}, Status: new(review.Reproduced), Detail: new("it fails: a::b")}
	lines := Sheet(0, api.Job{
		Proved: "7 passed; 1 lost",
		Checks: []api.CheckResult{{Name: "test", Status: evidence.CheckFailed, Tests: tests}},
		Review: &api.Review{Findings: []api.Finding{
			{ID: "F1", Status: review.Open, Severity: review.Medium, Source: review.Evidence, Title: "Lost"},
			{ID: "F2", Status: review.Open, Severity: review.High, Source: review.Host, Title: "Bug", Proof: proof},
			{ID: "F3", Status: review.Withdrawn, Proof: &api.Proof{Files: []change.Path{"b_test.go"}}},
		}},
	})
	shows(t, lines,
		"Proved     7 passed; 1 lost\n", " 7 passed, 30 failed, 1 new, 1 lost\n",
		" Failing: a::b, c Review, and 28 more\n", "xxx…\n",
		"F1 open medium, from Remit's evidence: Lost\n", "F2 open high: Bug\n",
		" Proof in a_test.go: reproduced; it fails: a::b\n", " Proof in b_test.go: not run\n",
	)
	if text := strings.Join(lines, "\n"); strings.Contains(text, "\x1b]") {
		t.Errorf("a test's name reaches the terminal: %q", text)
	}
}

func TestAListKeepsSharedWarningsOffItsRows(t *testing.T) {
	warned := func(title string, codes ...evidence.WarningCode) api.Job {
		j := api.Job{Title: title}
		for _, code := range codes {
			j.Warnings = append(j.Warnings, api.Warning{Code: code})
		}
		return j
	}
	jobs := []api.Job{warned("Quiet", job.WarnNoSandbox), warned("Loud", job.WarnNoSandbox, "a", "a", "b", "c")}
	shows(t, Jobs(0, jobs), "  Quiet\n", "  [a b c] Loud\n")
	shows(t, Jobs(80, jobs), "  [a b +1] Loud\n")
	shows(t, SharedWarnings(80, jobs), "Warnings: no_sandbox (2 jobs)\n")
}
