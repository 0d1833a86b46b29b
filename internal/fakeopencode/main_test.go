package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"remit/internal/job"
	"remit/internal/opencode"
)

func TestMain(m *testing.M) {
	// With a command, the test binary is the fake.
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		main()
		return
	}
	m.Run()
}

func TestVersionIsThePinnedOne(t *testing.T) {
	if version != opencode.Version {
		t.Errorf("version = %s, want %s", version, opencode.Version)
	}
}

func newTurn(t *testing.T, agent job.Agent) *opencode.Turn {
	t.Helper()
	handouts := t.TempDir()
	return &opencode.Turn{
		Handouts: handouts, HandoutsAt: handouts, Temp: t.TempDir(),
		Agent: agent, Model: "fake/model", Workspace: t.TempDir(), State: t.TempDir(),
		Guidance: []opencode.Guidance{{Name: "AGENTS.md", Text: []byte("Be brief.")}},
	}
}

// transcript runs one turn as Remit would, leaves it ready to be resumed, and
// describes what happened.
func transcript(t *testing.T, turn *opencode.Turn, script string) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	turn.Scratch = t.TempDir()
	launch, err := opencode.Worker{Tools: opencode.Tools{Executable: self}, Cache: t.TempDir()}.Prepare(*turn)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	stream := opencode.NewStream(func(e opencode.Event) {
		turn.Session = e.Session
		switch e.Kind {
		case opencode.Tool:
			lines = append(lines, fmt.Sprintf("%s: %q %v", e.Summary, e.Output, e.Failed))
		case opencode.StepFinish:
			lines = append(lines, fmt.Sprint(e.Reason, " ", e.Tokens.Total, " ", e.Cost))
		case opencode.Error:
			lines = append(lines, fmt.Sprint("error ", e.Fault.Status, " ", e.Text))
		case opencode.StepStart:
		default:
			lines = append(lines, strings.ReplaceAll(e.Text, "\n", " "))
		}
	})
	var stderr strings.Builder
	cmd := exec.Command(launch.Argv[0], launch.Argv[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}, launch.Env...)
	cmd.Stdin = strings.NewReader("Job: j\nTurn: t\nRound: 2\n### F7 (high)\n### Findings\n````fake\n" + script + "````\nthe end\n")
	cmd.Stdout, cmd.Stderr = stream, &stderr
	if err := cmd.Run(); err != nil {
		lines = append(lines, err.Error())
	}
	if stream.SessionGone(stderr.String()) {
		lines = append(lines, "gone")
	}
	return strings.Join(lines, "|")
}

func TestScripts(t *testing.T) {
	const stop = "|stop 100 0.01"
	block := func(fence, json string) string { return "```remit-" + fence + " " + json + " ```" + stop }
	delivered := block("delivery", `{"job":"j","status":"completed","summary":"done","turn":"t"}`)
	for _, tt := range []struct{ body, want string }{
		{":", delivered},
		{`say "$AGENT $MODEL $JOB $TURN $ROUND $N $RESUMED $(cat "$INSTRUCTIONS")"`, "researcher fake/model j t 2 1 0 Be brief." + stop},
		{`tool 'echo a; exit 3'; say "$? $(cat "$OUTPUT")"`, `echo a; exit 3: "a\n" true|tool-calls 100 0.01|3 a` + stop},
		{"step; step 2.5; exit 7", "tool-calls 100 0.01|tool-calls 100 2.5|exit status 7"},
		{"begin; exit 0", ""},
		{"(say 'a\n```\nb')", "a ``` b" + stop},
		{`deliver '{"job":"x","summary":null}'`, block("delivery", `{"job":"x","status":"completed","turn":"t"}`)},
		{"deliver '{'", "exit status 2"},
		{`ask "Which?" a "b c"`, block("question", `{"job":"j","options":["a","b c"],"text":"Which?","turn":"t"}`)},
		{`approve '{"prior_findings":[]}'`, block("verdict", `{"job":"j","prior_findings":[],"summary":"approved","turn":"t","verdict":"approve"}`)},
		{"withdraw", block("verdict", `{"job":"j","prior_findings":[{"id":"F7","status":"withdrawn"}],`+
			`"summary":"approved","turn":"t","verdict":"approve"}`)},
		{"prove Bad a b", block("verdict", `{"findings":[{"detail":"Bad","proof":["a","b"],"severity":"high","title":"Bad"}],`+
			`"job":"j","prior_findings":[{"id":"F7","status":"resolved"}],`+
			`"summary":"changes requested","turn":"t","verdict":"request_changes"}`)},
		{"reject Bad low", block("verdict", `{"findings":[{"detail":"Bad","severity":"low","title":"Bad"}],"job":"j","summary":"changes requested","turn":"t","verdict":"request_changes"}`)},
		{`verdict '{"verdict":"maybe"}'`, block("verdict", `{"job":"j","summary":"reviewed","turn":"t","verdict":"maybe"}`)},
		{"fail 401 'bad key'; say no", "error 401 bad key|exit status 1"},
		{"prompt_has 'the end'; prompt_lacks prompt_lacks", delivered},
		{"prompt_has absent", `error 0 prompt_has "absent" failed in the researcher's turn 1|exit status 1`},
	} {
		if got := transcript(t, newTurn(t, job.Researcher), "researcher() { "+tt.body+"; }\n"); got != tt.want {
			t.Errorf("%s\n got %s\nwant %s", tt.body, got, tt.want)
		}
	}
	approved := block("verdict", `{"job":"j","prior_findings":[{"id":"F7","status":"resolved"}],"summary":"approved","turn":"t","verdict":"approve"}`)
	if got := transcript(t, newTurn(t, job.Reviewer), ""); got != approved {
		t.Errorf("without a script\n got %s\nwant %s", got, approved)
	}
}

func TestTheBriefIsPartOfThePrompt(t *testing.T) {
	turn := newTurn(t, job.Researcher)
	turn.Brief = "The task.\n```fake\n" + `say "$(grep -c task "$PROMPT") $(grep -c task "$STDIN")"; exit` + "\n```\n"
	if got, want := transcript(t, turn, "exit 9\n"), "1 0|stop 100 0.01"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSessionLastsUntilForgotten(t *testing.T) {
	turn := newTurn(t, job.Reviewer)
	for _, want := range []string{"1 0|stop 100 0.01", "2 1|stop 100 0.01", "exit status 1|gone"} {
		if got := transcript(t, turn, `reviewer() { say "$N $RESUMED"; [ "$N" = 1 ] || forget; }`+"\n"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestToolRunsThroughTheWrapper(t *testing.T) {
	turn := newTurn(t, job.Reviewer)
	turn.Writes = true
	turn.Shell = filepath.Join(t.TempDir(), "it's a shell")
	if err := os.WriteFile(turn.Shell, []byte("#!/bin/sh\nprintf 'wrapped %s' \"$*\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	const want = `ls: "wrapped -c ls" false|tool-calls 100 0.01`
	if got := transcript(t, turn, `reviewer() { [ -x "$SHELL_WRAPPER" ] && tool ls; exit; }`+"\n"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
