package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"remit/internal/api"
	"remit/internal/doctor"
	"remit/internal/tier"
)

// codexUserConfig takes the repository's path. The model is one for which Codex has its usual tools.
const codexUserConfig = `model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.scripted = {name = "scripted", env_key = "SCRIPTED_KEY", wire_api = "responses"}
[projects.%q]
trust_level = "trusted"
`

// startCodex runs the real Codex headless, with a dummy key.
func (w *world) startCodex(args ...string) *agentSession {
	w.t.Helper()
	s := w.newAgentSession(func(name string) answer { return answer{namespace: "mcp__remit", tool: name} })
	address := fmt.Sprintf("model_providers.scripted.base_url=%q", s.model.URL+"/v1")
	cmd := w.command(clientPath("codex"), slices.Concat([]string{"exec", "--json", "-c", address}, args, []string{"Make a.txt say two."})...)
	cmd.Env = slices.Concat(w.env, []string{"SCRIPTED_KEY=dummy-key-of-codex"})
	s.begin(cmd)
	return s
}

// trustCodexHooks returns what Codex adds to the user's config when they trust the project's hooks with /hooks.
func (w *world) trustCodexHooks() (config string) {
	w.t.Helper()
	server := w.command(clientPath("codex"), "app-server")
	in, err := server.StdinPipe()
	w.check(err)
	out, err := server.StdoutPipe()
	w.check(err)
	w.check(server.Start())
	defer func() { in.Close(); _ = server.Wait() }()
	fmt.Fprintln(in, `{"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}`)
	fmt.Fprintln(in, `{"id": 2, "method": "hooks/list", "params": {}}`)
	var reply struct {
		ID     int
		Result struct {
			Data []struct {
				Hooks []struct{ Key, CurrentHash string }
			}
		}
	}
	for replies := json.NewDecoder(out); reply.ID != 2; {
		w.check(replies.Decode(&reply))
	}
	for _, project := range reply.Result.Data {
		for _, hook := range project.Hooks {
			config += fmt.Sprintf("[hooks.state.%q]\ntrusted_hash = %q\n", hook.Key, hook.CurrentHash)
		}
	}
	return config
}

var stillRunning = regexp.MustCompile(`Process running with session ID (\d+)`)

// shell runs a line in Codex's shell to its end. It asks for no login shell, which may reset PATH.
func (s *agentSession) shell(line string) string {
	s.t.Helper()
	const longest = 30_000
	told := s.use("exec_command", map[string]any{"cmd": line, "login": false, "yield_time_ms": longest})
	for last := told; stillRunning.MatchString(last); told += last {
		id := json.Number(stillRunning.FindStringSubmatch(last)[1])
		last = s.use("write_stdin", map[string]any{"session_id": id, "yield_time_ms": longest})
	}
	return told
}

func (w *world) doctorOnCodex() api.Diagnosis {
	w.t.Helper()
	checks := decoded[api.Exam](w, "doctor").Checks
	i := slices.IndexFunc(checks, func(c api.Diagnosis) bool { return c.Name == "client codex" })
	if i < 0 {
		w.t.Fatalf("doctor does not check Codex: %+v", checks)
	}
	return checks[i]
}

// callProvider has the fake OpenCode send one request to its provider, as its settings say.
const callProvider = `option() { printf %s "$OPENCODE_CONFIG_CONTENT" | jq -r ".provider.fake.options.$1"; }
	curl -s -H "Authorization: Bearer $(option apiKey)" -d '{"model": "model"}' "$(option baseURL)/chat/completions" >/dev/null`

func TestCodexDelegatesWithWhatConnectWrote(t *testing.T) {
	if !withClients(t) {
		return
	}
	const key = "dummy-key-of-deepseek"
	var authorized atomic.Bool
	provider := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		authorized.Store(r.Header.Get("Authorization") == "Bearer "+key)
	}))
	defer provider.Close()

	// Codex's shell may write all of /tmp, where Remit's data would then be too.
	w := newWorldOutsideTmp(t)
	w.env = append(w.env, "DEEPSEEK_API_KEY="+key)
	settings := fmt.Sprintf(codexUserConfig, w.repo)
	options := fmt.Sprintf(`%q, "apiKey": "{env:DEEPSEEK_API_KEY}"`, provider.URL+"/v1")
	w.check(writeFiles(w.dir, map[string]string{
		"home/.config/opencode/opencode.json": strings.Replace(fakeAccount, `"http://127.0.0.1:1/v1"`, options, 1),
		"home/.codex/config.toml":             settings,
		"home/.cache/.keep":                   "",
		"repo/.gitignore":                     "*.log\n",
		"repo/b.txt":                          "",
		"repo/go.mod":                         "module example\n",
		"repo/a.go":                           "package example\n",
	}))
	// With an empty cache, a test has to wait for the standard library to compile. Without one, go still needs to write.
	if tier.Full() {
		const test = "package example\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) { t.TempDir() }\n"
		w.check(writeFiles(w.repo, map[string]string{"a_test.go": test}))
	}
	w.must("sh", "-c", "git add -A && git commit -qm second")
	w.must("remit", "connect", "codex", "--write", "--guard")

	if found := w.doctorOnCodex(); !strings.Contains(found.Fix, "/hooks") {
		t.Errorf("before the hooks are trusted, doctor finds %+v", found)
	}
	w.check(writeFiles(w.dir, map[string]string{"home/.codex/config.toml": settings + w.trustCodexHooks()}))
	if found := w.doctorOnCodex(); found.Status != doctor.OK {
		t.Errorf("once the hooks are trusted, doctor finds %+v", found)
	}

	s := w.startCodex()
	const patch = "*** Begin Patch\n*** Update File: a.txt\n@@\n-one\n+mine\n*** End Patch\n"
	s.tells("a direct edit", s.send(answer{tool: "apply_patch", freeform: true, arguments: patch}), guardsDenial, "job_start")
	s.tells("a heredoc", s.shell(heredoc), "Read-only file system")
	// The hook allows this, but a profile cannot open a pattern, or a file that is not there yet.
	s.tells("a redirect to an ignored path", s.shell("echo passed > test.log"), "Read-only file system")
	w.holds("a.txt", "one\n")
	w.holds("b.txt", "")

	if appliedTo := s.delegate(callProvider); appliedTo != w.repo {
		t.Errorf("the change was applied to %q", appliedTo)
	}
	w.holds("a.txt", "two\n")
	// The name that it gives decides how long it waits.
	w.check(matches(w.must("remit", "audit", "last"), "~ codex-mcp-client "))
	if !authorized.Load() {
		t.Error("the provider did not get the key in DEEPSEEK_API_KEY")
	}

	const succeeded = "Process exited with code 0"
	s.tells("go test", s.shell("go test ./..."), succeeded, "\texample\t")
	s.tells("remit list", s.shell("remit list --all"), succeeded, "accepted")
	if told := s.shell("remit run --detach 'Do the task.'"); strings.Contains(told, succeeded) || !strings.Contains(told, "sandbox") {
		t.Errorf("remit run --detach does not say that it cannot work in the sandbox:\n%s", told)
	}
	s.end()

	// A user who opens the sandbox still has the hooks.
	s = w.startCodex("--sandbox", "workspace-write")
	s.tells("a heredoc", s.shell(heredoc), "b.txt", "job_start")
	s.tells("a redirect to an ignored path", s.shell("echo passed > test.log"), succeeded)
	w.holds("test.log", "passed\n")
	s.end()
}
