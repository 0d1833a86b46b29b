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

// A desk is one repository, with a home and a Remit home of its own.
// Once one of its operations has failed, the later ones do nothing.
type desk struct {
	*bench
	root, repo string
	env        []string
	err        error
}

// instantAccount is an OpenCode config for the fake worker.
const instantAccount = `{"model": "fake/model", "provider": {"fake": {"npm": "@ai-sdk/openai-compatible",
	"options": {"baseURL": "http://127.0.0.1:1/v1"}, "models": {"model": {"cost": {"input": 3, "output": 15}}}}}}`

// newDesk returns a desk with the fake worker, whose repository has one commit:
// of a.txt, and of the given number of copies of the Go distribution.
func (b *bench) newDesk(copies int) *desk {
	d := &desk{bench: b}
	d.root, d.err = os.MkdirTemp(b.dir, "desk-")
	d.repo = filepath.Join(d.root, "repo")
	d.env = []string{
		"HOME=" + filepath.Join(d.root, "home"), "REMIT_HOME=" + filepath.Join(d.root, "remit"),
		"PATH=" + b.bin("") + ":" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
	}
	d.write("home/.gitconfig", "[user]\nname = Bench\nemail = bench@remit.invalid\n[gc]\nauto = 0\n")
	d.write("home/.config/opencode/opencode.json", instantAccount)
	d.write("repo/a.txt", "one\n")
	d.write("repo/.remit.toml", "checks = [\"true\"]\nlimits.parallel = 8\n")
	d.configure(b.bin("fakeopencode"))
	for i := range copies {
		d.sh(fmt.Sprintf(`cp -RL "$(go env GOROOT)" go%d && chmod -R u+w go%[1]d`, i))
	}
	d.sh("git init -q && git add -Af && git commit -qm first && git gc -q")
	if copies > 0 {
		// Git distrusts an index that is as new as its files.
		d.sh("sleep 3 && git status --short && sync")
	}
	return d
}

func (d *desk) write(name, text string) {
	path := filepath.Join(d.root, name)
	if d.err == nil {
		d.err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755))
	}
}

func (d *desk) configure(worker string) {
	d.write("remit/config.toml", fmt.Sprintf("parallel = 8\n[opencode]\npath = %q\n[ponytail]\ndir = %q\n", worker, d.tools.PonytailDir()))
}

func (d *desk) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = d.repo, d.env
	return cmd
}

// timed runs cmd, which must exit with one of the given statuses or with 0.
func (d *desk) timed(cmd *exec.Cmd, statuses ...int) (stdout []byte, took span) {
	if d.err != nil {
		return nil, 0
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	began := time.Now()
	stdout, err := cmd.Output()
	took = span(time.Since(began))
	if err != nil && !slices.Contains(statuses, cmd.ProcessState.ExitCode()) {
		d.err = fmt.Errorf("%.200s: %w\n%.2000s%.2000s", strings.Join(cmd.Args, " "), err, stdout, &stderr)
	}
	return stdout, took
}

func (d *desk) sh(script string) span {
	_, took := d.timed(d.command("sh", "-c", script))
	return took
}

func (d *desk) remit(args ...string) *exec.Cmd { return d.command(d.bin("remit"), args...) }

// decode runs a command with --json, and decodes what it prints.
func decode[T any](d *desk, result *T, args []string, statuses ...int) span {
	out, took := d.timed(d.remit(append(args, "--json")...), statuses...)
	if d.err == nil {
		d.err = json.Unmarshal(out, result)
	}
	return took
}

// job runs a command that prints a job.
func (d *desk) job(args []string, statuses ...int) (j api.Job, took span) {
	took = decode(d, &j, args, statuses...)
	return j, took
}

// close stops what still runs, frees the disk, and returns the first failure.
func (d *desk) close() error {
	return errors.Join(d.err, d.remit("stop", "--all").Run(), workspace.RemoveAll(d.root))
}

// instantTask has the fake worker make one edit, another each time.
const instantTask = "Edit.\n```fake\nbuilder() { echo \"$JOB\" >a.txt; }\n```"
