package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"remit/internal/api"
	"remit/internal/opencode"
	"remit/internal/workspace"
)

// A bench is a temporary directory with the programs to measure.
type bench struct {
	dir   string
	runs  int
	tools opencode.Tools
}

func newBench(runs int) (*bench, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	b := &bench{runs: runs}
	if b.tools, err = (opencode.Locator{Cache: filepath.Join(cache, "remit-test")}).Ensure(context.Background()); err != nil {
		return nil, err
	}
	if b.dir, err = os.MkdirTemp("", "remit-bench-"); err != nil {
		return nil, err
	}
	build := exec.Command("go", "build", "-o", b.bin("")+"/", "remit/cmd/remit", "remit/internal/fakeopencode")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as the packages are built
	if out, err := build.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("build: %w\n%s", err, out), b.close())
	}
	return b, nil
}

func (b *bench) bin(name string) string { return filepath.Join(b.dir, "bin", name) }

func (b *bench) close() error { return workspace.RemoveAll(b.dir) }

// A fixture is one repository, with a home and a Remit home of its own.
// Once one of its operations has failed, the later ones do nothing.
type fixture struct {
	*bench
	root, repo string
	env        []string
	err        error
}

// instantAccount is an OpenCode config for the fake worker.
const instantAccount = `{"model": "fake/model", "provider": {"fake": {"npm": "@ai-sdk/openai-compatible",
	"options": {"baseURL": "http://127.0.0.1:1/v1"}, "models": {"model": {"cost": {"input": 3, "output": 15}}}}}}`

// newFixture returns a fixture with the fake worker, whose repository has one commit:
// of a.txt, and of the given number of copies of the Go distribution.
func (b *bench) newFixture(copies int) *fixture {
	f := &fixture{bench: b}
	f.root, f.err = os.MkdirTemp(b.dir, "fixture-")
	f.repo = filepath.Join(f.root, "repo")
	f.env = []string{
		"HOME=" + filepath.Join(f.root, "home"), "REMIT_HOME=" + filepath.Join(f.root, "remit"),
		"PATH=" + b.bin("") + ":" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
	}
	f.write("home/.gitconfig", "[user]\nname = Bench\nemail = bench@remit.invalid\n[gc]\nauto = 0\n")
	f.write("home/.config/opencode/opencode.json", instantAccount)
	f.write("repo/a.txt", "one\n")
	f.write("repo/.remit.toml", "checks = [\"true\"]\nlimits.parallel = 8\n")
	f.configure(b.bin("fakeopencode"))
	for i := range copies {
		f.sh(fmt.Sprintf(`cp -RL "$(go env GOROOT)" go%d && chmod -R u+w go%[1]d`, i))
	}
	f.sh("git init -q && git add -Af && git commit -qm first && git gc -q")
	if copies > 0 {
		// Git distrusts an index that is as new as its files.
		f.sh("sleep 3 && git status --short && sync")
	}
	return f
}

func (f *fixture) write(name, text string) {
	path := filepath.Join(f.root, name)
	if f.err == nil {
		f.err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755))
	}
}

func (f *fixture) configure(worker string) {
	const settings = "parallel = 8\n[opencode]\npath = %q\n[ponytail]\ndir = %q\n"
	f.write("remit/config.toml", fmt.Sprintf(settings, worker, f.tools.PonytailDir()))
}

func (f *fixture) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = f.repo, f.env
	return cmd
}

// timed runs cmd, which must exit with one of the given statuses or with 0.
func (f *fixture) timed(cmd *exec.Cmd, statuses ...int) (stdout []byte, took span) {
	if f.err != nil {
		return nil, 0
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	began := time.Now()
	stdout, err := cmd.Output()
	took = span(time.Since(began))
	if err != nil && !slices.Contains(statuses, cmd.ProcessState.ExitCode()) {
		f.err = fmt.Errorf("%.200s: %w\n%.2000s%.2000s", strings.Join(cmd.Args, " "), err, stdout, &stderr)
	}
	return stdout, took
}

func (f *fixture) sh(script string) span {
	_, took := f.timed(f.command("sh", "-c", script))
	return took
}

func (f *fixture) remit(args ...string) *exec.Cmd { return f.command(f.bin("remit"), args...) }

// decode runs a command with --json, and decodes what it prints.
func decode[T any](f *fixture, result *T, args []string, statuses ...int) span {
	out, took := f.timed(f.remit(append(args, "--json")...), statuses...)
	if f.err == nil {
		f.err = json.Unmarshal(out, result)
	}
	return took
}

// job runs a command that prints a job.
func (f *fixture) job(args []string, statuses ...int) (j api.Job, took span) {
	took = decode(f, &j, args, statuses...)
	return j, took
}

// close stops what still runs, frees the disk, and returns the first failure.
func (f *fixture) close() error {
	return errors.Join(f.err, f.remit("stop", "--all").Run(), workspace.RemoveAll(f.root))
}

// instantTask has the fake worker make one edit, another each time.
const instantTask = "Edit.\n```fake\nbuilder() { echo \"$JOB\" >a.txt; }\n```"
