package opencode_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/opencode"
)

// files maps relative paths to their content.
type files map[string]string

// Where a home keeps OpenCode's files.
const (
	configFile    = ".config/opencode/opencode.json"
	authFile      = ".local/share/opencode/auth.json"
	recentsFile   = ".local/state/opencode/model.json"
	catalogueFile = ".cache/opencode/models.json"
)

// A home is a user's directory and environment.
type home struct {
	t   *testing.T
	dir string
	env []string
}

// newHome replaces "~" in the variables' values with the directory.
func newHome(t *testing.T, content files, env ...string) home {
	t.Helper()
	h := home{t: t, dir: tempDir(t)}
	write(t, h.dir, content)
	for _, entry := range append([]string{"HOME=~"}, env...) {
		h.env = append(h.env, strings.Replace(entry, "=~", "="+h.dir, 1))
	}
	return h
}

func (h home) load() opencode.Account {
	h.t.Helper()
	account, err := opencode.LoadAccount(h.env)
	must(h.t, err)
	return account
}

// worker returns h's, with an OpenCode that is never run.
func (h home) worker() opencode.Worker {
	h.t.Helper()
	return opencode.Worker{Tools: opencode.Tools{Executable: "/opt/opencode"}, Account: h.load(), Cache: filepath.Join(h.dir, "cache")}
}

func newTurn(t *testing.T, agent job.Agent, model job.Model) opencode.Turn {
	t.Helper()
	handouts := tempDir(t)
	return opencode.Turn{
		Agent: agent, Model: model, Workspace: tempDir(t), Scratch: tempDir(t), State: tempDir(t),
		Handouts: handouts, HandoutsAt: handouts, Temp: tempDir(t),
	}
}

func tempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

func write(t *testing.T, dir string, content files) {
	t.Helper()
	for name, text := range content {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o700))
	}
}

func script(t *testing.T, dir, name, body string) string {
	t.Helper()
	write(t, dir, files{name: "#!/bin/sh\n" + body + "\n"})
	return filepath.Join(dir, name)
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%.80q is not in %q", part, text)
		}
	}
}

// wantFault looks for the parts in the message and the hint.
func wantFault(t *testing.T, err error, code fault.Code, parts ...string) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Fatalf("error = %v, want code %s", err, code)
	}
	wantContains(t, err.Error()+"\n"+fault.From(err).Hint, parts...)
}
