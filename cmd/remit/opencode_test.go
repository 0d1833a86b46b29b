package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"remit/internal/api"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/review"
	"remit/internal/scripted"
	"remit/internal/tier"
)

// The tests in this file run the real OpenCode, against a scripted model.

var promptHeader = regexp.MustCompile(`(?m)^Job: (\S+)\nTurn: (\S+)\nRound: (\d+)\n`)

// replyBlock ends the turn that req belongs to.
func replyBlock(req scripted.Request, fence, fields string) scripted.Reply {
	ids := promptHeader.FindStringSubmatch(req.Prompt)
	if ids == nil {
		return scripted.Fail(400, "the prompt does not begin with its ids")
	}
	return scripted.Say(fmt.Sprintf("Done.\n```remit-%s\n{\"job\": %q, \"turn\": %q, \"summary\": \"ok\", %s}\n```", fence, ids[1], ids[2], fields))
}

func isBuilder(req scripted.Request) bool {
	return slices.Contains(req.Tools, "bash") && !strings.Contains(req.Prompt, "You are the reviewer")
}

// building returns a model whose builder takes the given steps and delivers,
// and whose reviewer approves.
func building(steps ...scripted.Reply) func(scripted.Request) scripted.Reply {
	return func(req scripted.Request) scripted.Reply {
		switch {
		case !isBuilder(req):
			return replyBlock(req, "verdict", `"verdict": "approve"`)
		case len(req.Results) < len(steps):
			return steps[len(req.Results)]
		}
		return replyBlock(req, "delivery", `"status": "completed"`)
	}
}

// A transcript records what a model was sent.
type transcript struct {
	mu       sync.Mutex
	requests []scripted.Request
}

func (tr *transcript) record(script func(scripted.Request) scripted.Reply) func(scripted.Request) scripted.Reply {
	return func(req scripted.Request) scripted.Reply {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.requests = append(tr.requests, req)
		return script(req)
	}
}

func (tr *transcript) all() []scripted.Request {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clone(tr.requests)
}

func TestEveryBuilderRequestCarriesAllOfPonytail(t *testing.T) {
	t.Parallel()
	onVersions(t, tier.Full(), func(t *testing.T, v version) {
		t.Helper()
		w := newWorld(t, map[string]string{"AGENTS.md": "Indent with tabs.\n", "CLAUDE.md": "Prefer short names.\n"})
		tr := w.play(v, "", building(scripted.Bash("echo more >>a.txt")))
		ponytail, err := os.ReadFile(realTools(t).Ponytail)
		w.check(err)

		const task = "--help \"quoted\" $(touch pwned)\n{env:HOME}"
		w.job(job.Ready, "run", "--check", "grep -q more a.txt", "--", task)
		rounds := 1
		if tier.Gate() {
			w.job(job.Ready, "revise", "last", "Once more.")
			rounds++
		}

		sessions := map[bool][]string{}
		for i, req := range tr.all() {
			builder := isBuilder(req)
			if !slices.Contains(sessions[builder], req.Session) {
				sessions[builder] = append(sessions[builder], req.Session)
			}
			if has := strings.Contains(req.System, strings.TrimSpace(string(ponytail))); has != builder {
				t.Errorf("request %d: builder = %t, but the whole Ponytail text in the system message = %t", i, builder, has)
			}
			if !strings.Contains(req.System, "Indent with tabs.") || !strings.Contains(req.System, "Prefer short names.") {
				t.Errorf("request %d lacks the repository's guidance", i)
			}
			if !strings.Contains(req.System+req.Prompt, task) || req.Authorization != "Bearer "+scripted.Key {
				t.Errorf("request %d lacks the task or the user's key:\n%s", i, req.Prompt)
			}
			if slices.Sort(req.Tools); !builder && !slices.Equal(req.Tools, strings.Fields("bash edit glob grep read todowrite write")) {
				t.Errorf("the reviewer has the tools %v", req.Tools)
			}
		}
		if len(sessions[true]) != 1 || len(sessions[false]) != rounds {
			t.Errorf("the builder had %d sessions and the reviewers %d, want 1 and %d",
				len(sessions[true]), len(sessions[false]), rounds)
		}
	})
}

func TestABadKeyIsNamedAndNotShown(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	onVersions(t, tier.Full(), func(t *testing.T, v version) {
		t.Helper()
		w := newWorld(t, nil)
		w.play(v, "", func(scripted.Request) scripted.Reply { return scripted.Fail(401, "Incorrect API key: "+scripted.Key) })

		j := w.job(job.Failed, "run", "Change a.txt.")
		if *j.Reason != job.WorkerFailed || !strings.Contains(*j.Detail, "401") || !strings.Contains(*j.Hint, "opencode auth login") {
			t.Errorf("reason %s, detail %q, hint %q", *j.Reason, *j.Detail, *j.Hint)
		}
		if j.Usage.Turns != 1 {
			t.Errorf("the failed turn was run %d times", j.Usage.Turns)
		}
		w.check(eventually(func() error { return noSupervisors(w.home()) }))
		w.check(os.RemoveAll(filepath.Join(w.home(), "cache", "bin"))) // The key is a constant of the demo.
		w.check(absent(scripted.Key, w.home()))
	})
}

func TestDemoEndsWithAnAcceptedChange(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	w := newWorld(t, nil)
	tools := realTools(t)
	tmp := filepath.Join(w.dir, "tmp")
	w.check(writeFiles(w.dir, map[string]string{"remit/config.toml": userConfig("", tools.Executable, tools), "tmp/.keep": ""}))
	w.check(os.RemoveAll(filepath.Join(w.dir, "home/.config")))
	w.env = append(w.env, "TMPDIR="+tmp)

	// The go command keeps its own settings, which it would look for in the new home.
	settings, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOENV").Output()
	w.check(err)
	values := strings.Split(string(settings), "\n")
	w.env = append(w.env, "GOCACHE="+values[0], "GOMODCACHE="+values[1], "GOFLAGS="+values[2], "GOENV="+values[3])
	module, err := filepath.Abs("../..")
	w.check(err)

	r := w.run("sh", "-c", `cd "$0" && `+readmeCommands(t, "go run ")[0]+" --json", module)
	j := unmarshal[api.Job](w, r)
	if r.status != 0 || j.State != job.Accepted || j.AppliedAt == nil || j.Verification != evidence.Passed {
		t.Fatalf("exit %d:\n%s%s", r.status, r.stdout, r.stderr)
	}
	if j.Round != 2 || len(j.Review.Findings) != 1 || j.Review.Findings[0].Status != review.Resolved {
		t.Errorf("want a finding that round 2 resolved:\n%s", r.stdout)
	}
	if proof := j.Review.Findings[0].Proof; proof == nil || proof.Status == nil || *proof.Status != review.PassesNow {
		t.Errorf("want a proof that passes now:\n%s", r.stdout)
	}
	for _, want := range []string{"is scripted", "the proof of F1: reproduced", "question: ", "verdict: request_changes"} {
		if !strings.Contains(r.stderr, want) {
			t.Errorf("the demo did not say %q:\n%s", want, r.stderr)
		}
	}
	if left, err := filepath.Glob(filepath.Join(tmp, "remit-*")); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v (%v)", left, err)
	}
	if jobs := decoded[api.JobList](w, "list", "--all").Jobs; len(jobs) > 0 {
		t.Errorf("the demo put %d jobs into the user's store", len(jobs))
	}
}
