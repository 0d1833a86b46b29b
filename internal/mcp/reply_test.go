package mcp

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"remit/internal/api"
)

func TestAReplyWithHugeTalliesFitsAndKeepsItsTotals(t *testing.T) {
	const total = 5000
	names := slices.Repeat([]string{strings.Repeat(`<"é">`, 60)}, 20)
	tests := &api.Tests{Failing: names, Added: names, Fixed: names, Lost: names, LostTotal: total}
	r, _ := new(call).jobReply(t.Context(), api.Job{Checks: slices.Repeat([]api.CheckResult{{Tests: tests}}, 3), Proved: "5000 lost"}, nil)
	result, err := r.result(api.FullSet)
	if err != nil || !fits(result) {
		t.Fatalf("the reply does not fit: %v", err)
	}
	text, _ := result.StructuredContent.(json.RawMessage)
	var got struct {
		api.Job
		Untrusted api.Remark
	}
	if err := json.Unmarshal(text, &got); err != nil || len(got.Checks) == 0 {
		t.Fatalf("%s: %v", text, err)
	}
	if strings.Count(string(text), `"lost_total"`) != len(got.Checks) || got.Checks[0].Tests.LostTotal != total {
		t.Errorf("each check should have its own total, once: %s", text)
	}
	if got.Proved != "5000 lost" || !slices.Contains(got.Untrusted.Fields, "checks") {
		t.Errorf("proved is %q, and untrusted names %q", got.Proved, got.Untrusted.Fields)
	}
}
