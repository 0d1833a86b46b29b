package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/opencode"
	"remit/internal/scripted"
	"remit/internal/workspace"
)

// fakeAccount is an OpenCode config with a priced model and one without a price.
const fakeAccount = `{"model": "fake/model", "provider": {"fake": {
	"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "http://127.0.0.1:1/v1"},
	"models": {"model": {"cost": {"input": 3, "output": 15}}, "other": {"cost": {"input": 1, "output": 5}}, "free": {}}}}}`

// furnish gives dir a home and a Remit home of its own, set up for the fake
// OpenCode, and returns the environment that uses them.
func furnish(dir string, tools opencode.Tools) ([]string, error) {
	err := writeFiles(dir, map[string]string{
		"home/.gitconfig":                     "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
		"home/.config/opencode/opencode.json": fakeAccount,
		"remit/config.toml":                   userConfig("", fakePath(), tools),
	})
	return []string{
		"HOME=" + filepath.Join(dir, "home"),
		"REMIT_HOME=" + filepath.Join(dir, "remit"),
		"PATH=" + binDir + string(os.PathListSeparator) + os.Getenv("PATH"),
		"SHELL=/usr/bin/false", // A real login shell would bring in this machine's PATH.
		"GIT_CONFIG_NOSYSTEM=1",
		"DBUS_SYSTEM_BUS_ADDRESS=unix:path=" + filepath.Join(dir, "bus"), // for systemd-inhibit
		"GORACE=atexit_sleep_ms=0 halt_on_error=1",
		tag(dir),
	}, err
}

// userConfig returns a user config that begins with extra.
func userConfig(extra, executable string, tools opencode.Tools) string {
	return fmt.Sprintf("%s\n[opencode]\npath = %q\n[ponytail]\ndir = %q\n", extra, executable, tools.PonytailDir())
}

func writeFiles(dir string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// A world is one user's machine, with one repository, for the tests that a
// script cannot express.
type world struct {
	t         *testing.T
	dir, repo string
	env       []string
	// user, if set, is who runs the commands.
	user *syscall.Credential
}

// newWorld returns a world whose repository has one commit, with a.txt and files.
func newWorld(t *testing.T, files map[string]string) *world {
	t.Helper()
	return newWorldIn(t, os.TempDir(), files)
}

func newWorldIn(t *testing.T, parent string, files map[string]string) *world {
	t.Helper()
	tools := realTools(t)
	dir, err := os.MkdirTemp(parent, "remit-test-")
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, dir: dir, repo: filepath.Join(dir, "repo")}
	t.Cleanup(func() {
		w.run("remit", "stop", "--all")
		w.check(eventually(func() error { return noSupervisors(w.home()) }))
		w.check(workspace.RemoveAll(dir))
	})
	w.env, err = furnish(dir, tools)
	w.check(err)
	w.check(writeFiles(w.repo, map[string]string{"a.txt": "one\n"}))
	w.check(writeFiles(w.repo, files))
	w.must("sh", "-c", "git init -q && git add -A && git commit -qm first")
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) home() string { return filepath.Join(w.dir, "remit") }

// configure rewrites the user config, with the fake OpenCode.
func (w *world) configure(extra string) {
	w.check(writeFiles(w.home(), map[string]string{"config.toml": userConfig(extra, fakePath(), realTools(w.t))}))
}

// useModel switches to the real OpenCode, with a model that script plays.
func (w *world) useModel(script func(scripted.Request) scripted.Reply) {
	server, err := scripted.Serve(script)
	w.check(err)
	w.t.Cleanup(func() { server.Close() })
	tools := realTools(w.t)
	w.check(writeFiles(w.dir, map[string]string{
		"home/.config/opencode/opencode.json": server.Config(),
		"remit/config.toml":                   userConfig("", tools.Executable, tools),
	}))
}

func (w *world) command(name string, args ...string) *exec.Cmd {
	if name == "remit" {
		name = remitPath()
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = w.repo, w.env, &syscall.SysProcAttr{Credential: w.user}
	return cmd
}

type result struct {
	stdout, stderr string
	status         int
}

// run may be called from any goroutine.
func (w *world) run(name string, args ...string) result {
	var stdout, stderr bytes.Buffer
	cmd := w.command(name, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return result{stderr: err.Error(), status: -1}
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (w *world) must(name string, args ...string) string {
	w.t.Helper()
	r := w.run(name, args...)
	if r.status != 0 {
		w.t.Fatalf("%s %.200q exited with %d:\n%s%s", name, args, r.status, r.stdout, r.stderr)
	}
	return r.stdout
}

// decoded runs remit --json, whatever its exit status, and decodes its output.
func decoded[T any](w *world, args ...string) T {
	w.t.Helper()
	return unmarshal[T](w, w.run("remit", append([]string{"--json"}, args...)...))
}

func unmarshal[T any](w *world, r result) (value T) {
	w.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil || strings.HasPrefix(r.stdout, `{"error"`) {
		w.t.Fatalf("remit exited with %d (%v):\n%s%s", r.status, err, r.stdout, r.stderr)
	}
	return value
}

// job runs a command that prints a job, which must then be in the given state.
func (w *world) job(want job.State, args ...string) api.Job {
	w.t.Helper()
	j := decoded[api.Job](w, args...)
	if j.State != want {
		w.t.Fatalf("after remit %.200q the job is not %s:\n%s%s", args, want, w.run("remit", "show", string(j.ID)).stdout, w.run("remit", "logs", string(j.ID)).stdout)
	}
	return j
}

// start starts a job that runs script in the fake OpenCode, and returns its id.
func (w *world) start(script string, args ...string) string {
	w.t.Helper()
	return string(decoded[api.Job](w, append([]string{"run", "--detach", fakeTask(script)}, args...)...).ID)
}

// awaitLog waits until a job has logged text.
func (w *world) awaitLog(id, text string) {
	w.t.Helper()
	w.check(eventually(func() error {
		if log := w.run("remit", "logs", id).stdout; !strings.Contains(log, text) {
			return fmt.Errorf("job %s has not logged %q:\n%s", id, text, log)
		}
		return nil
	}))
}

func fakeTask(script string) string { return "Do the task.\n\n```fake\n" + script + "\n```\n" }

// patience bounds a wait for a condition, so that a failure says what was missing.
// It outlasts the longest lost_after, which a step that Temporal drops takes.
const patience = 4 * time.Minute

// eventually returns nil once try does, or else its last error. Since a try may
// start a process, the pauses grow with the wait, up to half a second.
func eventually(try func() error) error {
	for began := time.Now(); ; {
		err := try()
		waited := time.Since(began)
		if err == nil || waited > patience {
			return err
		}
		time.Sleep(min(10*time.Millisecond+waited/2, 500*time.Millisecond))
	}
}
