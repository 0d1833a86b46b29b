package testrun

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/tier"
)

func goSample(t *testing.T) sample {
	t.Helper()
	// With an empty cache, each test would compile the standard library.
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	s := sampleFrom(t, "go")
	s.vars["GOCACHE"] = strings.TrimSpace(string(cache))
	s.vars["GOFLAGS"], s.vars["GOPROXY"], s.vars["GOTOOLCHAIN"] = "-count=1", "off", "local"
	// The go command may go on writing its telemetry after the test has removed its home.
	s.shell(t, checkOf("go telemetry off"), nil)
	return s
}

// steadyGo takes out times, and all from the first stack trace on.
func steadyGo(output string) string {
	return regexp.MustCompile(`[\d.]+s|(?s)\ngoroutine .*`).ReplaceAllString(output, "")
}

var (
	goFileA = []string{
		"passed example.com/m/mixed::TestPass @mixed/a_test.go",
		"failed example.com/m/mixed::TestTable @mixed/a_test.go",
		"passed example.com/m/mixed::TestTable/good <TestTable @mixed/a_test.go",
		"failed example.com/m/mixed::TestTable/a/b <TestTable @mixed/a_test.go",
		"failed example.com/m/mixed::TestTable/a/b/deep <TestTable/a/b @mixed/a_test.go",
	}
	goFileB = []string{
		"skipped example.com/m/mixed::TestSkip @mixed/b_test.go",
		"passed example.com/m/mixed::Example @mixed/b_test.go",
		"passed example.com/m/mixed::FuzzSeed @mixed/b_test.go",
		"passed example.com/m/mixed::FuzzSeed/seed#0 <FuzzSeed @mixed/b_test.go",
	}
	goMixed = slices.Concat(goFileA, goFileB)
	goAll   = slices.Concat(goMixed, []string{
		"passed example.com/m/untested", "failed example.com/m/unbuilt", "failed example.com/m/unloaded",
	})
)

func TestGoTest(t *testing.T) {
	t.Parallel()
	goSample(t).check(t, steadyGo, []runCase{
		{name: "packages", run: "go test ./mixed ./un...", status: 1, want: goAll, unchanged: true},
		{
			name: "focus", run: "go test ./mixed ./unb... ./unt...",
			focus: []change.Path{"mixed/b_test.go"}, want: goFileB,
		},
	})
}

func TestGoTestInEveryForm(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	ends := func(outcome, test string) string {
		return outcome + " example.com/m/ends::" + test + " @ends/a_test.go"
	}
	outer := []string{"passed example.com/m/outer::TestOuter @outer/a_test.go"}
	fileA := []change.Path{"mixed/a_test.go", "test_other.py"}
	goSample(t).check(t, steadyGo, []runCase{
		{name: "verbose", run: "go test -v ./mixed", status: 1, want: goMixed, unchanged: true},
		{name: "json", run: "go test -json ./mixed ./un...", status: 1, want: goAll},
		{name: "cover", run: "go test -cover ./mixed ./un...", status: 1, want: goAll, unchanged: true},
		{
			name: "in a directory, redirected", run: "go test -v=false >/dev/null", dir: "mixed", status: 1,
			want: goMixed,
		},
		{name: "listed and piped", run: "go vet ./mixed && go test $(go list ./mix...) | wc -l", want: goMixed},
		{name: "no test", run: "go build ./mixed && go run ./untested a b", status: 1, unchanged: true},
		{name: "list", run: "go test -list . ./mixed", unchanged: true},
		{name: "no package", run: "go test ./nope; go test example.com/m/nope", status: 1},
		{
			name: "panic", run: "go test ./ends", status: 1, unchanged: true,
			want: []string{
				ends("passed", "TestFirst"), ends("failed", "TestPanic"), ends("failed", "TestPanic/sub <TestPanic"),
			},
		},
		{
			name: "timeout", run: "go test ./ends -run Hang -timeout 1s", status: 1,
			want: []string{ends("failed", "TestHang")}, unchanged: true,
		},
		{name: "exit 0 in a test", run: "go test ./ends -run Exit", want: []string{ends("failed", "TestExit")}},
		{name: "killed", run: "go test ./ends -run Kill", status: 1, want: []string{ends("failed", "TestKill")}},
		{name: "exit 0 before the tests", run: "EXIT=0 go test ./ends"},
		{
			name: "exit 1 before the tests", run: "EXIT=1 go test ./ends", status: 1,
			want: []string{"failed example.com/m/ends"},
		},
		{name: "within a test", run: "go test -v ./outer", want: outer},
		{name: "within a focused test", run: "go test ./outer", focus: []change.Path{"outer/a_test.go"}, want: outer},
		{name: "focus and -run", run: "go test ./mixed -run 'Pass|Skip'", focus: fileA, want: goFileA[:1]},
		{name: "focus and -skip", run: "go test -cover ./mixed -skip Table", focus: fileA, want: goFileA[:1]},
		{
			name: "focus elsewhere", run: "go vet ./mixed && go test ./mixed ./ends",
			focus: []change.Path{"test_other.py"},
		},
	})
}
