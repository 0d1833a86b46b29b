package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"remit/internal/job"
	"remit/internal/scripted"
	"remit/internal/tier"
)

// delegating plays a main agent that starts a job, and from then on does what each reply's next says.
func delegating(results []string) scripted.Reply {
	if len(results) == 0 {
		task := fakeTask("builder() { echo two >a.txt; }")
		return scripted.Reply{Tool: "remit_job_start", Arguments: map[string]any{"lane": "coding", "task": task}}
	}
	var last agentsView
	if err := json.Unmarshal([]byte(results[len(results)-1]), &last); err != nil || last.Next.Tool == "" {
		return scripted.Say("Done.")
	}
	return scripted.Reply{Tool: "remit_" + last.Next.Tool, Arguments: last.Next.Arguments}
}

func TestOpenCodeAsTheMainAgentDelegatesThroughConnectsConfig(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	w := newWorld(t, nil)
	w.must("remit", "connect", "opencode", "--write", "--guard")

	var tr transcript
	server, err := scripted.Serve(tr.record(func(req scripted.Request) scripted.Reply {
		if len(req.Results) == 0 {
			return scripted.Bash("git commit --allow-empty -m mine")
		}
		return delegating(req.Results[1:])
	}))
	w.check(err)
	defer server.Close()
	w.check(writeFiles(w.dir, map[string]string{
		// This user is asked before every tool, which a headless run refuses.
		"home/.config/opencode/opencode.json": strings.Replace(server.Config(), "{", `{"permission": {"*": "ask"},`, 1),
		// With these, OpenCode fetches neither its plugin package nor its catalogue.
		"home/.config/opencode/package-lock.json":  `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`,
		"home/.config/opencode/node_modules/.keep": "",
		"models.json": "{}",
	}))
	w.env = append(w.env, "TMPDIR="+w.dir, "OPENCODE_MODELS_PATH="+filepath.Join(w.dir, "models.json"), "OPENCODE_PURE=1")
	for _, feature := range []string{"AUTOUPDATE", "CLAUDE_CODE", "DEFAULT_PLUGINS", "EXTERNAL_SKILLS", "LSP_DOWNLOAD", "MODELS_FETCH"} {
		w.env = append(w.env, "OPENCODE_DISABLE_"+feature+"=1")
	}

	events := w.must(realTools(t).Executable, "run", "--format", "json", "--dir", w.repo, "--title", "main", "Make a.txt say two.")

	var calls []string
	for line := range strings.Lines(events) {
		var event struct {
			Part struct {
				Tool  string
				State struct{ Status string }
			}
		}
		if w.check(json.Unmarshal([]byte(line), &event)); event.Part.Tool != "" {
			calls = append(calls, event.Part.Tool+" "+event.Part.State.Status)
		}
	}
	want := []string{"bash error", "remit_job_start completed", "remit_job_wait completed", "remit_job_accept completed"}
	if !slices.Equal(slices.Compact(calls), want) {
		t.Fatalf("the agent's calls were %q, want %q:\n%s", calls, want, events)
	}
	w.job(job.Accepted, "show", "last")
	w.holds("a.txt", "two\n")
	if tools := tr.all()[0].Tools; slices.ContainsFunc(tools, func(tool string) bool { return tool == "edit" || tool == "write" }) {
		t.Errorf("the guarded agent still has an edit tool: %v", tools)
	}
	if commits := w.must("git", "rev-list", "--count", "HEAD"); commits != "1\n" {
		t.Errorf("the guarded agent made a commit")
	}
}

func TestClaudesHookDeniesEvenWhenRemitIsGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	bin := filepath.Join(w.dir, "it's a bin")
	w.check(os.Mkdir(bin, 0o755))
	w.check(os.Symlink(remitPath(), filepath.Join(bin, "remit")))
	w.env = append(w.env, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	w.must("remit", "connect", "claude", "--write", "--guard")

	var settings struct {
		Hooks struct {
			PreToolUse []struct{ Hooks []struct{ Command string } }
		}
	}
	data, err := os.ReadFile(filepath.Join(w.repo, ".claude/settings.local.json"))
	w.check(err)
	w.check(json.Unmarshal(data, &settings))
	expect := func(want int, command string) {
		t.Helper()
		hook := w.command("sh", "-c", settings.Hooks.PreToolUse[0].Hooks[0].Command)
		hook.Stdin = strings.NewReader(`{"tool_name": "Bash", "tool_input": {"command": "` + command + `"}}`)
		if out, _ := hook.CombinedOutput(); hook.ProcessState.ExitCode() != want {
			t.Errorf("for %q the hook exited with %d, want %d: %s", command, hook.ProcessState.ExitCode(), want, out)
		}
	}
	expect(0, "ls")
	expect(2, "rm a.txt")
	w.check(os.RemoveAll(bin))
	expect(2, "ls")
}
