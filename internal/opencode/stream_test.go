package opencode_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"remit/internal/gateway"
	"remit/internal/job"
	"remit/internal/opencode"
)

const start = `{"type":"step_start","sessionID":"ses_1"}` + "\n"

func text(s string) string { return fmt.Sprintf(`{"type":"text","part":{"text":%q}}`+"\n", s) }

func finish(reason string) string {
	return fmt.Sprintf(`{"type":"step_finish","part":{"reason":%q}}`+"\n", reason)
}

func failure(status int, message string) string {
	return fmt.Sprintf(`{"type":"error","error":{"name":"APIError","data":{"statusCode":%d,"message":%q}}}`+"\n", status, message)
}

// feed writes output in pieces of the given size.
func feed(output string, size int) (*opencode.Stream, []opencode.Event) {
	var events []opencode.Event
	var s *opencode.Stream
	s = opencode.NewStream(func(e opencode.Event) {
		s.Finished()
		events = append(events, e)
	})
	for piece := range slices.Chunk([]byte(output), size) {
		_, _ = s.Write(piece)
	}
	s.Close()
	return s, events
}

const oddOutput = "warning\r\n\n" + `{"type":"step_start","sessionID":"--attach"}
{"type":"step_start","sessionID":"ses_1"}
{"type":"tool_use","sessionID":"ses_2","part":{"tool":"read","state":{"status":"error","input":{"command":7,"filePath":"a"},"error":"no"}}}
{"type":"step_finish","part":{"cost":-1,"tokens":{"total":-5,"input":2,"output":"x","cache":{"read":3}}}}
{"type":"step_finish","part":{"cost":1e999,"tokens":{"total":1e30}}}
{"type":"news"}
{"type":"text"`

func TestEvents(t *testing.T) {
	want := []opencode.Event{
		{Kind: opencode.Raw, Text: "warning"},
		{Kind: opencode.StepStart},
		{Kind: opencode.StepStart, Session: "ses_1"},
		{Kind: opencode.Tool, Session: "ses_1", Tool: "read", Summary: "a", Input: `{"command":7,"filePath":"a"}`, Output: "no", Failed: true},
		{Kind: opencode.StepFinish, Session: "ses_1", Tokens: job.Tokens{Total: 5, Input: 2, CacheRead: 3}},
		{Kind: opencode.StepFinish, Session: "ses_1", Tokens: job.Tokens{Total: 1e9}, Cost: 1e6},
		{Kind: opencode.Raw, Session: "ses_1", Text: `{"type":"news"}`},
		{Kind: opencode.Raw, Session: "ses_1", Text: `{"type":"text"`},
	}
	_, got := feed(oddOutput, 7)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

func TestFinished(t *testing.T) {
	done := start + text("a") + text("b") + finish("stop")
	const reasoning = `{"type":"reasoning","part":{"type":"reasoning","text":"a draft"}}` + "\n"
	for name, tt := range map[string]struct {
		output, reply string
		ok            bool
	}{
		"last step only":  {start + text("early") + finish("tool-calls") + done + "noise\n", "a\nb", true},
		"reasoning":       {start + reasoning + text("a") + reasoning + finish("stop"), "a", true},
		"empty reply":     {start + finish("stop"), "", true},
		"recovered":       {failure(0, "too long") + start + text("summary") + finish("stop") + done, "a\nb", true},
		"nothing":         {},
		"cut off":         {output: start + text("a") + finish("length")},
		"a step follows":  {output: done + start},
		"a summary":       {output: done + `{"type":"text","part":{"text":"Go on.","synthetic":true}}`},
		"error after all": {output: done + failure(500, "oops")},
	} {
		s, _ := feed(tt.output, 1<<10)
		if reply, ok := s.Finished(); reply != tt.reply || ok != tt.ok {
			t.Errorf("%s: Finished() = %q, %v, want %q, %v", name, reply, ok, tt.reply, tt.ok)
		}
	}
}

func TestLongOutputIsBounded(t *testing.T) {
	long := text(strings.Repeat("x", 5<<20))
	s, events := feed(start+long+text(strings.Repeat("世", 1<<19))+text("end!")+finish("stop"), 1<<15)
	if want := (opencode.Event{Kind: opencode.Cut, Session: "ses_1", Size: int64(len(long) - 1)}); events[1] != want {
		t.Errorf("second event is a %s of %d bytes", events[1].Kind, events[1].Size)
	}
	if reply, _ := s.Finished(); len(reply) != 1<<20-2 || !utf8.ValidString(reply) || !strings.HasSuffix(reply, "世\nend!") {
		t.Errorf("reply has %d bytes", len(reply))
	}
}

func TestFailure(t *testing.T) {
	for _, tt := range []struct {
		output      string
		status      int
		stderr      string
		cause, hint string
	}{
		{failure(401, "not today"), 1, "", "refused the credentials (HTTP 401): not today", "opencode auth login"},
		{failure(429, "not today"), 1, "", "rate limit was reached (HTTP 429): not today", "later"},
		{failure(0, "odd"), 1, `error="Model not found: acme/absent."`, "model acme/absent,", "opencode models"},
		{failure(403, "no"), 1, "", "credentials (HTTP 403): no", "opencode auth login"},
		{failure(503, "busy"), 1, "", "overloaded (HTTP 503): busy", "later"},
		{failure(404, "what"), 1, "", "refused the request (HTTP 404)", "model's name"},
		{failure(0, "Acme API key is missing."), 1, "", "refused the credentials", "opencode auth login"},
		{failure(0, "Cannot connect to API"), 1, "", "cannot be reached", "baseURL"},
		{failure(0, "odd"), 1, "detail", "failed: detail odd", "remit logs"},
		{failure(0, "recovered") + start + finish("length"), 1, "", "output limit", "split"},
		{"", 1, `error="x" stack="at \"y\"" z`, `status 1: error="x" z`, "remit logs"},
		{start, 0, "", "without finishing", "remit logs"},
		{start, -1, "", "killed", "memory"},
		{"", 2, "\x1b[91mError:\x1b[0m bad\nconfig\n", "status 2: Error: bad config", "remit doctor"},
		{"", 2, "sk-" + strings.Repeat("k", 600) + " rest", "status 2: … rest", "remit doctor"},
	} {
		s, _ := feed(tt.output, 1<<10)
		f := s.Failure(tt.status, tt.stderr, gateway.Refusal{})
		wantContains(t, f.Cause, tt.cause)
		wantContains(t, f.Hint, tt.hint)
	}
}

func TestSessionIsGoneOnlyBeforeWork(t *testing.T) {
	if s, _ := feed("", 1); !s.SessionGone("Error: Session not found") || s.SessionGone("not today") {
		t.Error("a missing session is not told from another failure")
	}
	if s, _ := feed(start, 1); s.SessionGone("Session not found") {
		t.Error("a turn that did work may be run again")
	}
}

func FuzzStream(f *testing.F) {
	f.Add(oddOutput, uint8(3))
	f.Add(start+text("héllo")+finish("stop"), uint8(0))
	f.Add(failure(401, "no")+"null\n[1]\n\xff", uint8(200))
	session := regexp.MustCompile(`^(ses_\w+)?$`)
	f.Fuzz(func(t *testing.T, output string, size uint8) {
		s, events := feed(output, int(size)+1)
		if _, whole := feed(output, len(output)+1); !slices.Equal(events, whole) {
			t.Errorf("in pieces: %+v\nwhole: %+v", events, whole)
		}
		for _, e := range events {
			if min(e.Tokens.Total, e.Tokens.Input, e.Tokens.Output, e.Tokens.CacheRead, e.Tokens.CacheWrite) < 0 || e.Cost < 0 || e.Cost > 1e6 || !session.MatchString(e.Session) {
				t.Errorf("unsafe event %+v", e)
			}
		}
		if f := s.Failure(1, output, gateway.Refusal{}); f.Cause == "" || f.Hint == "" {
			t.Errorf("Failure() = %+v", f)
		}
	})
}
