package api

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/review"
	"remit/internal/suite"
)

func jsonOf[T CheckResult | Finding](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestACheckGivesItsTests(t *testing.T) {
	many := suite.ListOf(slices.Repeat([]suite.Test{{Suite: "a", Name: "b"}}, 300))
	unbuilt := suite.ListOf([]suite.Test{{Suite: "a"}})
	for want, tally := range map[string]*suite.Tally{
		`"tests":null`: nil,
		`"tests":{"passed":3,"failed":2,"skipped":1,"failing":[],"failing_total":0,"added":[],"added_total":0,` +
			`"fixed":[],"fixed_total":0,"lost":[],"lost_total":0}`: {Passed: 3, Failed: 2, Skipped: 1},
		`"failing":["a"],"failing_total":1`:                                       {Failing: unbuilt},
		`"added":[` + strings.Repeat(`"a::b",`, 19) + `"a::b"],"added_total":300`: {Added: many},
		`"a::b"],"fixed_total":300`:                                               {Fixed: many},
		`"a::b"],"lost_total":300`:                                                {Lost: many},
	} {
		if got := jsonOf(t, resultOf(evidence.CheckResult{Tests: tally})); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestAFindingGivesItsProof(t *testing.T) {
	files := []change.Path{"a_test.go"}
	for want, proof := range map[string]review.Proof{
		`"source":"worker"}`: {},
		`"proof":{"files":["a_test.go"],"status":null,"detail":null}}`: {Files: files},
		`"proof":{"files":["a_test.go"],"status":"reproduced","detail":"it fails"}}`: {
			Files: files, Status: review.Reproduced, Why: "it fails",
		},
	} {
		got := jsonOf(t, findingOf(review.Finding{Source: review.Host, Proof: proof}))
		if !strings.HasSuffix(got, want) {
			t.Errorf("%s does not end with %s", got, want)
		}
	}
}
