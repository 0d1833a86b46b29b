package opencode_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/change"
	"remit/internal/gateway"
	"remit/internal/job"
	"remit/internal/opencode"
	"remit/internal/scripted"
	"remit/internal/tier"
)

var ensureTools = sync.OnceValues(func() (opencode.Tools, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return opencode.Tools{}, err
	}
	return opencode.Locator{Cache: filepath.Join(cache, "remit-test")}.Ensure(context.Background())
})

func realTools(t *testing.T) opencode.Tools {
	t.Helper()
	tools, err := ensureTools()
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	}
	if err != nil {
		t.Skip(err)
	}
	return tools
}

// A bench runs the real OpenCode against a scripted model.
type bench struct {
	t      *testing.T
	worker opencode.Worker
	turn   opencode.Turn

	mu       sync.Mutex
	replies  []scripted.Reply
	requests []scripted.Request
}

// An outcome is what one turn printed, and what the model was asked in it.
type outcome struct {
	*opencode.Stream
	events   []opencode.Event
	finished []bool // after each event
	requests []scripted.Request
	stderr   string
	status   int
}

// onBothVersions runs a test with a bench for each.
func onBothVersions(t *testing.T, agent job.Agent, test func(*testing.T, *bench)) {
	t.Helper()
	t.Parallel()
	t.Run("1", func(t *testing.T) { test(t, newBench(t, agent)) })
	t.Run("2", func(t *testing.T) {
		b, path := newBench(t, agent), os.Getenv("REMIT_TEST_OPENCODE2")
		if path == "" && os.Getenv("CI") == "" {
			t.Skip("this runs with REMIT_TEST_OPENCODE2=$(.ci/opencode2)")
		}
		b.worker.Tools.Executable, b.worker.Tools.Version = path, opencode.Version2
		test(t, b)
	})
}

func newBench(t *testing.T, agent job.Agent) *bench {
	t.Helper()
	t.Parallel()
	b := &bench{t: t, turn: newTurn(t, agent, scripted.Model)}
	server, err := scripted.Serve(b.answer)
	must(t, err)
	t.Cleanup(func() { server.Close() })
	b.worker = newHome(t, files{configFile: server.Config()}).worker()
	b.worker.Tools = realTools(t)
	git := exec.Command("git", "init", "--quiet", b.turn.Workspace)
	git.Env = []string{"HOME=" + t.TempDir()}
	must(t, git.Run())
	return b
}

// answer gives the replies in order, and then repeats the last.
func (b *bench) answer(r scripted.Request) scripted.Reply {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests = append(b.requests, r)
	return b.replies[min(len(b.requests), len(b.replies))-1]
}

func (b *bench) run(prompt string, replies ...scripted.Reply) outcome {
	b.t.Helper()
	b.mu.Lock()
	b.replies, b.requests = replies, nil
	b.mu.Unlock()

	b.turn.Scratch = filepath.Join(tempDir(b.t), "a [b] {env:HOME} *")
	b.turn.Handouts = filepath.Join(b.turn.Scratch, "handouts")
	b.turn.HandoutsAt = b.turn.Handouts
	launch, err := b.worker.Prepare(b.turn)
	must(b.t, err)
	var o outcome
	var stderr strings.Builder
	o.Stream = opencode.NewStream(func(e opencode.Event) {
		_, finished := o.Finished()
		o.events, o.finished = append(o.events, e), append(o.finished, finished)
	})
	cmd := exec.CommandContext(b.t.Context(), launch.Argv[0], launch.Argv[1:]...)
	cmd.Dir, cmd.Env = b.turn.Workspace, append([]string{"PATH=" + os.Getenv("PATH")}, launch.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(prompt), o.Stream, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		b.t.Fatal(err)
	}
	must(b.t, o.Close())

	b.mu.Lock()
	defer b.mu.Unlock()
	o.requests, o.stderr, o.status = b.requests, stderr.String(), cmd.ProcessState.ExitCode()
	return o
}

func (o outcome) wantReply(t *testing.T, want string) {
	t.Helper()
	if reply, ok := o.Finished(); !ok || reply != want {
		t.Fatalf("Finished() = %q, %v, want %q (%s)", reply, ok, want, o.failure().Cause)
	}
}

func (o outcome) failure() opencode.Failure { return o.Failure(o.status, o.stderr, gateway.Refusal{}) }

func (o outcome) of(kind opencode.Kind) []opencode.Event {
	return slices.DeleteFunc(slices.Clone(o.events), func(e opencode.Event) bool { return e.Kind != kind })
}

func (o outcome) wantFailedTools(t *testing.T, want ...bool) {
	t.Helper()
	var got []bool
	for _, e := range o.of(opencode.Tool) {
		got = append(got, e.Failed)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("tool failures = %v, want %v, in %+v", got, want, o.of(opencode.Tool))
	}
}

// In other runs, cmd/remit tests the same through a whole job.
func TestBuilderCarriesPonytailOnEveryTurn(t *testing.T) {
	tier.OnlyInFull(t)
	onBothVersions(t, job.Builder, func(t *testing.T, b *bench) {
		t.Helper()
		ponytail, err := b.worker.Tools.Instructions()
		must(t, err)
		const guidance = "Indent with tabs. {env:HOME} is literal here."
		b.turn.Guidance = []opencode.Guidance{{Name: "docs/[AGENTS].md", Text: []byte(guidance)}}

		first := b.run("Write a file.", scripted.Write("a.txt", "one\n"), scripted.Say("written"))
		first.wantReply(t, "written")
		b.turn.Session = first.events[0].Session
		second := b.run("Change it.", scripted.Edit("a.txt", "one", "two"), scripted.Say("changed"))
		second.wantReply(t, "changed")

		for _, r := range slices.Concat(first.requests, second.requests) {
			wantContains(t, r.System, string(ponytail), guidance)
			if r.Session != b.turn.Session || r.Authorization != "Bearer "+scripted.Key {
				t.Errorf("request in session %q with authorization %q", r.Session, r.Authorization)
			}
		}
		last := second.requests[len(second.requests)-1]
		if strings.TrimSpace(last.Prompt) != "Change it." || len(last.Results) != 1 {
			t.Errorf("last request has prompt %q and results %q", last.Prompt, last.Results)
		}
		second.wantBuildersToolsAndUsage(t)
		if got := read(t, filepath.Join(b.turn.Workspace, "a.txt")); got != "two\n" {
			t.Errorf("a.txt = %q", got)
		}
	})
}

func (o outcome) wantBuildersToolsAndUsage(t *testing.T) {
	t.Helper()
	want := []string{"bash", "edit", "glob", "grep", "read", "todowrite", "write"}
	if diff := cmp.Diff(want, slices.Sorted(slices.Values(o.requests[len(o.requests)-1].Tools))); diff != "" {
		t.Errorf("tools (-want +got):\n%s", diff)
	}
	step := o.of(opencode.StepFinish)[0]
	if step.Tokens != (job.Tokens{Total: scripted.StepTokens, Input: 1000, Output: 50}) || math.Abs(step.Cost-scripted.StepCost) > 1e-9 {
		t.Errorf("usage = %v tokens, $%v", step.Tokens, step.Cost)
	}
}

func TestBuilderIsHeldToItsShellAndWorkspace(t *testing.T) {
	onBothVersions(t, job.Builder, func(t *testing.T, b *bench) {
		t.Helper()
		outside := tempDir(t)
		b.turn.Readable = []string{outside}
		b.turn.Shell = script(t, tempDir(t), "shell", `WRAPPED=yes exec /bin/sh "$@"`)

		o := b.run("Go.",
			scripted.Bash("echo wrapped=$WRAPPED"),
			scripted.Bash("exit 3"),
			scripted.Bash("git commit --allow-empty -m x"),
			scripted.Write(filepath.Join(outside, "new"), "x"),
			scripted.Say("done"))
		o.wantReply(t, "done")
		o.wantFailedTools(t, false, true, true, true)
		o.wantBuildersToolsAndUsage(t)
		tools := o.of(opencode.Tool)
		if e := tools[0]; e.Summary != "echo wrapped=$WRAPPED" || e.Output != "wrapped=yes\n" {
			t.Errorf("first tool call = %+v", e)
		}
		if out := tools[2].Output; !strings.Contains(out, "rule") && !strings.Contains(out, "Permission denied") {
			t.Errorf("git commit gave %q", out)
		}
	})
}

func TestReviewerOnlyReads(t *testing.T) {
	onBothVersions(t, job.Reviewer, func(t *testing.T, b *bench) {
		t.Helper()
		outside := tempDir(t)
		write(t, outside, files{"diffs*/deep/change.diff": "+shared", "diffs-other/file": "private"})
		write(t, b.turn.Workspace, files{".env": "A=1", "sub/.env.local": "A=1", ".env.example": "A="})
		write(t, b.turn.Workspace, files{"src/jest.env.js": "x", "sub/.env.sample": "A="})
		b.turn.Tracked = []change.Path{"sub/.env.sample"}
		b.turn.Readable = []string{filepath.Join(outside, "diffs*")}

		o := b.run("Review.",
			scripted.Read(filepath.Join(outside, "diffs*/deep/change.diff")),
			scripted.Read(".env.example"),
			scripted.Read("src/jest.env.js"),
			scripted.Read("sub/.env.sample"),
			scripted.Read(filepath.Join(outside, "diffs-other/file")),
			scripted.Read(".env"),
			scripted.Read("sub/.env.local"),
			scripted.Say("fine"))
		o.wantReply(t, "fine")
		o.wantFailedTools(t, false, false, false, false, true, true, true)
		wantContains(t, o.requests[1].Results[0], "+shared")
		if diff := cmp.Diff([]string{"glob", "grep", "read"}, slices.Sorted(slices.Values(o.requests[0].Tools))); diff != "" {
			t.Errorf("tools (-want +got):\n%s", diff)
		}
		if strings.Contains(o.requests[0].System, "ponytail") {
			t.Error("the reviewer was given Ponytail")
		}
	})
}

func TestSummaryOfALongSessionIsNotTheReply(t *testing.T) {
	tier.OnlyInFull(t)
	onBothVersions(t, job.Builder, func(t *testing.T, b *bench) {
		t.Helper()
		b.turn.Brief = "The task is long."
		o := b.run("Go.",
			scripted.Bash("true"),
			scripted.Fail(400, "This model's maximum context length is 100 tokens"),
			scripted.Say("## Objective\n- Go.\n## Next Move\n- Reply."),
			scripted.Say("reply"))
		o.wantReply(t, "reply")
		if system := strings.TrimSpace(o.requests[len(o.requests)-1].System); !strings.Contains(system, b.turn.Brief) {
			t.Errorf("after the summary, the system message lacks the brief:\n%s", system)
		}
		for i, e := range o.events[1:] {
			if e.Kind == opencode.StepStart && o.finished[i] {
				t.Errorf("the turn read as finished while it waited for the model, after %+v", o.events[i])
			}
		}
	})
}

func TestProviderErrorsAreExplained(t *testing.T) {
	tier.OnlyInFull(t)
	for status, want := range map[int]string{401: "refused the credentials", 429: "rate limit"} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			o := newBench(t, job.Researcher).run("Go.", scripted.Fail(status, "not today"))
			if _, ok := o.Finished(); ok || o.SessionGone(o.stderr) {
				t.Errorf("the turn is finished, or its session gone: %+v", o.events)
			}
			wantContains(t, o.failure().Cause, want, "not today")
		})
	}
}

func TestUnknownModelIsExplained(t *testing.T) {
	tier.OnlyInFull(t)
	onBothVersions(t, job.Researcher, func(t *testing.T, b *bench) {
		t.Helper()
		b.turn.Model = "scripted/absent"
		o := b.run("Go.", scripted.Say("unreachable"))
		wantContains(t, o.failure().Cause, "scripted/absent")
		wantContains(t, o.failure().Hint, "opencode models")
	})
}

func TestResumeOfAMissingSession(t *testing.T) {
	tier.OnlyInFull(t)
	b := newBench(t, job.Builder)
	b.turn.Session = "ses_0123456789abcdefABCDEF0123"
	if o := b.run("Go.", scripted.Say("unreachable")); !o.SessionGone(o.stderr) || len(o.requests) > 0 {
		t.Errorf("session not gone after %d requests: %s", len(o.requests), o.stderr)
	}
}
