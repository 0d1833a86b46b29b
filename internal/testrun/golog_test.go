package testrun

import (
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/suite"
)

func goResults(output, status string) suite.Report {
	log := readGoLog(strings.NewReader("/w\n" + strings.ReplaceAll(output, "^V", goMark)))
	report := log.results(map[string][]change.Path{"TestA": {"a_test.go"}}, status)
	for i := range report {
		report[i].Suite = "p"
	}
	return report
}

var goForms = []struct {
	name, output, status string
	want                 []string
}{
	{
		"a test prints a result", "^V=== RUN   TestA\n--- PASS: TestA (0.00s)\n=== RUN   TestA/x\n", "0",
		[]string{"failed p::TestA @a_test.go"},
	},
	{
		"twice", "^V=== RUN   TestA\n^V--- PASS: TestA (0.00s)\n^V=== RUN   TestA\n^V--- FAIL: TestA (1.00s)\n", "1",
		[]string{"passed p::TestA @a_test.go", "failed p::TestA @a_test.go"},
	},
	{
		"a failure after the tests", "^V=== RUN   TestGone\n^V--- PASS: TestGone (0.00s)\n^VPASS\nleak\n", "1",
		[]string{"passed p::TestGone", "failed p"},
	},
	{
		"under -v",
		"=== RUN   TestA\n    a_test.go:1: === RUN   TestA/logged\n=== RUN   TestA/b\n=== RUN   TestOther\n" +
			"--- PASS: TestA (0.00s)\n    --- SKIP: TestA/b (0.00s)\n", "0",
		[]string{"passed p::TestA @a_test.go", "skipped p::TestA/b <TestA @a_test.go"},
	},
	{"a benchmark", "^V=== RUN   BenchmarkA\nBenchmarkA-2 \t 1\t 5 ns/op\n^VPASS\n", "0", nil},
	{"killed before the tests", "", "", []string{"failed p"}},
	{"for another system", "Exec format error\n", "126", nil},
}

func TestGoLog(t *testing.T) {
	for _, form := range goForms {
		t.Run(form.name, func(t *testing.T) { wantResults(t, goResults(form.output, form.status), form.want) })
	}
}

func FuzzGoLog(f *testing.F) {
	for _, form := range goForms {
		f.Add(form.output, form.status)
	}
	f.Fuzz(func(t *testing.T, output, status string) { wellFormed(t, goResults(output, status)) })
}
