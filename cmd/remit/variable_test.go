package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"remit/internal/job"
	"remit/internal/tier"
)

func TestAnUnsetKeyIsNamedBeforeAJobStarts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.check(writeFiles(w.dir, map[string]string{openCodeConfig: strings.Replace(fakeAccount,
		`"http://127.0.0.1:1/v1"`, `"https://127.0.0.1:1/v1", "apiKey": "{env:DEEPSEEK_API_KEY}"`, 1)}))
	task := fakeTask(`builder() { echo two >a.txt; }`)

	r := w.run("remit", "run", "--json", task)
	if r.status != 2 || !strings.Contains(r.stdout, "DEEPSEEK_API_KEY, which is not set") ||
		!strings.Contains(r.stdout, "remit connect CLIENT --write") {
		t.Errorf("remit exited with %d:\n%s%s", r.status, r.stdout, r.stderr)
	}
	w.env = append(w.env, "DEEPSEEK_API_KEY="+dummyKey())
	j := w.job(job.Ready, "run", task)
	w.using("remit").ok("list").has(".jobs.*.id", string(j.ID))
}

func TestClaudeCodesBaseURLIsNamedWithItsCure(t *testing.T) {
	tier.OnlyInFull(t)
	if !inLoopback(t) {
		return
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/messages", &internet{steps: []string{"echo two >a.txt"}})
	server := httptest.NewServer(mux)
	defer server.Close()
	w := newWorld(t, nil)
	w.useOpenCode("1", "")
	w.env = append(w.env, "ANTHROPIC_BASE_URL="+server.URL, "ANTHROPIC_API_KEY="+dummyKey())
	configure := func(options string) {
		w.check(writeFiles(w.dir, map[string]string{openCodeConfig: `{"model": "anthropic/m", "provider": {"anthropic": {
			"npm": "@ai-sdk/anthropic", "models": {"m": {}}, "options": {` + options + `}}}}`}))
	}

	configure("")
	w.job(job.Failed, "run", "Change a.txt.")
	shown := w.run("remit", "show", "--json", "last").stdout
	for _, want := range []string{"comes from ANTHROPIC_BASE_URL", "provider.anthropic.options.baseURL", "with /v1"} {
		if !strings.Contains(shown, want) {
			t.Errorf("%q is not in %s", want, shown)
		}
	}
	configure(`"baseURL": "` + server.URL + `/v1"`)
	w.job(job.Ready, "revise", "last")
}
