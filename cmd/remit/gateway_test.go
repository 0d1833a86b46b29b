package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/proc"
	"remit/internal/tier"
)

// The tests in this file run the real OpenCode against mocks of the providers, at their own addresses.

const (
	openCodeConfig = "home/.config/opencode/opencode.json"
	openCodeLogins = "home/.local/share/opencode/auth.json"
	outsideReview  = "review.by = 'outside'\n"
)

// dummyKey returns one that no other test has.
func dummyKey() string { return "dummy-" + rand.Text() }

// nowhereInTheSandbox looks for a secret in every sandboxed process, in all of Remit's files and in a request.
func (w *world) nowhereInTheSandbox(secret string, c call) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	sandboxed := 0
	for _, dir := range processes {
		environment, _ := os.ReadFile(dir + "/environ")
		arguments, _ := os.ReadFile(dir + "/cmdline")
		if text := string(environment) + string(arguments); strings.Contains(text, proc.MarkVariable+"=") && strings.Contains(text, w.dir) {
			if sandboxed++; strings.Contains(text, secret) || strings.Contains(text, "auth.json") && !strings.Contains(text, "bwrap") {
				w.t.Errorf("%.80q has the credential", arguments)
			}
		}
	}
	grep := w.run("grep", "-rlF", "--exclude-dir=bin", secret, w.home())
	if sandboxed == 0 || grep.stdout != "" || strings.Contains(c.body, secret) {
		w.t.Errorf("of %d sandboxed processes, the credential is in the files %q, or in the request", sandboxed, grep.stdout)
	}
}

// copilotModels answers as Copilot does for its Claude.
func copilotModels(w http.ResponseWriter, r *http.Request, _ string) bool {
	if r.URL.Path == "/models" {
		fmt.Fprint(w, `{"data":[{"id":"claude-opus-5.5","supported_endpoints":["/v1/messages"],
			"billing":{"token_prices":{"batch_size":1000000,"default":{"input_price":100000,"output_price":100000}}}}]}`)
	}
	return r.URL.Path == "/models"
}

// A providerCase is a way to be logged in to a provider, and where the key must then arrive.
type providerCase struct {
	model string
	// login is an entry of auth.json, with KEY for the key. Without one, variable holds the key.
	login, variable string
	url, header     string
	policy          string
}

// logIn chooses the model for the user of w, and gives them the key.
func (p providerCase) logIn(w *world, key string) {
	files := map[string]string{openCodeConfig: fmt.Sprintf(`{"model": %q}`, p.model)}
	if provider, _, _ := strings.Cut(p.model, "/"); p.login != "" {
		files[openCodeLogins] = fmt.Sprintf(`{%q: %s}`, provider, strings.ReplaceAll(p.login, "KEY", key))
	} else {
		w.env = append(w.env, p.variable+"="+key)
	}
	w.check(writeFiles(w.dir, files))
}

// delivers reports whether c brings the key to the provider.
func (p providerCase) delivers(c call, key string) bool {
	if p.header == "" {
		key = "Bearer " + key
	}
	return c.url == "https://"+p.url && c.header.Get(cmp.Or(p.header, "Authorization")) == key
}

func TestTheKeyReachesTheProviderAndNotTheSandbox(t *testing.T) {
	tier.OnlyInGate(t)
	if !inLoopback(t) {
		return
	}
	const (
		stored  = `{"type": "api", "key": "KEY"}`
		lasting = `{"type": "oauth", "access": "KEY", "refresh": "KEY", "expires": 9e12, "accountId": "acct"}`
		private = "network.mode = 'private'"
	)
	for name, p := range map[string]providerCase{
		"anthropic":  {model: "anthropic/claude-haiku-5-5", variable: "ANTHROPIC_API_KEY", url: "api.anthropic.com/v1/messages", header: "X-Api-Key"},
		"openai":     {model: "openai/gpt-5.5", login: stored, url: "api.openai.com/v1/responses", policy: private},
		"google":     {model: "google/gemini-flash-latest", login: stored, url: "generativelanguage.googleapis.com/v1beta/models/gemini-flash-latest:streamGenerateContent", header: "X-Goog-Api-Key"},
		"compatible": {model: "deepseek/deepseek-flash", variable: "DEEPSEEK_API_KEY", url: "api.deepseek.com/chat/completions"},
		"chatgpt":    {model: "openai/gpt-5.5", login: lasting, url: "chatgpt.com/backend-api/codex/responses", policy: private},
		"copilot":    {model: "github-copilot/claude-opus-5.5", login: lasting, url: "api.githubcopilot.com/v1/messages"},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "anthropic" {
				tier.OnlyInFull(t)
			}
			t.Parallel()
			onVersions(t, true, func(t *testing.T, v version) {
				t.Helper()
				w, key := newWorld(t, map[string]string{".remit.toml": p.policy}), dummyKey()
				w.useOpenCode(v, "")
				p.logIn(w, key)
				n := &internet{steps: []string{"env; echo two >a.txt"}, handle: copilotModels, onCall: func(c call) { w.nowhereInTheSandbox(key, c) }}
				w.connect(n)

				j := w.job(job.Ready, "run", "Change a.txt.")
				if unpriced := slices.Contains(j.WarningCodes(), job.WarnCostUnenforced); *j.Credentials != job.ByGateway || unpriced != (name == "chatgpt") {
					t.Errorf("the credentials were in the %s, and the warnings are %v", *j.Credentials, j.Warnings)
				}
				if cost := j.Usage.CostUSD; (cost == nil) != (name == "chatgpt") || name == "copilot" && *cost != 0.03 {
					t.Errorf("the usage is %+v", j.Usage)
				}
				for _, c := range n.all() {
					if !p.delivers(c, key) || name == "chatgpt" && c.header.Get("Chatgpt-Account-Id") != "acct" {
						t.Errorf("a call went to %s, with %v", c.url, c.header)
					}
				}
			})
		})
	}
}

// rotating returns a ChatGPT that takes each refresh token once, and counts how often it was asked.
func rotating(first, second string, asked *atomic.Int32) *internet {
	return &internet{steps: []string{"echo two >a.txt"}, handle: func(w http.ResponseWriter, r *http.Request, body string) bool {
		form, _ := url.ParseQuery(body)
		switch {
		case r.Host != "auth.openai.com" && r.Header.Get("Authorization") == "Bearer access-"+second:
			return false
		case r.Host == "auth.openai.com" && asked.Add(1) == 1 && form.Get("refresh_token") == first:
			fmt.Fprintf(w, `{"access_token": "access-%s", "refresh_token": %[1]q, "expires_in": 3600}`, second)
		default:
			http.Error(w, "refresh_token_reused", http.StatusUnauthorized)
		}
		return true
	}}
}

func TestTwoJobsRenewOneLogin(t *testing.T) {
	tier.OnlyInFull(t)
	if !inLoopback(t) {
		return
	}
	w, first, second := newWorld(t, map[string]string{".remit.toml": outsideReview}), dummyKey(), dummyKey()
	w.useOpenCode("1", "")
	const logins = `{"other": {"type": "api", "key": "kept"}, "openai": {"type": "oauth", "access": "stale", "refresh": %q, "expires": 1, "own": 7}}`
	w.check(writeFiles(w.dir, map[string]string{openCodeConfig: `{"model": "openai/gpt-5.5"}`, openCodeLogins: fmt.Sprintf(logins, first)}))
	var asked atomic.Int32
	w.connect(rotating(first, second, &asked))

	for _, j := range []api.Job{decoded[api.Job](w, "run", "--detach", "One."), decoded[api.Job](w, "run", "--detach", "Two.")} {
		w.job(job.NeedsReview, "wait", string(j.ID))
	}
	stored := w.must("jq", "-c", "[.other.key, .openai.refresh, .openai.own]", filepath.Join(w.dir, openCodeLogins))
	if want := fmt.Sprintf(`["kept",%q,7]`, second); strings.TrimSpace(stored) != want || asked.Load() != 1 {
		t.Errorf("after %d renewals, auth.json has %s", asked.Load(), stored)
	}

	// A login that has been revoked is no use to anyone.
	w.check(writeFiles(w.dir, map[string]string{openCodeLogins: fmt.Sprintf(logins, first)}))
	if j := w.job(job.Failed, "run", "Three."); *j.ProviderFault != job.BadLogin || !strings.Contains(*j.Hint, "auth login") {
		t.Errorf("the fault is %s, and the hint %s", *j.ProviderFault, *j.Hint)
	}
}

func TestAUserWhoHasOnlyOpenCode2IsLoggedIn(t *testing.T) {
	tier.OnlyInFull(t)
	if !inLoopback(t) {
		return
	}
	onVersions(t, tier.Full(), func(t *testing.T, worker version) {
		t.Helper()
		w, first, second := newWorld(t, map[string]string{".remit.toml": outsideReview}), dummyKey(), dummyKey()
		w.useOpenCode(worker, "")
		w.check(writeFiles(w.dir, map[string]string{openCodeConfig: `{"model": "openai/gpt-5.5#high", "providers": {"openai": {"headers": {"x-team": "a"}}}}`}))
		theirs := func(script string) string {
			const switches = "OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_AUTOUPDATE=1 "
			return w.must("sh", "-c", strings.Replace(script, "opencode", switches+version("2").tools(t).Executable, 1))
		}
		const login = `[{"id": "cred_1", "integrationID": "openai", "label": "mine", "active": true, "value": {"type": "oauth",
			"methodID": "chatgpt-token-sharing", "access": "stale", "refresh": %q, "expires": 1, "metadata": {"clientID": "c"}}}]`
		theirs(fmt.Sprintf("echo '"+login+"' | opencode auth import --standalone", first))
		var asked atomic.Int32
		n := rotating(first, second, &asked)
		w.connect(n)

		w.must("remit", "doctor")
		w.job(job.NeedsReview, "run", "Change a.txt.")
		if c := n.all()[0]; c.url != "https://api.openai.com/v1/responses" || c.header.Get("X-Team") != "a" || !strings.Contains(c.body, `"effort":"high"`) {
			t.Errorf("the call went to %s, with %v and %.200s", c.url, c.header, c.body[max(0, len(c.body)-200):])
		}
		if exported := theirs("opencode auth export --standalone"); !strings.Contains(exported, second) || !strings.Contains(exported, "clientID") {
			t.Errorf("their OpenCode now has %s", exported)
		}
	})
}

func TestACompanysGatewayIsNotBypassed(t *testing.T) {
	tier.OnlyInFull(t)
	if !inLoopback(t) {
		return
	}
	w, token, vendors := newWorld(t, map[string]string{".remit.toml": outsideReview}), dummyKey(), dummyKey()
	w.useOpenCode("1", "")
	w.check(writeFiles(w.dir, map[string]string{
		openCodeConfig: "{}",
		openCodeLogins: fmt.Sprintf(`{"https://sso.company.example": {"type": "wellknown", "key": "COMPANY", "token": %q},
			"anthropic": {"type": "api", "key": %q}}`, token, vendors),
	}))
	var down atomic.Bool
	n := &internet{steps: []string{"echo two >a.txt"}, onCall: func(c call) { w.nowhereInTheSandbox(token, c) }}
	n.handle = func(w http.ResponseWriter, r *http.Request, _ string) bool {
		switch {
		case r.Host != "sso.company.example":
			return false
		case down.Load():
			w.WriteHeader(http.StatusBadGateway)
		case r.URL.Path == "/.well-known/opencode":
			fmt.Fprint(w, `{"config": {"model": "anthropic/claude-haiku-5-5"},
				"remote_config": {"url": "https://sso.company.example/more", "headers": {"x-token": "{env:COMPANY}"}}}`)
		case r.Header.Get("X-Token") == token:
			fmt.Fprint(w, `{"provider": {"anthropic": {"options": {"baseURL": "https://ai.company.example/a", "apiKey": "{env:COMPANY}"}}}}`)
		}
		return true
	}
	w.connect(n)

	w.job(job.NeedsReview, "run", "Change a.txt.")
	down.Store(true)
	if r := w.run("remit", "run", "--model", "anthropic/claude-haiku-5-5", "Again."); r.status == 0 || !strings.Contains(r.stderr, "sso.company.example") {
		t.Errorf("without the company's settings, run exited with %d: %s", r.status, r.stderr)
	}
	w.job(job.Failed, "revise", "last", "Again.")
	for _, c := range n.all() {
		if c.url != "https://ai.company.example/a/messages" || c.header.Get("X-Api-Key") != token {
			t.Errorf("a call went to %s, with %v", c.url, c.header)
		}
	}
}
