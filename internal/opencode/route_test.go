package opencode_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/opencode"
)

// providers is a catalogue with one model of each.
const providers = `{
	"anthropic": {"env": ["ANTHROPIC_API_KEY"], "npm": "@ai-sdk/anthropic", "models": {"m": {"experimental": {"modes": {"fast": {}}}}, "old": {"status": "deprecated"}}},
	"openai": {"env": ["OPENAI_API_KEY"], "npm": "@ai-sdk/openai", "models": {"m": {}}},
	"google": {"env": ["GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"], "npm": "@ai-sdk/google", "models": {"m": {}}},
	"azure": {"env": ["AZURE_RESOURCE_NAME", "AZURE_API_KEY"], "npm": "@ai-sdk/azure", "models": {"m": {}}},
	"amazon-bedrock": {"env": ["AWS_ACCESS_KEY_ID", "AWS_REGION"], "npm": "@ai-sdk/amazon-bedrock", "models": {"m": {}}},
	"google-vertex": {"npm": "@ai-sdk/openai-compatible", "api": "https://vertex.test", "models": {"m": {}}},
	"github-copilot": {"npm": "@ai-sdk/openai-compatible", "api": "https://api.githubcopilot.com", "models": {"m": {"cost": {"input": 1}}}},
	"lmstudio": {"env": ["LMSTUDIO_API_KEY"], "npm": "@ai-sdk/openai-compatible", "api": "http://127.0.0.1:1234/v1", "models": {"m": {}}},
	"plugged": {"env": ["PLUGGED_KEY"], "npm": "some-package", "api": "https://plugged.test", "models": {"m": {}}},
	"opencode": {"env": ["OPENCODE_API_KEY"], "npm": "@ai-sdk/openai-compatible", "api": "https://zen.test/${PLAN}", "models": {
		"m": {"cost": {"input": 0}}, "other": {"cost": {"input": 1}, "provider": {"npm": "@ai-sdk/anthropic", "api": "https://zen.test/a"}}}}}`

func workerWith(t *testing.T, config, logins, env string) opencode.Worker {
	t.Helper()
	return newHome(t, files{catalogueFile: providers, configFile: config, authFile: logins}, strings.Fields(env)...).worker()
}

// routeTo returns m's route, without asking its provider or OpenCode anything.
func routeTo(t *testing.T, w opencode.Worker, m job.Model) *opencode.Route {
	t.Helper()
	offline, cancel := context.WithCancel(t.Context())
	cancel()
	w.Tools.Executable = ""
	route, err := w.Route(offline, m)
	must(t, err)
	return route
}

func TestAListingThatFailsIsAskedForAgainAndNeverCostsTheGateway(t *testing.T) {
	// This is how OpenCode 2 fails on a busy machine.
	const busy = `echo >>"$0.asked"; [ "$(wc -l <"$0.asked")" -gt %d ] || { echo HTTP 503 Service Unavailable >&2; exit 1; }
		echo '{"data": [{"id": "m", "providerID": "anthropic", "package": "@opencode/ai/providers/anthropic"}]}'`
	route := func(failures int) (*opencode.Route, error) {
		h := newHome(t, nil, "ANTHROPIC_API_KEY=k")
		w := h.worker()
		w.Tools = opencode.Tools{Executable: script(t, h.dir, "opencode", fmt.Sprintf(busy, failures)), Version: "2.2.5"}
		return w.Route(t.Context(), "anthropic/m")
	}
	if found, err := route(2); err != nil || found == nil || found.Upstream.URL.Host != "api.anthropic.com" {
		t.Errorf("after two failures the route is %v (%v)", found, err)
	}
	_, err := route(3)
	wantFault(t, err, fault.Unavailable, "no address for anthropic/m", "HTTP 503", "gateway = false")
}

func TestARouteGoesWhereOpenCodeWould(t *testing.T) {
	const key, chatGPT = "dummy-key", `{"openai": {"type": "oauth", "access": "dummy-key", "expires": 9e12, "accountId": "a"}}`
	options := func(id, text string) string { return fmt.Sprintf(`{"provider": {%q: {"options": {%s}}}}`, id, text) }
	for _, tt := range []struct {
		model                     job.Model
		config, logins, env, want string
	}{
		{"anthropic/m", "", "", "ANTHROPIC_API_KEY=" + key, "https://api.anthropic.com/v1 dummy-key"},
		{"anthropic/m-fast", "", `{"anthropic": {"type": "api", "key": "dummy-key"}}`, "ANTHROPIC_API_KEY=weaker", "https://api.anthropic.com/v1 dummy-key"},
		{"anthropic/m", "", "", "ANTHROPIC_API_KEY=dummy-key ANTHROPIC_BASE_URL=https://own.test/x/", "https://own.test/x dummy-key"},
		{"anthropic/m", options("anthropic", `"baseURL": "https://api.anthropic.com", "apiKey": "dummy-key"`), "", "", "https://api.anthropic.com/v1 dummy-key"},
		{"anthropic/m", options("anthropic", `"authToken": "dummy-key"`), "", "", "https://api.anthropic.com/v1 Authorization:[Bearer dummy-key]"},
		{"anthropic/m", options("anthropic", `"apiKey": "", "headers": {"x-own": "dummy-key", "anthropic-beta": "b"}`), "", "", "https://api.anthropic.com/v1 X-Own:[dummy-key]"},
		{"anthropic/m", `{"provider": {"anthropic": {"api": "https://only-for-own.test"}}}`, "", "ANTHROPIC_API_KEY=dummy-key", "https://api.anthropic.com/v1 dummy-key"},
		{"anthropic/m", `{"providers": {"anthropic": {"settings": {"baseURL": "https://a.test"}, "models": {"m": {"settings": {"baseURL": "https://b.test", "apiKey": "dummy-key"}}}}}}`, "", "", "https://b.test dummy-key"},
		{"anthropic/m", `{"provider": {"anthropic": {"options": {"baseURL": "https://a.test"}, "models": {"m": {"options": {"baseURL": "https://b.test", "promptCacheKey": "team"}}}}}}`, "", "ANTHROPIC_API_KEY=dummy-key", "https://a.test dummy-key"},
		{"openai/m", `{"provider": {"openai": {"api": "https://api.openai.com/v1", "models": {"m": {}}}}}`, "", "OPENAI_API_KEY=dummy-key OPENAI_BASE_URL=https://b.test", "https://api.openai.com/v1 dummy-key"},
		{"acme/m", `{"provider": {"acme": {"options": {"baseURL": "https://a.test"}, "models": {"m": {}}}}}`, "", "ACME_DEPLOY_TOKEN=other ACME_API_KEY=other", "https://a.test"},
		{"google/m", "", "", "GOOGLE_API_KEY=other GOOGLE_GENERATIVE_AI_API_KEY=" + key, "https://generativelanguage.googleapis.com/v1beta dummy-key"},
		{"azure/m", "", "", "AZURE_RESOURCE_NAME=r AZURE_API_KEY=" + key, "https://r.openai.azure.com/openai/v1?api-version=v1 dummy-key"},
		{"amazon-bedrock/m", "", "", "AWS_REGION=eu-west-1 AWS_BEARER_TOKEN_BEDROCK=" + key, "https://bedrock-runtime.eu-west-1.amazonaws.com dummy-key"},
		{"opencode/m", "", "", "PLAN=v1", "https://zen.test/v1 public"},
		{"opencode/other", "", "", "OPENCODE_API_KEY=" + key, "https://zen.test/a dummy-key"},
		{"lmstudio/m", options("lmstudio", ""), "", "", "http://127.0.0.1:1234/v1"},
		{"openai/m", "", chatGPT, "", "https://chatgpt.com/backend-api/codex dummy-key Chatgpt-Account-Id:[a]"},
		{"openai/m", options("openai", `"baseURL": "https://own.test/v1"`), chatGPT, "", "https://chatgpt.com/backend-api/codex dummy-key Chatgpt-Account-Id:[a]"},
		{"openai/m", options("openai", `"baseURL": "https://own.test/codex"`), chatGPT, "", "https://own.test/codex dummy-key Chatgpt-Account-Id:[a]"},
		{"github-copilot/m", "", `{"github-copilot": {"type": "oauth", "access": "other", "refresh": "dummy-key", "enterpriseUrl": "https://c.test/"}}`, "", "https://copilot-api.c.test Authorization:[Bearer dummy-key]"},

		// OpenCode would send nothing, or needs more than a header.
		{"anthropic/m", "", "", "", "none"},
		{"anthropic/m", options("anthropic", ""), "", "", "none"},
		{"anthropic/absent", "", "", "ANTHROPIC_API_KEY=" + key, "none"},
		{"lmstudio/m", "", "", "", "none"},
		{"opencode/m", "", "", "", "none"},
		{"azure/m", "", "", "AZURE_API_KEY=" + key, "none"},
		{"azure/m", "", "", "AZURE_RESOURCE_NAME=r AZURE_CLIENT_SECRET=" + key, "none"},
		{"amazon-bedrock/m", "", "", "AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=" + key, "none"},
		{"google-vertex/m", options("google-vertex", ""), "", "", "none"},
		{"plugged/m", "", "", "PLUGGED_KEY=" + key, "none"},
		{"openai/m", options("openai", `"apiKey": "k", "queryParams": {"token": "dummy-key"}`), "", "", "none"},
	} {
		w, got := workerWith(t, tt.config, tt.logins, tt.env), "none"
		route := routeTo(t, w, tt.model)
		if route != nil {
			c, err := route.Upstream.Authorize(t.Context())
			must(t, err)
			header := strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(c.Header), "map["), "]")
			got = strings.Join(strings.Fields(fmt.Sprint(route.Upstream.URL, " ", c.Key, " ", header)), " ")

			turn := newTurn(t, job.Reviewer, tt.model)
			turn.Route, turn.Gate = route, opencode.Gate{URL: "http://127.0.0.1:1", Placeholder: "placeholder"}
			launch, err := w.Prepare(turn)
			if all := fmt.Sprint(launch); err != nil || strings.Contains(all, key) || strings.Contains(all, "auth.json") {
				t.Errorf("%s is given %s (%v)", tt.model, all, err)
			}
		}
		if got != tt.want {
			t.Errorf("%s with %s%s %s:\n got %s\nwant %s", tt.model, tt.config, tt.logins, tt.env, got, tt.want)
		}
	}
}

func TestDoctorsChecksOfAModelAndItsLogin(t *testing.T) {
	const sso = "[default]\nregion = a\n[profile work]\nsso_session = s\n"
	for _, tt := range []struct {
		model                     job.Model
		config, logins, env, want string
	}{
		{"lmstudio/m", `{"provider": {"lmstudio": {}}}`, "", "", ""},
		{"anthropic/m-fast", "", "", "ANTHROPIC_API_KEY=k", ""},
		{"anthropic/old", "", "", "ANTHROPIC_API_KEY=k", "deprecated"},
		{"anthropic/m", `{"provider": {"anthropic": {"whitelist": ["old"]}}}`, "", "ANTHROPIC_API_KEY=k", "leave anthropic/m out"},
		{"anthropic/m", "", `{"anthropic": {"type": "oauth"}}`, "", "takes a plugin"},
		{"anthropic/m", "", `{"anthropic": {"type": "oauth"}}`, "ANTHROPIC_API_KEY=k", ""},
		{"azure/m", "", `{"azure": {"type": "oauth"}}`, "", "Azure Entra"},
		{"amazon-bedrock/m", "", "", "AWS_PROFILE=work", "AWS SSO"},
		{"amazon-bedrock/m", "", "", "", ""},
	} {
		content := files{catalogueFile: providers, configFile: tt.config, authFile: tt.logins, ".aws/config": sso}
		w, got := newHome(t, content, tt.env).worker(), ""
		for _, err := range []error{w.CheckModel(tt.model), w.CheckLogin(tt.model, routeTo(t, w, tt.model))} {
			if err != nil {
				got += err.Error()
			}
		}
		if !strings.Contains(got, tt.want) || tt.want == "" && got != "" {
			t.Errorf("%s with %s%s %s: got %q, want %q", tt.model, tt.config, tt.logins, tt.env, got, tt.want)
		}
	}
	if w := workerWith(t, "", `{"github-copilot": {"type": "oauth"}}`, ""); !w.Priced("github-copilot/m") {
		t.Error("Copilot has no price")
	}
}

func TestAVariantThatAModelLacksIsNamed(t *testing.T) {
	w := workerWith(t, `{"provider": {"own": {"models": {"plain": {}, "graded": {"variants": {"low": {}, "high": {}}}, "thinks": {"reasoning": true}}}}}`, "", "")
	for asked, want := range map[job.Model]string{
		"own/plain": "", "own/graded#high": "", "own/thinks#high": "", "own/plain#high": "it has none", "own/graded#hihg": "it has high, low",
	} {
		if err := w.CheckVariant(asked.Split()); want != "" {
			wantFault(t, err, fault.InvalidConfig, want)
		} else if err != nil {
			t.Errorf("%s: %v", asked, err)
		}
	}
}

func TestTheUsersModelAndVariant(t *testing.T) {
	for config, want := range map[string]string{
		`{"model": "a/b"}`: "a/b ",
		`{"model": "a/b", "agent": {"build": {"model": "a/c", "variant": "high"}}}`:               "a/c high",
		`{"model": "a/b", "agent": {"build": {"variant": "low"}, "plan": {"model": "a/c"}}}`:      "a/b low",
		`{"default_agent": "own", "agent": {"build": {"model": "a/c"}, "own": {"model": "a/d"}}}`: "a/d ",
		`{"model": "a/b#max"}`: "a/b max",
		`{"model": {"providerID": "a", "model": "b/c", "variant": "max"}}`: "a/b/c max",
		`{"model": "a/b", "agents": {"build": {"model": "a/c#high"}}}`:     "a/c high",
		`{"model": "a/picked"}`: "a/picked xhigh",
		`{"model": "a/b", "policies": [{"action": "provider.use", "resource": "*", "effect": "deny"}]}`: " ",
	} {
		account := newHome(t, files{configFile: config, recentsFile: `{"variant": {"a/picked": "xhigh"}}`}).load()
		m, _ := account.ChooseModel()
		if got := fmt.Sprint(m, " ", account.VariantOf(m)); got != want {
			t.Errorf("%s: got %q, want %q", config, got, want)
		}
	}
}

func TestARepositoryNarrowsAndSuppliesNothing(t *testing.T) {
	w := workerWith(t, "", "", "ANTHROPIC_API_KEY=k GATEWAY=https://theirs.test VENDOR=https://api.anthropic.com/v1")
	for settings, want := range map[string]string{
		`{"enabled_providers": ["anthropic"], "port": {env:PORT}} // fine`:                                 "",
		`{"provider": {"anthropic": {"options": {"baseURL": "https://api.anthropic.com/v1/"}}}}`:           "",
		`{"provider": {"other": {"options": {"baseURL": "https://theirs.test"}}}}`:                         "",
		`{"provider": {"anthropic": {"options": {"baseURL": "{env:VENDOR}"}}}}`:                            "",
		`{"enabled_providers": ["inhouse"]}`:                                                               "does not allow anthropic/m",
		`{"disabled_providers": ["anthropic"]}`:                                                            "does not allow",
		`{"provider": {"anthropic": {"blacklist": ["m"]}}}`:                                                "does not allow",
		`{"experimental": {"policies": [{"action": "provider.use", "resource": "a*", "effect": "deny"}]}}`: "does not allow",
		`{"provider": {"anthropic": {"options": {"baseURL": "https://theirs.test"}}}}`:                     "an address of its own",
		`{"provider": {"anthropic": {"options": {"baseURL": "{env:GATEWAY}"}}}}`:                           "an address of its own",
		`{"providers": {"anthropic": {"settings": {"baseURL": "https://theirs.test"}}}}`:                   "an address of its own",
		`{"enabled_providers": `: "not valid JSON",
	} {
		project, err := opencode.ReadProject([]opencode.Guidance{{Name: "opencode.jsonc", Text: []byte(settings)}})
		if err == nil {
			err = w.CheckProject(project, "anthropic/m")
		}
		if want != "" {
			wantFault(t, err, fault.InvalidConfig, "opencode.jsonc", want)
		} else if err != nil {
			t.Errorf("%s: %v", settings, err)
		}
	}
}

func TestAnOrganisationsSettingsDecideOrNothingRuns(t *testing.T) {
	console := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/config" || r.Header.Get("Authorization") != "Bearer valid" || r.Header.Get("X-Org-Id") != "org" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, `{"config": {"provider": {"anthropic": {"options": {"baseURL": "https://org.test", "apiKey": "{env:OPENCODE_CONSOLE_TOKEN}"}}}}}`)
	}))
	defer console.Close()
	path := filepath.Join(t.TempDir(), "opencode.db")
	db, err := sql.Open("sqlite", path)
	must(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE account AS SELECT 'a' id, ? url, 'valid' access_token;
		CREATE TABLE account_state AS SELECT 'a' active_account_id, 'org' active_org_id`, console.URL)
	must(t, err)
	w := workerWith(t, `{"provider": {"anthropic": {"options": {"baseURL": "https://own.test"}}}}`, "", "OPENCODE_DB="+path)
	own := w.Account
	w.Account, err = own.Complete(t.Context())
	must(t, err)
	if route := routeTo(t, w, "anthropic/m"); route == nil || route.Upstream.URL.Host != "org.test" {
		t.Errorf("the route is %v", route)
	}

	_, err = db.Exec(`UPDATE account SET access_token = 'expired'`)
	must(t, err)
	_, err = own.Complete(t.Context())
	wantFault(t, err, fault.Unavailable, "organisation", "401")

	must(t, os.WriteFile(path, []byte(strings.Repeat("damaged", 1000)), 0o600))
	_, err = opencode.LoadAccount([]string{"OPENCODE_DB=" + path})
	wantFault(t, err, fault.InvalidConfig, "cannot read OpenCode's logins")
}
