package protocol

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/review"
)

func bare(fields string) string { return `{"job": "j1", "turn": "t1", ` + fields + "}" }

func fencedAs(label, body string) string { return "```" + label + "\n" + body + "\n```\n" }

const (
	approves = `"verdict": "approve", "summary": "yes"`
	refuses  = `"verdict": "request_changes", "summary": "no"`
	// hasTags is a refusal whose strings hold all that could be taken for structure.
	hasTags = refuses + `, "note": "a </think> b` + "\n```\n" + `<think> ,} c"`
)

var (
	draft   = fenced("verdict", approves) + "\n"
	refusal = fencedAs("json", bare(refuses))
)

// forms are a reviewer's texts, each with the decision that it gives, if any, and the prose that is kept.
var forms = []struct {
	name, text string
	want       review.Decision
	prose      string
}{
	{"a json fence", "So.\n" + refusal, review.RequestChanges, "So."},
	{"a plain fence", fencedAs("", bare(approves)), review.Approve, ""},
	{"no fence", "So {a: 1}: " + bare(approves), review.Approve, "So {a: 1}:"},
	{"trailing commas", bare(refuses + `, "findings": [{"severity": "low", "title": "T",},` + "\n],"), review.RequestChanges, ""},
	{"a synonym", bare(`"verdict": "Approved", "summary": "yes"`), review.Approve, ""},
	{"another", bare(`"verdict": "changes requested", "summary": "no"`), review.RequestChanges, ""},
	{"other JSON afterwards", refusal + `{"status": "ok"}`, review.RequestChanges, `{"status": "ok"}`},
	{"two meanings", bare(`"verdict": "approve with changes", "summary": "so so"`), "", ""},

	{"a draft in reasoning", "<think>\n" + draft + "</think>\n" + refusal, review.RequestChanges, ""},
	{"only in reasoning", "<Thinking>" + draft + "</Thinking>No.", "", "No."},
	{"reasoning afterwards", refusal + "<reasoning>" + draft + "</reasoning>", review.RequestChanges, ""},
	{"reasoning in brackets", "[THINK]" + draft + "[/THINK]No.", "", "No."},
	{"unclosed", "Well. <think>\n" + draft, "", "Well."},
	{"unopened", "Hm.\n" + draft + "</think>No.", "", "No."},
	{"unopened, and closed in a sentence", draft + "or not </think> no.", "", "no."},
	{"nested", "<think><reflection>a</reflection>" + draft, "", ""},
	{"a quoted end of reasoning", "<think>Is `</think>` kept?\n" + draft, "", ""},
	{"an open fence in reasoning", "<think>\n```go\nx ` y</think>" + refusal, review.RequestChanges, ""},
	{"tags in a string", "So.\n" + fenced("verdict", hasTags), review.RequestChanges, "So."},
	{"tags in a string, without a fence", "<think>" + draft + "</think>" + bare(hasTags), review.RequestChanges, ""},
	{"tags in code", "`<think>`\n" + refusal + fencedAs("html", "</think>"), review.RequestChanges, "`<think>`\n```html\n</think>\n```"},
	{"a tag in a sentence", "It drops <think> tags.\n" + refusal, review.RequestChanges, "It drops <think> tags."},

	{"a brace too early", fencedAs("json", bare(approves)+`, "findings": [{"severity": "high", "title": "T"}]}`), "", ""},
	{"a later one is ambiguous", draft + bare(`"verdict": "maybe", "summary": "hm"`), "", ""},
	{"a later one is cut off", draft + "```json\n" + `{"job": "j1", "tu`, "", ""},
	{"a later one is not JSON", draft + `{verdict: 'request_changes'}`, "", ""},
	{"a later one has no summary", draft + `{"verdict": "request_changes"}`, "", ""},
	{"the last of very many", strings.Repeat(draft, 200) + "```remit-verdict", "", ""},
}

func TestOnlyTheFinalAnswerCounts(t *testing.T) {
	for _, tt := range forms {
		var inside review.Decision
		reply := Parse(tt.text, job.Reviewer, here, unchanged)
		if reply.Verdict != nil {
			inside = reply.Verdict.Decision
		}
		outside, _, _ := ParseVerdict(tt.text, unchanged)
		if inside != tt.want || outside.Decision != tt.want {
			t.Errorf("%s: got %q (%s), and from outside %q, want %q", tt.name, inside, reply.Problem, outside.Decision, tt.want)
		}
		if (tt.want != "" || tt.prose != "") && (reply.Text != tt.prose || HasBlock(tt.text) != (tt.want != "")) {
			t.Errorf("%s: HasBlock = %t, and the prose is %q, want %q", tt.name, HasBlock(tt.text), reply.Text, tt.prose)
		}
	}
}

func TestALaterVerdictWithBadIdsHidesADraft(t *testing.T) {
	for ids, want := range map[string]string{
		``: "both its job and its turn", `"job": "j1", "turn": "mistyped",`: "another job or turn",
	} {
		if got := Parse(draft+"{"+ids+refuses+"}", job.Reviewer, here, unchanged); !strings.Contains(got.Problem, want) {
			t.Errorf("with %q: got %+v", ids, got)
		}
	}
}

func TestAQuestionIsStrict(t *testing.T) {
	const asks = `"text": "Which?"`
	for _, text := range []string{
		bare(asks),
		fencedAs("json", bare(asks)),
		fenced("delivery", asks),
		fenced("question", asks+","),
		"<think>" + fenced("question", asks) + "</think>",
		fenced("question", asks) + "\n" + bare(`"status": "unsure"`),
	} {
		if got := Parse(text, job.Builder, here, unchanged); got.Problem == "" {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func TestADeliveryIsToldByItsFields(t *testing.T) {
	got := Parse(bare(`"status": "done", "summary": "a,}", "assumptions": "UTC",
		"commit": {"subject": "Fix it\nagain", "body": "Why."}, "responses": [{"id": "F1", "action": "Fixed"}]`),
		job.Builder, here, unchanged)
	want := job.Reply{Delivery: &job.Delivery{
		Status: job.DeliveryCompleted, Summary: "a,}", Assumptions: []string{"UTC"},
		Commit: job.Commit{Subject: "Fix it", Body: "Why."}, Responses: []review.Response{{ID: "F1", Action: review.Fix}},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAWorkersFindingHasAProof(t *testing.T) {
	text := bare(refuses + `, "prior_findings": [{"id": "F1", "status": "fixed"}], "findings": [
		{"severity": "major", "title": "A", "proof": ["./a_test.go", "a_test.go", " ", "b//c_test.go"]},
		{"severity": "minor", "title": "B", "proof": "d_test.go"}]`)
	want := review.Verdict{
		Decision: review.RequestChanges, Summary: "no", Prior: []review.Ruling{{ID: "F1", Status: review.Resolved}},
		Findings: []review.Finding{{Severity: review.High, Title: "A"}, {Severity: review.Low, Title: "B"}},
	}
	outside, _, err := ParseVerdict(text, unchanged)
	if diff := cmp.Diff(want, outside); diff != "" {
		t.Errorf("from outside (%v):\n%s", err, diff)
	}
	want.Findings[0].Proof.Files = []change.Path{"a_test.go", "b/c_test.go"}
	want.Findings[1].Proof.Files = []change.Path{"d_test.go"}
	if diff := cmp.Diff(&want, Parse(text, job.Reviewer, here, unchanged).Verdict); diff != "" {
		t.Error(diff)
	}
}

func FuzzReasoningIsNeverTheAnswer(f *testing.F) {
	for _, tt := range forms {
		f.Add(tt.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parse := func(text string) job.Reply { return Parse(text, job.Reviewer, here, unchanged) }
		if r := parse(text); r.Problem == "" && !HasBlock(text) {
			t.Fatalf("HasBlock misses %+v", r.Verdict)
		}
		if r := parse(text + "\n" + fencedAs("remit-verdict", "{")); r.Verdict != nil && !strings.ContainsAny(text, "<[◁") {
			t.Fatalf("a draft counts: %+v", r.Verdict)
		}
		if r := parse("<think>" + strings.ReplaceAll(text, "/", "")); r.Verdict != nil || r.Text != "" {
			t.Fatalf("reasoning gives %+v", r)
		}
		within := refuses + `, "note": "` + strings.NewReplacer(`\`, "", `"`, "").Replace(printable(text)) + `"`
		if r := parse(bare(within)); r.Verdict == nil || r.Verdict.Decision != review.RequestChanges {
			t.Fatalf("a string destroys its block: %+v", r)
		}
	})
}

func printable(text string) string {
	return strings.Map(func(r rune) rune { return max(r, ' ') }, text)
}
