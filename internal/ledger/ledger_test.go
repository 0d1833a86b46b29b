package ledger

import (
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/review"
	"remit/internal/suite"
)

func TestTheEvidenceCountsAndNamesTheTestsOfEachRun(t *testing.T) {
	list := func(name string, total int) suite.List {
		return suite.List{First: []suite.Test{{Suite: "a", Name: name}}, Total: total}
	}
	run := func(tally suite.Tally) []evidence.CheckResult {
		return []evidence.CheckResult{{Name: "test", Status: evidence.Passed, Tests: &tally}}
	}
	page := evidencePage{
		OnBase:       run(suite.Tally{Passed: 8, Failed: 1, Failing: list("broken", 1)}),
		ProofResults: func(review.FindingID) []evidence.CheckResult { return nil },
	}
	page.NewTests = run(suite.Tally{AddedPassed: list("idle", 1)})
	page.Results = run(suite.Tally{Passed: 9, Skipped: 2, Added: list("```\n## Checks", 1), Lost: list("gone", 200)})
	page.Findings = []review.Finding{
		{ID: "F1"},
		{ID: "F2", Proof: review.Proof{Files: []change.Path{"a_test.go"}, Status: review.Reproduced, Why: "it fails"}},
	}
	var text strings.Builder
	if err := evidenceTemplate().Execute(&text, page); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"9 passed, 0 failed and 2 were skipped.\n",
		"missing now (the first 1 of 200):\n\n```\na::gone\n```\n",
		"New (1):\n\n````\na::``` ## Checks\n````\n\n## The checks on the base\n",
		"8 passed, 1 failed and 0 were skipped.\n\nFailing (1):\n\n```\na::broken\n```\n",
		"a::idle\n```\n\n## The proof of F2: reproduced\n\n- a_test.go\n\n```\nit fails\n```\n",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &text)
		}
	}
}
