package review

import (
	"slices"
	"testing"
)

func TestWhichResponsesCount(t *testing.T) {
	r := Record{Findings: []Finding{
		{ID: "F1", Severity: High, Status: Open}, {ID: "F2", Severity: Low, Status: Open}, {ID: "F3", Status: Resolved},
	}}
	tests := []struct {
		response            Response
		mayDefer, contested bool
		refused             string
	}{
		{response: Response{ID: "f1", Action: Fix}},
		{response: Response{ID: "F1", Action: Dispute, Note: "why"}, contested: true},
		{response: Response{ID: "F2", Action: Defer}, mayDefer: true, contested: true},
		{response: Response{ID: "F1", Action: Dispute, Note: " "}, refused: "F1 is disputed without a reason"},
		{response: Response{ID: "F1", Action: Defer}, mayDefer: true, refused: "F1 may not be deferred"},
		{response: Response{ID: "F2", Action: Defer}, refused: "F2 may not be deferred"},
		{response: Response{ID: "F1", Action: "close"}, refused: "F1 has no known action"},
		{response: Response{ID: "F3", Action: Fix}, refused: "F3 names no open finding"},
		{response: Response{Action: Fix}, refused: "an answer names no open finding"},
	}
	for _, tt := range tests {
		after := Record{Findings: slices.Clone(r.Findings)}
		taken, refused := after.Vet([]Response{tt.response}, 2, tt.mayDefer)
		after.Respond(taken)
		if got := append(refused, "")[0]; got != tt.refused || len(taken)+len(refused) != 1 {
			t.Errorf("%+v: took %v and refused %q, want %q refused", tt.response, taken, refused, tt.refused)
		}
		if after.Contested(2) != tt.contested || after.Contested(3) || len(after.Open()) != 2 {
			t.Errorf("%+v leaves %+v", tt.response, after.Findings)
		}
	}
}

func TestWhatAVerdictDoesToFindings(t *testing.T) {
	host, outside := Origin{Source: Host, Deciding: true}, Origin{Source: Outside}
	r := Record{Findings: []Finding{
		{ID: "F1", Severity: Low, Status: Open, Source: Host}, {ID: "F2", Severity: Low, Status: Open, Source: Outside},
	}}
	both := []Ruling{{ID: "F1", Status: Resolved}, {ID: "F2", Status: Withdrawn}, {ID: "F9", Status: Resolved}}
	tests := []struct {
		name           string
		verdict        Verdict
		from           Origin
		open, blocking []FindingID
	}{
		{"silence closes nothing", Verdict{Decision: Approve}, host, []FindingID{"F1", "F2"}, nil},
		{"who decides closes any", Verdict{Decision: Approve, Prior: both}, host, nil, nil},
		{"another only their own", Verdict{Decision: Approve, Prior: both}, outside, []FindingID{"F1"}, nil},
		{"a refusal makes low ones block", Verdict{Decision: RequestChanges}, host, []FindingID{"F1", "F2"}, []FindingID{"F1", "F2"}},
		{"one that closes all gets a handle", Verdict{Decision: RequestChanges, Prior: both}, host, []FindingID{"F3"}, []FindingID{"F3"}},
		{"and so does an outsider's", Verdict{Decision: RequestChanges}, outside, []FindingID{"F1", "F2", "F3"}, []FindingID{"F3"}},
	}
	ids := func(findings []Finding) (ids []FindingID) {
		for _, f := range findings {
			ids = append(ids, f.ID)
		}
		return ids
	}
	for _, tt := range tests {
		after := Record{Findings: slices.Clone(r.Findings)}
		after.Enter(r.Weigh(tt.verdict, tt.from))
		if open, blocking := ids(after.Open()), ids(after.Blocking()); !slices.Equal(open, tt.open) || !slices.Equal(blocking, tt.blocking) {
			t.Errorf("%s: %v are open and %v block, want %v and %v", tt.name, open, blocking, tt.open, tt.blocking)
		}
	}
}
