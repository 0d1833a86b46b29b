package testrun

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/lists"
	"remit/internal/suite"
	"remit/internal/tier"
)

// nodeLines words each result as "OUTCOME TEST", with " in PARENT" if it has one.
func nodeLines(report suite.Report) []string {
	return lists.Map(report, func(r suite.Result) string {
		return strings.TrimSuffix(fmt.Sprintf("%s %s in %s", r.Outcome, r.Test, r.Parent), " in ")
	})
}

func parseNode(text string) suite.Report {
	n := node{Request: Request{Inside: "/w"}}
	return n.results(readNodeRecords(strings.NewReader(text)))
}

var nodeReports = []struct {
	name, text string
	want       []string
}{
	{"a later record replaces an earlier", `
		{"id":"1","file":"/w/a","name":"t","outcome":"failed"}
		{"id":"file","file":"/w/a","outcome":"failed"}
		{"id":"1","file":"/w/a","name":"t","outcome":"passed"}
		{"id":"file"}`, []string{"passed a::t"}},
	{"namesakes stay apart", `
		{"file":"/w/a","name":"t","outcome":"passed"}
		{"id":"2","file":"/w/a","name":"t","outcome":"failed"}
		{"parent":"2","file":"/w/a","name":"t > u","outcome":"failed"}
		{"file":"/w/a","name":"t #2","outcome":"skipped"}
		{"file":"/w/b","name":"t","outcome":"passed"}`, []string{
		"passed a::t", "failed a::t #2", "failed a::t > u in t #2", "skipped a::t #2 #2", "passed b::t",
	}},
	{"a file fails once, and never passes", `
		{"file":"/w/a","outcome":"failed"}
		{"file":"/w/a","outcome":"failed"}
		{"file":"/w/b","outcome":"passed"}`, []string{"failed a"}},
	{"what makes no sense is left out", `
		{"file":"/elsewhere/a","name":"t","outcome":"passed"}
		{"file":"/w/a","name":"t","outcome":"fine"}
		{"file":"/w/a","name":"t","outc`, nil},
}

func TestNodeReports(t *testing.T) {
	for _, tt := range nodeReports {
		if got := nodeLines(parseNode(tt.text)); !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func FuzzNodeReport(f *testing.F) {
	for _, tt := range nodeReports {
		f.Add(tt.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		seen := map[[2]string]bool{}
		for _, r := range parseNode(text) {
			key := [2]string{r.Suite, r.Name}
			if seen[key] || !filepath.IsLocal(r.Suite) || r.Name == "" && r.Outcome != suite.Failed {
				t.Errorf("bad or repeated result: %+v", r)
			}
			seen[key] = true
		}
	})
}

// A nodeCase is a command in a tiny project, and all that it should report.
type nodeCase struct {
	name, run string
	files     map[string]string
	focus     []change.Path
	want      []string
	fails     bool
	// prints is a part of its output.
	prints string
	// slow cases run only with REMIT_TEST_FULL.
	slow bool
}

func (c nodeCase) check(t *testing.T, modules string) {
	t.Helper()
	if c.slow {
		tier.OnlyInFull(t)
	}
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	tree, dir := filepath.Join(root, "tree"), filepath.Join(root, `the owner's "reports"`)
	files := map[string]string{"package.json": "{}"}
	maps.Copy(files, c.files)
	for name, text := range files {
		p := filepath.Join(tree, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(p), 0o700), os.WriteFile(p, []byte(text), 0o600))
	}
	if modules != "" {
		err = errors.Join(err, os.Symlink(modules, filepath.Join(root, "node_modules")))
	}
	if err := errors.Join(err, os.Mkdir(dir, 0o700)); err != nil {
		t.Fatal(err)
	}
	s, err := openNode(Request{Dir: dir, Workspace: tree, Inside: tree, Focus: c.focus})
	if err != nil {
		t.Fatal(err)
	}
	vars := map[string]string{
		"PATH": filepath.Join(root, "node_modules/.bin") + ":" + os.Getenv("PATH"), "HOME": root, "TMPDIR": root,
		"NODE_OPTIONS": "--title=kept", "NO_COLOR": "1", "npm_config_update_notifier": "false",
		"MOCHA_OPTIONS": "--timeout 0",
	}
	s.amend(vars)
	cmd := exec.CommandContext(t.Context(), "sh", "-c", c.run)
	cmd.Dir = tree
	for name, value := range vars {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.CombinedOutput()
	if (err != nil) != c.fails || !strings.Contains(string(out), c.prints) {
		t.Errorf("ended with %v, and should print %q:\n%s", err, c.prints, out)
	}
	got, want := slices.Sorted(slices.Values(nodeLines(s.report()))), slices.Sorted(slices.Values(c.want))
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s\noutput:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"), out)
	}
}

// These parts of test files suit every runner.
const (
	jsPasses = "it('ok', () => {});\n"
	jsFails  = "it('bad', () => { throw new Error('no') });\n"
	jsMixed  = "describe('d', () => {" + jsPasses + jsPasses + jsFails + "it.skip('off', () => {}) });\n"
	jsHook   = "describe('h', () => { (globalThis.afterAll ?? after)(() => { throw Error() });" + jsPasses + "});"
	jsRetry  = "let n = 0; it('again', () => { if (!n++) throw new Error('no') });\n"
	// jsNests runs a file of node:test, which has to run and must not be reported.
	jsNests = `it('nests', () => { require('child_process').execSync('node --test inner.cjs | grep inside',
		{ env: { ...process.env, NODE_TEST_CONTEXT: undefined } }) });`
	jsInner  = "require('node:test')('inside', () => {})"
	jsImport = "const { it, describe, after } = require('node:test');\n"
)

// mixedAnd returns the results of jsMixed in a.test.js, and more.
func mixedAnd(more ...string) []string {
	return append(more,
		"passed a.test.js::d > ok", "passed a.test.js::d > ok #2",
		"failed a.test.js::d > bad", "skipped a.test.js::d > off",
	)
}

func TestNodeTest(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil && os.Getenv("CI") == "" {
		t.Skip("node is not installed")
	}
	for _, c := range []nodeCase{{
		name: "outcomes", run: "node --test --test-reporter=tap", fails: true, prints: "TAP version",
		files: map[string]string{
			"a.test.js": jsImport + jsMixed + "describe.todo('later', () => {" + jsPasses + "});" +
				"it('outer', (t) => t.test('inner', () => {}));",
			"hook.test.js":    jsImport + jsHook + "after(() => { throw new Error('no') })",
			"exits.test.js":   jsImport + jsPasses + "process.exit(0)",
			"killed.test.js":  "process.kill(process.pid, 'SIGKILL')",
			"broken.test.mjs": "import './missing.js'",
		},
		want: mixedAnd(
			"skipped a.test.js::later > ok", "passed a.test.js::outer", "passed a.test.js::outer > inner in outer",
			"passed hook.test.js::h > ok", "failed hook.test.js", "failed killed.test.js", "failed broken.test.mjs",
		),
	}, {
		name: "focus", run: "node --test", focus: []change.Path{"a.test.js", "inner_test.go", "unselected.js"},
		files: map[string]string{
			"a.test.js": jsImport + jsNests, "b.test.js": jsImport + jsFails,
			"inner.cjs": jsInner, "unselected.js": jsImport + jsFails,
		},
		want: []string{"passed a.test.js::nests"},
	}, {
		name: "a plain script", run: "node a.mjs >/dev/null && node -p process.title", prints: "kept",
		files: map[string]string{"a.mjs": "import { it } from 'node:test';" + jsPasses},
		want:  []string{"passed a.mjs::ok"},
	}, {
		name: "a script that sets NODE_OPTIONS", run: "npm test",
		files: map[string]string{
			"package.json": `{"scripts": {"test": "A=1 NODE_OPTIONS='--title=own' node --test"}}`,
			"a.test.js":    jsImport + "it(process.env.NODE_OPTIONS, () => {})",
		},
		want: []string{"passed a.test.js::--title=own"},
	}} {
		t.Run(c.name, func(t *testing.T) { c.check(t, "") })
	}
}

func TestNodeRunners(t *testing.T) {
	modules := os.Getenv("REMIT_TEST_NODE_MODULES")
	if modules == "" && os.Getenv("CI") == "" {
		t.Skip("set REMIT_TEST_NODE_MODULES to what .ci/js-runners prints")
	}
	checkNodeRunners(t, modules, nodeCase{
		name: "jest only collects", run: "jest --collectTests", slow: true,
		files: map[string]string{"a.test.js": jsFails},
		want:  []string{"skipped a.test.js::bad"},
	})
}

func TestOlderNodeRunners(t *testing.T) {
	tier.OnlyInFull(t)
	checkNodeRunners(t, os.Getenv("REMIT_TEST_OLDER_NODE_MODULES"))
}

func checkNodeRunners(t *testing.T, modules string, more ...nodeCase) {
	t.Helper()
	if modules == "" {
		t.Fatal("the runners' directory is not set: see .ci/js-runners")
	}
	cases := slices.Concat(jestCases, vitestCases, mochaCases, more)
	for _, run := range []string{
		"jest --coverage --testTimeout=600000",
		"vitest run --globals --testTimeout=0",
		"mocha --fail-zero '*.test.js'",
	} {
		files := map[string]string{
			"a.test.js": jsNests, "b.test.js": jsFails, "other.js": jsFails, "inner.cjs": jsInner,
		}
		runner, _, _ := strings.Cut(run, " ")
		cases = append(cases, nodeCase{
			name: runner + " in focus", run: run, files: files, focus: []change.Path{"a.test.js", "other.js"},
			want: []string{"passed a.test.js::nests"},
		}, nodeCase{
			name: runner + " with nothing left", run: run, files: files, focus: []change.Path{"a_test.go"},
		})
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.check(t, modules) })
	}
}

var jestCases = []nodeCase{{
	name: "jest", run: "jest --maxWorkers=2", fails: true, prints: "own reporter",
	files: map[string]string{
		"package.json":   `{"jest": {"reporters": ["./own.js"]}}`,
		"own.js":         "module.exports = class { onRunComplete() { console.log('own reporter') } }",
		"a.test.js":      jsMixed + "it.todo('later'); it.failing('known', () => { throw 1 });",
		"retry.test.js":  "jest.retryTimes(1);" + jsRetry,
		"hook.test.js":   jsHook,
		"broken.test.js": "(",
	},
	want: mixedAnd(
		"skipped a.test.js::later", "skipped a.test.js::known", "passed retry.test.js::again",
		"passed hook.test.js::h > ok", "failed hook.test.js", "failed broken.test.js",
	),
}, {
	name: "jest bails", run: "jest -i --bail --json", fails: true, slow: true,
	files: map[string]string{"a.test.js": jsMixed + "it.failing('known', () => { throw 1 });"},
	want:  mixedAnd("skipped a.test.js::known"),
}, {
	name: "jest is exited", run: "jest", slow: true,
	files: map[string]string{"a.test.js": jsPasses + "process.exit(0)"},
}, {
	name: "jest in workspaces, with modules", run: "npm test --workspaces", slow: true,
	files: map[string]string{
		"package.json":   `{"workspaces": ["a", "b"]}`,
		"a/package.json": `{"name": "a", "scripts": {"test": "jest"}}`,
		"a/a.test.js":    jsPasses,
		"b/package.json": `{"name": "b", "type": "module",
			"scripts": {"test": "NODE_OPTIONS=--experimental-vm-modules jest"}}`,
		"b/a.test.js": "import 'fs';" + jsPasses,
	},
	want: []string{"passed a/a.test.js::ok", "passed b/a.test.js::ok"},
}}

var vitestCases = []nodeCase{{
	name: "vitest", run: "vitest run", fails: true, prints: "TAP version",
	files: map[string]string{
		"vitest.config.mjs": "export default { test: { globals: true, retry: 1, reporters: ['tap'] } }",
		"a.test.js":         jsMixed + jsRetry + "it.todo('later'); it.fails('known', () => { throw 1 });",
		"hook.test.js":      jsHook,
		"exits.test.js":     jsPasses + "process.exit(0)",
		"broken.test.js":    "(",
	},
	want: mixedAnd(
		"skipped a.test.js::later", "skipped a.test.js::known", "passed a.test.js::again",
		"passed hook.test.js::h > ok", "failed hook.test.js", "failed exits.test.js", "failed broken.test.js",
	),
}}

var (
	mochaFiles = map[string]string{"a.test.js": jsMixed + jsRetry + "it('later');", "hook.test.js": jsHook}
	mochaWant  = mixedAnd(
		"skipped a.test.js::later", "passed a.test.js::again", "passed hook.test.js::h > ok", "failed hook.test.js",
	)
)

var mochaCases = []nodeCase{{
	name: "mocha", run: "mocha --retries 1 -R tap --no-warnings *.js", fails: true, prints: "not ok",
	files: mochaFiles, want: mochaWant,
}, {
	name: "mocha in parallel", run: "mocha --retries 1 --parallel --jobs 2 *.js", fails: true,
	files: mochaFiles, want: mochaWant,
}, {
	name: "mocha cannot load", run: "mocha", fails: true,
	files: map[string]string{"test/a.js": jsPasses, "test/b.js": "("},
	want:  []string{"failed test/b.js"},
}, {
	name: "mocha is exited", run: "mocha",
	files: map[string]string{"test/a.js": "it('exits', () => process.exit(0));" + jsPasses},
	want:  []string{"failed test/a.js::exits", "skipped test/a.js::ok"},
}, {
	name: "mocha only pretends", run: "mocha --dry-run",
	files: map[string]string{"test/a.js": jsFails},
	want:  []string{"skipped test/a.js::bad"},
}, {
	name: "mocha keeps other files' hooks", run: "mocha", focus: []change.Path{"test/a.js"},
	files: map[string]string{
		"test/a.js": "it.only('ok', () => ready);" + jsFails,
		"test/b.js": "before(() => { globalThis.ready = true }); it.only('bad', () => { throw 1 })",
	},
	want: []string{"passed test/a.js::ok"},
}}
