package opencode_test

import (
	"strings"
	"testing"

	"remit/internal/fault"
	"remit/internal/gateway"
	"remit/internal/job"
	"remit/internal/opencode"
)

// ownProvider returns settings for the model own/m.
func ownProvider(options string) string {
	return `{"provider": {"own": {"npm": "@ai-sdk/openai-compatible", "models": {"m": {}}, "options": {` + options + `}}}}`
}

func TestAVariableThatACallCannotDoWithoutIsNamedBeforehand(t *testing.T) {
	const remote, key = `"baseURL": "https://own.test/v1", `, `"apiKey": "{env:OWN_KEY}"`
	for _, tt := range []struct {
		model                     job.Model
		config, logins, env, want string
	}{
		{"own/m", ownProvider(remote + key), "", "", "OWN_KEY"},
		{"own/m", ownProvider(remote + key), "", "OWN_KEY=k", ""},
		{"own/m", ownProvider(remote + key), "", "OWN_KEY=", ""},
		{"own/m", ownProvider(remote + key + `, "timeout": {env:MS}`), "", "MS=9", "OWN_KEY"},
		{"own/m", ownProvider(remote + key + `, "headers": {"Authorization": "k"}`), "", "", ""},
		{"own/m", ownProvider(`"baseURL": "http://127.0.0.1:1/v1", ` + key), "", "", ""},
		{"own/m", ownProvider(`"baseURL": "{env:OWN_URL}/v1"`), "", "", "OWN_URL"},
		{"anthropic/m", ownProvider(remote + key), "", "ANTHROPIC_API_KEY=k", ""},
		{"anthropic/m", `{"providers": {"anthropic": {"settings": {` + key + `}}}}`, "", "", "OWN_KEY"},
		{"anthropic/m", `{"provider": {"anthropic": {"options": {"baseURL": "{env:OWN_URL}"}}}}`, "", "ANTHROPIC_API_KEY=k", ""},
		{"openai/m", `{"provider": {"openai": {"options": {` + key + `}}}}`, `{"openai": {"type": "oauth"}}`, "", ""},
	} {
		got := ""
		if err := workerWith(t, tt.config, tt.logins, tt.env).CheckVariables(tt.model); err != nil {
			got = fault.From(err).Hint
		}
		if !strings.Contains(got, tt.want) || tt.want == "" && got != "" {
			t.Errorf("%s with %s%s %s: got %q, want %q", tt.model, tt.config, tt.logins, tt.env, got, tt.want)
		}
	}
}

func TestARefusalNamesTheVariableThatMayExplainIt(t *testing.T) {
	login, notFound := job.ProviderFault{Kind: job.BadLogin, Status: 401}, job.ProviderFault{Kind: job.BadRequest, Status: 404}
	const local, byVariable = `"baseURL": "http://127.0.0.1:1/v1", `, `"baseURL": "{env:OWN_URL}"`
	for _, tt := range []struct {
		model       job.Model
		config, env string
		fault       job.ProviderFault
		want        string
	}{
		{"own/m", ownProvider(local + `"apiKey": "{env:OWN_KEY}"`), "", login, "set OWN_KEY where"},
		{"own/m", ownProvider(local + `"apiKey": "{env:OWN_KEY}"`), "OWN_KEY=k", login, ""},
		{"own/m", ownProvider(local + `"headers": {"X-Key": "Bearer {env:OWN_KEY}"}`), "", login, "set OWN_KEY where"},
		{"anthropic/m", "", "", login, "set ANTHROPIC_API_KEY where"},
		{"anthropic/m", "", "ANTHROPIC_BASE_URL=https://a.test", notFound, "ANTHROPIC_BASE_URL lacks the /v1"},
		{"anthropic/m", "", "ANTHROPIC_BASE_URL=https://a.test/v1", notFound, "or else check the model's name"},
		{"anthropic/m", "", "ANTHROPIC_BASE_URL=https://a.test", job.ProviderFault{Kind: job.BadRequest, Status: 400}, ""},
		{"anthropic/m", `{"provider": {"anthropic": {"options": {"baseURL": "https://b.test"}}}}`, "ANTHROPIC_BASE_URL=https://a.test", notFound, ""},
		{"anthropic/m", `{"provider": {"anthropic": {"options": {` + byVariable + `}}}}`, "ANTHROPIC_API_KEY=k", login, "set OWN_URL where"},
		{"openai/m", "", "OPENAI_BASE_URL=https://a.test", notFound, "OPENAI_BASE_URL, which may lack"},
		{"own/m", ownProvider(byVariable), "OWN_URL=https://a.test", notFound, "OWN_URL, which may lack"},
		{"own/m", ownProvider(byVariable), "OWN_URL=https://a.test", job.ProviderFault{Kind: job.Unreachable}, "correct OWN_URL, or"},
		{"opencode/m", "", "PLAN=v2", notFound, "correct PLAN, or"},
	} {
		plain := opencode.Refused(gateway.Refusal{ProviderFault: tt.fault})
		got := workerWith(t, tt.config, "", tt.env).NameVariables(tt.model, plain)
		if !strings.Contains(got.Hint, tt.want) || tt.want == "" && got != plain || strings.Contains(got.Cause+got.Hint, "a.test") {
			t.Errorf("%s with %s %s: got %+v, want %q", tt.model, tt.config, tt.env, got, tt.want)
		}
	}
}
