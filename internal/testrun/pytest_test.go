package testrun

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/tier"
)

func steadyPytest(output string) string {
	// The length of the time decides that of the rule around it.
	return regexp.MustCompile(`=+|\d+\.\d+s|0x[0-9a-f]+`).ReplaceAllString(output, "")
}

func TestPytest(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	in := func(file string, results ...string) (lines []string) {
		for _, result := range results {
			outcome, name, _ := strings.Cut(result, " ")
			lines = append(lines, outcome+" "+file+"::"+name+" @"+file)
		}
		return lines
	}
	a := in("tests/test_a.py", "passed TestGroup::test_pass[tests/test_a.py]",
		"failed test_fail", "failed test_teardown", "skipped test_skip", "skipped test_xfail")
	b := in("tests/test_b.py", "passed test_b")
	both, onlyB := slices.Concat(a, b), []change.Path{"tests/test_b.py", "a_test.go"}
	unloaded := []string{"failed odd/test_unloaded.py @odd/test_unloaded.py"}
	outer := in("odd/test_outer.py", "passed test_outer")

	s := sampleFrom(t, "pytest")
	s.vars["PYTHONPATH"] = "src"
	s.check(t, steadyPytest, []runCase{
		{name: "outcomes", run: "pytest tests", status: 1, want: both, unchanged: true},
		{
			name: "twice, below the root", run: "pytest -x test_a.py; pytest test_b.py", dir: "tests",
			want: slices.Concat(a[:2], b),
		},
		{name: "its own report", run: "pytest tests/test_b.py --junitxml=out.xml && test -s out.xml", want: b},
		{name: "without reports", run: "pytest tests/test_b.py -p no:junitxml", want: b},
		{name: "its own PYTHONPATH", run: "PYTHONPATH=src pytest tests", status: 1, want: both},
		{name: "xdist", run: "pytest -n 1 tests", status: 1, want: both},
		{
			name: "xpass", run: "pytest odd/test_xpass.py", status: 1,
			want: in("odd/test_xpass.py", "skipped test_lax", "skipped test_strict"),
		},
		{name: "not loaded", run: "pytest odd/test_unloaded.py", status: 2, want: unloaded},
		{
			name: "not loaded, with its own PYTHONPATH", run: "PYTHONPATH= pytest odd/test_unloaded.py", status: 2,
			want: unloaded,
		},
		{
			name: "exit", run: "pytest odd/test_exit.py",
			want: in("odd/test_exit.py", "passed test_first", "failed test_exit"),
		},
		{name: "shadowed", run: contract.Command(pytestPython(t) + " -m pytest"), dir: "shadowed", unchanged: true},
		{name: "as a module, focused", run: contract.Command(pytestPython(t) + " -m pytest"), focus: onlyB, want: b},
		{
			name: "within a test", run: "pytest odd/test_outer.py",
			focus: []change.Path{"odd/test_outer.py"}, want: outer,
		},
		{name: "focus and xdist", run: "pytest -n 1", focus: onlyB, want: b},
		{name: "focus elsewhere", run: "pytest odd/test_unloaded.py tests/test_a.py::test_fail", focus: onlyB},
		{name: "focus elsewhere and xdist", run: "pytest -n 1", focus: []change.Path{"a_test.go"}},
	})
}

// pytestPython returns the interpreter that has pytest, which python3 need not be.
func pytestPython(t *testing.T) string {
	t.Helper()
	firstLine := sampleOf(t, "").shell(t, checkOf(`head -n 1 "$(command -v pytest)"`), nil).Output
	return strings.TrimSpace(strings.TrimPrefix(firstLine, "#!"))
}

const pytestLog = `{"file": "/w/test_a.py", "name": "test_one", "outcome": "failed"}
{"file": "/w/test_a.py", "name": "test_one", "outcome": "passed"}
{"file": "/w/test_a.py", "name": "test_odd", "outcome": "rerun"}
{"file": "/w/../test_a.py", "name": "test_outside", "outcome": "passed"}
{"file": "/w/pkg", "name": "", "outcome": "failed"}
{"file": "/w/pkg/__init__.py", "name": "", "outcome": "failed"}
{"file": "/w/pkg/test_b.py", "name": "", "outcome": "failed"}
{"file": "/w/test_a.py", "name": "test_two", "outcome": "failed"}
{"file": "/w/test_a.py", "name": "test_two", "outc`

var pytestTree = fstest.MapFS{"test_a.py": {}, "pkg/__init__.py": {}, "pkg/test_b.py": {}}

func TestPytestLog(t *testing.T) {
	p := pytest{Request: Request{Inside: "/w"}}
	wantResults(t, p.read(pytestTree, strings.NewReader(pytestLog)), []string{
		"passed test_a.py::test_one @test_a.py",
		"failed test_a.py::test_two @test_a.py",
		"failed pkg/test_b.py @pkg/test_b.py",
	})
}

func FuzzPytestLog(f *testing.F) {
	f.Add(pytestLog)
	f.Fuzz(func(t *testing.T, log string) {
		p := pytest{Request: Request{Inside: "/w"}}
		wellFormed(t, p.read(pytestTree, strings.NewReader(log)))
	})
}
