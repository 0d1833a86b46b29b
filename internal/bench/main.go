// Bench measures Remit's overhead beside the obvious alternatives, and prints
// medians and ratios. docs/performance.md describes each measure. It runs on
// Linux, from within this module, and needs about 12 GB of temporary space.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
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

var measures = []struct {
	name string
	run  func(*bench) error
}{
	{"job", func(b *bench) error { return b.wholeJob(1, 0.25) }},
	{"large", func(b *bench) error { return b.wholeJob(7, 0.35) }},
	{"turn", (*bench).realTurn},
	{"gateway", (*bench).gateway},
	{"checking", (*bench).checking},
	{"store", (*bench).fullStore},
	{"wait", (*bench).waiter},
	{"many", (*bench).manyJobs},
}

func main() {
	runs := flag.Int("runs", 5, "how many times to take each timing")
	only := flag.String("only", "", "the measures to take, such as job,store (default all)")
	flag.Parse()
	if err := run(*runs, strings.FieldsFunc(*only, func(r rune) bool { return r == ',' })); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(runs int, only []string) (err error) {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	if runs < 1 || slices.ContainsFunc(only, func(name string) bool { return !slices.Contains(names, name) }) {
		return fmt.Errorf("-runs must be positive, and -only among %v", names)
	}
	b, err := newBench(runs)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	fmt.Println("| Measure | Remit | Against | Ratio | Target | Met |\n|---|---|---|---|---|---|")
	for _, m := range measures {
		if len(only) == 0 || slices.Contains(only, m.name) {
			if err := m.run(b); err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
		}
	}
	return nil
}

// A quantity is a time, an amount of memory or a share of a core.
type quantity interface {
	~int64 | ~float64
	fmt.Stringer
}

type span time.Duration

const ms = span(time.Millisecond)

func (s span) String() string {
	if s < span(time.Second) {
		return fmt.Sprintf("%.1f ms", float64(s)/float64(ms))
	}
	return fmt.Sprintf("%.2f s", time.Duration(s).Seconds())
}

type memory int64

func (m memory) String() string { return fmt.Sprintf("%.0f MB", float64(m)/1e6) }

type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// printRatio prints a measure whose target is a multiple of a baseline.
// A target of 0 is none.
func printRatio[T quantity](name string, got, baseline T, against string, target float64) {
	ratio, goal, met := float64(got)/float64(baseline), "", ""
	if target > 0 {
		goal, met = fmt.Sprintf("%g ×", target), yes(ratio <= target)
	}
	fmt.Printf("| %s | %s | %s, %s | %.2f | %s | %s |\n", name, got, baseline, against, ratio, goal, met)
}

// printLimit prints a measure whose target is a fixed limit.
func printLimit[T quantity](name string, got, limit T, against string) {
	fmt.Printf("| %s | %s | %s | | %s | %s |\n", name, got, against, limit, yes(got <= limit))
}

func yes(met bool) string {
	if met {
		return "yes"
	}
	return "**no**"
}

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
		"DBUS_SYSTEM_BUS_ADDRESS=unix:path=" + filepath.Join(f.root, "bus"), // for systemd-inhibit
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

// decode runs a command with --json, and returns what it prints.
func decode[T api.Output](f *fixture, args []string, statuses ...int) (result T, took span) {
	out, took := f.timed(f.remit(append(args, "--json")...), statuses...)
	if f.err == nil {
		f.err = json.Unmarshal(out, &result)
	}
	return result, took
}

// job runs a command that prints a job.
func (f *fixture) job(args ...string) (api.Job, span) { return decode[api.Job](f, args) }

// close stops what still runs, frees the disk, and returns the first failure.
func (f *fixture) close() error {
	return errors.Join(f.err, f.remit("stop", "--all").Run(), workspace.RemoveAll(f.root))
}

// instantTask has the fake worker make one edit, another each time.
const instantTask = "Edit.\n```fake\nbuilder() { echo \"$JOB\" >a.txt; }\n```"
