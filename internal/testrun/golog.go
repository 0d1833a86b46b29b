package testrun

import (
	"io"
	"strings"

	"remit/internal/change"
	"remit/internal/lazy"
	"remit/internal/suite"
)

// A goLog is what one Go test binary printed.
type goLog struct {
	// dir is where it ran.
	dir string
	// marked has the tests that were read from lines with goMark, and plain those from the other lines.
	marked, plain goTests
}

// goMark starts each line that package testing prints under -test.v=test2json, which tells those lines
// from a test's own output. It is absent if the command itself passes -v:
// https://pkg.go.dev/cmd/test2json
const goMark = "\x16"

func readGoLog(r io.Reader) (log goLog) {
	for line := range linesOf(r) {
		_, marked, found := strings.Cut(line, goMark)
		switch {
		case log.dir == "":
			log.dir = line
		case found:
			log.marked.read(marked)
		default:
			log.plain.read(line)
		}
	}
	return log
}

// results returns the log's results, with Suite left empty. status is the binary's exit status, or ""
// if it was killed.
func (log goLog) results(declared map[string][]change.Path, status string) (report suite.Report) {
	tests := log.marked.results
	if len(tests) == 0 {
		tests = log.plain.results
	}
	for _, result := range tests {
		top, _, _ := strings.Cut(result.Name, "/")
		if in := declared[top]; len(in) > 0 {
			result.File = in[0]
		} else if len(log.marked.results) == 0 {
			// This is another package's test, whose output a test here has printed.
			continue
		}
		report = append(report, result)
	}
	// The shell gives 126 for a binary that it cannot start, such as one for another system.
	if status != "0" && status != "126" && !report.Fails() {
		report = append(report, suite.Result{Outcome: suite.Failed})
	}
	return report
}

// goTests follows the tests in verbose output. A test counts as failed until its end is seen.
type goTests struct {
	results suite.Report
	// running has the index of each result that has not ended.
	running map[string]int
}

var (
	// A test's output that lacks a final newline may precede these. Logged lines are indented, and so
	// never begin a test.
	goBegan = lazy.Regexp(`^(?:\S.*)?=== RUN   ((?:Test|Example|Fuzz)\S*)$`)
	goEnded = lazy.Regexp(`--- (PASS|FAIL|SKIP): (\S+) \(\d+\.\d+s\)$`)

	goOutcomes = map[string]suite.Outcome{"PASS": suite.Passed, "FAIL": suite.Failed, "SKIP": suite.Skipped}
)

func (t *goTests) read(line string) {
	if m := goEnded().FindStringSubmatch(line); m != nil {
		if i, ok := t.running[m[2]]; ok {
			t.results[i].Outcome = goOutcomes[m[1]]
			delete(t.running, m[2])
		}
	} else if m := goBegan().FindStringSubmatch(line); m != nil {
		if t.running == nil {
			t.running = map[string]int{}
		}
		t.running[m[1]] = len(t.results)
		test := suite.Test{Name: m[1], Parent: t.parent(m[1])}
		t.results = append(t.results, suite.Result{Test: test, Outcome: suite.Failed})
	}
}

// parent returns the running test that name is within. A subtest's own name may hold slashes.
func (t *goTests) parent(name string) string {
	for i := strings.LastIndex(name, "/"); i > 0; i = strings.LastIndex(name[:i], "/") {
		if _, ok := t.running[name[:i]]; ok {
			return name[:i]
		}
	}
	return ""
}
