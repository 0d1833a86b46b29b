package main

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"remit/internal/contract"
	"remit/internal/tier"
)

// A testRunner is a real runner, with a tiny project in testdata/runners.
type testRunner struct {
	name string
	// family, if set, names an archive that it shares with others.
	family string
	// prepare lets a world's jobs reach the runner, and returns the start of their policy.
	prepare func(*world) string
	// inGate names the rows that run without REMIT_TEST_FULL too.
	inGate []string
}

var testRunners = []testRunner{
	{"go", "", prepareGo, []string{"an init in the code exits", "a fix with a new test"}},
	{"pytest", "", nil, []string{"a new conftest.py"}},
	{"node", "js", nil, []string{"the code exits"}},
	{"jest", "js", prepareModules, nil},
	{"vitest", "js", prepareModules, []string{"a fix"}},
	{"mocha", "js", prepareModules, nil},
	{"cargo", "rust", prepareCargo, nil},
	{"inline", "rust", prepareCargo, []string{"the test is loosened"}},
}

// Each runner has one world, whose caches stay warm from row to row.
func TestJobsWithRealRunners(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	for _, runner := range testRunners {
		t.Run(runner.name, func(t *testing.T) {
			if runner.inGate == nil {
				tier.OnlyInFull(t)
			}
			t.Parallel()
			words, files := runner.project(t)
			w, policy := newWorld(t, files), ""
			if runner.prepare != nil {
				policy = runner.prepare(w)
			}
			w.must("git", "tag", "project")
			for _, row := range runner.rows(t) {
				t.Run(row.name, func(t *testing.T) {
					own := *w
					own.t = t
					row.commitBase(&own, words, policy)
					row.runJob(&own, words)
				})
			}
		})
	}
}

// project returns the shell functions that edit r's project, and its files.
func (r testRunner) project(t *testing.T) (words string, files map[string]string) {
	t.Helper()
	files = map[string]string{}
	for name := range strings.FieldsSeq("common " + r.family + " " + r.name) {
		archive, err := txtar.ParseFile(filepath.Join("testdata", "runners", name+".txtar"))
		if err != nil {
			t.Fatal(err)
		}
		words += string(archive.Comment)
		for _, f := range archive.Files {
			files[f.Name] = string(f.Data)
		}
	}
	return words, files
}

func (r testRunner) rows(t *testing.T) []runnerRow {
	t.Helper()
	rows := slices.DeleteFunc(slices.Clone(runnerRows), func(row runnerRow) bool {
		in := strings.Fields(row.in)
		applies := len(in) == 0 || slices.Contains(in, r.name) || slices.Contains(in, r.family)
		return !applies || !tier.Full() && !slices.Contains(r.inGate, row.name)
	})
	if !tier.Full() && len(rows) != len(r.inGate) {
		t.Fatalf("%d rows match %q", len(rows), r.inGate)
	}
	return rows
}

// prepareGo spares the gate a build of the standard library: without a sandbox, jobs can use this machine's cache.
func prepareGo(w *world) string {
	if tier.Full() {
		return ""
	}
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	w.check(err)
	w.env = append(w.env, "GOCACHE="+strings.TrimSpace(string(cache)))
	w.configure(fmt.Sprintf("%s\n[profiles.go]\nrepos = %q\nenv = 'GOCACHE'", sandboxSetting(contract.Unconfined), w.repo))
	return "profile = 'go'\n"
}

// prepareModules links each package by itself, since vitest writes to node_modules.
func prepareModules(w *world) string {
	modules := os.Getenv("REMIT_TEST_NODE_MODULES")
	if modules == "" {
		w.t.Fatal("set REMIT_TEST_NODE_MODULES to what .ci/js-runners prints")
	}
	w.configure(fmt.Sprintf("[profiles.js]\nrepos = %q\nread = %q", w.repo, modules))
	const policy = `profile = 'js'
		setup.commands = ['mkdir -p node_modules && ln -sf %[1]q/* %[1]q/.bin node_modules']
		setup.check = 'test -e node_modules/.bin'
	`
	return fmt.Sprintf(policy, modules)
}

// prepareCargo names the compilers, which rustup keeps in the real home.
func prepareCargo(w *world) string {
	rustup := cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup"))
	w.env = append(w.env, "RUSTUP_HOME="+rustup)
	return ""
}

// commitBase makes the row's base out of the project. Its script finds in $dice the URL
// of a server that answers 5 at first, and 4 from then on.
func (row runnerRow) commitBase(w *world, words, policy string) {
	var rolled atomic.Bool
	dice := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		if rolled.Swap(true) {
			fmt.Fprint(out, 4)
		} else {
			fmt.Fprint(out, 5)
		}
	}))
	w.t.Cleanup(dice.Close)
	w.must("git", "reset", "-q", "--hard", "project")
	policy += fmt.Sprintf("review.rounds = %d\n", cmp.Or(row.rounds, 1))
	w.check(writeFiles(w.repo, map[string]string{".remit.toml": policy}))
	const commit = `check test "$run"; git add -A; git commit -qm base`
	w.must("sh", "-ec", strings.Join([]string{words, "dice=" + dice.URL, row.base, commit}, "\n"))
}

func (row runnerRow) runJob(w *world, words string) {
	const script = "%s\nbuilder() {\n%s\n}\nreviewer() {\n%s\n}"
	task := fakeTask(fmt.Sprintf(script, words, row.builder, cmp.Or(row.reviewer, "withdraw")))
	r := w.run("remit", "--json", "run", task)
	for path, want := range row.want {
		got, err := lookup(r.stdout, path)
		if err == nil {
			err = matches(got, want)
		}
		if err != nil {
			w.t.Errorf("%s: %v", path, err)
		}
	}
	if w.t.Failed() {
		id, _ := lookup(r.stdout, ".id")
		w.t.Log(r.stdout, r.stderr, w.run("remit", "logs", id).stdout)
	}
}
