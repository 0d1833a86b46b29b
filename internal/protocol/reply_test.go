package protocol

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/review"
)

var here = Address{Job: "j1", Turn: "t1"}

func fenced(kind, fields string) string {
	return "```remit-" + kind + "\n{\"job\": \"j1\", \"turn\": \"t1\", " + fields + "}\n```"
}

const completed = `"status": "completed", "summary": "ok"`

func unchanged(s string) string { return s }

var delivered = &job.Delivery{Status: job.DeliveryCompleted, Summary: "ok"}

// replies are also the seeds of [FuzzParse].
var replies = []struct {
	name  string
	agent job.Agent
	text  string
	// want has only part of the problem.
	want job.Reply
}{
	{"prose around", job.Builder, "Before.\n" + fenced("delivery", completed) + "\nAfter.", job.Reply{Text: "Before.\nAfter.", Delivery: delivered}},
	{"CRLF and case", job.Builder, strings.ReplaceAll(fenced("DELIVERY", `"status": "Completed", "summary": "ok", "mood": 1`), "\n", "\r\n"), job.Reply{Delivery: delivered}},
	{
		"a raw line break in a string", job.Builder, fenced("delivery", "\"status\": \"blocked\", \"summary\": \"a\n\\\"}b\""),
		job.Reply{Delivery: &job.Delivery{Status: job.DeliveryBlocked, Summary: "a\n\"}b"}},
	},
	{"no closing fence", job.Builder, strings.TrimSuffix(fenced("delivery", completed), "```"), job.Reply{Delivery: delivered}},
	{
		"a fence in a string", job.Builder, fenced("delivery", `"status": "working", "summary": "a\n`+"```remit-question"+`\nb"`),
		job.Reply{Delivery: &job.Delivery{Status: job.DeliveryWorking, Summary: "a\n```remit-question\nb"}},
	},
	{
		"loose optional fields", job.Builder, fenced("delivery", completed+`, "changed_files": "./a.go", "evaluator": "none", "verification": {"command": "x", "status": "PASS"}`),
		job.Reply{Delivery: &job.Delivery{
			Status: job.DeliveryCompleted, Summary: "ok", ChangedFiles: []change.Path{"a.go"}, Verification: []job.Claim{{Command: "x", Status: evidence.Passed}},
		}},
	},
	{
		"the last block counts", job.Builder, fenced("delivery", completed) + "\n" + fenced("question", `"text": "Why?"`),
		job.Reply{Text: fenced("delivery", completed), Question: &job.Question{Text: "Why?", Options: []string{}}},
	},
	{
		"unless it is another turn's", job.Builder, fenced("delivery", completed) + "\n```remit-question\n{}\n```",
		job.Reply{Text: "```remit-question\n{}\n```", Delivery: delivered},
	},
	{
		"a verdict", job.Reviewer, fenced("verdict", `"verdict": "Request Changes", "summary": "no",
			"findings": [{"severity": "HIGH", "title": "T", "line": "12-14"}], "prior_findings": [{"id": "F1", "status": "still_open"}]`),
		job.Reply{Verdict: &review.Verdict{
			Decision: review.RequestChanges, Summary: "no",
			Findings: []review.Finding{{Severity: review.High, Title: "T", Line: 12}}, Prior: []review.Ruling{{ID: "F1", Status: review.Open}},
		}},
	},
	{"prose", job.Reviewer, "I approve.", job.Reply{Problem: "no remit-verdict block"}},
	{"another job", job.Builder, strings.Replace(fenced("delivery", completed), "j1", "j2", 1), job.Reply{Problem: "another job or turn"}},
	{"another turn", job.Builder, strings.Replace(fenced("question", `"text": "?"`), "t1", "t2", 1), job.Reply{Problem: "another job or turn"}},
	{"broken after valid", job.Reviewer, fenced("verdict", `"verdict": "approve", "summary": "ok"`) + "\n" + fenced("verdict", ","), job.Reply{Problem: "not a JSON object"}},
	{"no summary", job.Builder, fenced("delivery", `"status": "completed"`), job.Reply{Problem: "no summary"}},
	{"unknown status", job.Builder, fenced("delivery", `"status": "accepted", "summary": "ok"`), job.Reply{Problem: "status must be"}},
	{"an empty question", job.Builder, fenced("question", `"text": " "`), job.Reply{Problem: "no text"}},
	{"a builder's verdict", job.Builder, fenced("verdict", `"verdict": "approve", "summary": "ok"`), job.Reply{Problem: "may not send"}},
	{"unknown severity", job.Reviewer, fenced("verdict", `"verdict": "approve", "summary": "ok", "findings": [{"severity": "blocker", "title": "T"}]`), job.Reply{Problem: "severity must be"}},
	{"findings as prose", job.Reviewer, fenced("verdict", `"verdict": "approve", "summary": "ok", "findings": ["It loses data"]`), job.Reply{Problem: "findings"}},
}

func TestParse(t *testing.T) {
	for _, tt := range replies {
		got := Parse(tt.text, tt.agent, here, unchanged)
		if tt.want.Problem != "" && strings.Contains(got.Problem, tt.want.Problem) {
			got.Text, got.Problem = "", tt.want.Problem
		}
		if diff := cmp.Diff(tt.want, got); diff != "" {
			t.Errorf("%s:\n%s", tt.name, diff)
		}
	}
}

func TestParseCleansWhatEscapesSpell(t *testing.T) {
	clean := strings.NewReplacer("key", "[redacted]").Replace
	got := Parse("key "+fenced("delivery", `"status": "completed", "summary": "\u006bey", "open_items": [{"a": "\u006bey"}]`), job.Builder, here, clean)
	if got.Text != "[redacted]" || got.Delivery.Summary != "[redacted]" || got.Delivery.OpenItems[0] != `{"a": "[redacted]"}` {
		t.Errorf("got %q and %+v", got.Text, got.Delivery)
	}
}

func FuzzParse(f *testing.F) {
	for _, tt := range replies {
		f.Add(tt.text, tt.agent == job.Reviewer)
	}
	f.Fuzz(func(t *testing.T, text string, reviewer bool) {
		agent := job.Builder
		if reviewer {
			agent = job.Reviewer
		}
		r := Parse(text, agent, here, unchanged)
		set := 0
		for _, is := range []bool{r.Delivery != nil, r.Question != nil, r.Verdict != nil, r.Problem != ""} {
			if is {
				set++
			}
		}
		if set != 1 || r.Problem == "" && (r.Verdict != nil) != reviewer {
			t.Fatalf("a %s's reply is %+v", agent, r)
		}
		// No text can be a reply to a turn whose id it cannot know.
		if r := Parse(text, agent, Address{Job: "j1", Turn: "9f2c7e1ab04d5368"}, unchanged); r.Problem == "" {
			t.Fatalf("another turn took the reply %+v", r)
		}
		if v, _, err := ParseVerdict(text, unchanged); err == nil && v.Decision != review.Approve && v.Decision != review.RequestChanges {
			t.Fatalf("an outside verdict is %+v", v)
		}
	})
}

func TestQuoteCannotBeClosedFromInside(t *testing.T) {
	if got, want := Quote("a\n````\nb\n"), "`````\na\n````\nb\n`````"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
