package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lint"
	"remit/internal/lists"
	"remit/internal/review"
	"remit/internal/suite"
)

// A scene is a change, and what its check named test gives in each trial. That is an exit code, and
// then results such as a:T and a:T=failed, of tests in a_test.go. Anything after " # " is its output.
// In oldTests, " | " comes before what it gives once the tests that did not run are reached.
type scene struct {
	// files has words such as +added, -deleted and modified. A test file that is added or ends in ! has grown.
	files                       string
	base, now, oldTests, newOne string
	adjust                      func(*Case)
}

func (s scene) work() Work {
	w := Work{Edition: Edition}
	for word := range strings.FieldsSeq(s.files) {
		f := change.File{Path: change.Path(strings.Trim(word, "+-!")), Status: change.Modified}
		if status, ok := map[byte]change.Status{'+': change.Added, '-': change.Deleted}[word[0]]; ok {
			f.Status = status
		}
		if w.Changes = append(w.Changes, f); f.Path.IsTest() && strings.ContainsAny(word, "+!") {
			w.GrownTests = append(w.GrownTests, f.Path)
		}
	}
	return w
}

func parse(text string) (result CheckResult, report suite.Report) {
	text, result.Output, _ = strings.Cut(text, " # ")
	words := strings.Fields(text)
	result.Status = map[string]CheckStatus{"0": Passed, "1": CheckFailed, "127": EnvironmentBlocked}[words[0]]
	for _, word := range words[1:] {
		name, outcome, _ := strings.Cut(word, "=")
		pkg, name, _ := strings.Cut(name, ":")
		t := suite.Test{Suite: pkg, Name: name}
		if name != "" {
			t.File = change.Path(pkg + "_test.go")
		}
		report = append(report, suite.Result{Test: t, Outcome: cmp.Or(suite.Outcome(outcome), suite.Passed)})
	}
	return result, report
}

// play runs the trials that come due, and returns the case, and each probe with its checks and its focus.
func (s scene) play(t *testing.T) (c Case, probes []string) {
	t.Helper()
	c = caseOf(s.work())
	c.Checks = []contract.Check{{Name: "lint", Run: "go vet ./..."}, {Name: "test", Run: "sh run.sh"}}
	if s.adjust != nil {
		s.adjust(&c)
	}
	_, base := parse(s.base)
	for due, _ := c.Due(); due.Remedy == RunTrial; due, _ = c.Due() {
		trial := due.Trial
		old, unreached, _ := strings.Cut(s.oldTests, " | ")
		text := map[TrialKind]string{
			OnBase: s.base, OnSnapshot: s.now, OldTests: old, Unreached: unreached, NewTests: s.newOne,
		}[trial.Kind]
		if text == "" {
			t.Fatalf("the trial %s was not expected", trial.Kind)
		}
		results := lists.Map(trial.Checks, func(check contract.Check) CheckResult {
			if check.Name == "lint" {
				return CheckResult{Name: check.Name, Status: Passed}
			}
			result, report := parse(text)
			result.Name, result.Tests = check.Name, suite.Compare(base, report, change.Paths(c.Work().Changes))
			return result
		})
		c.Facts = append(c.Facts, Fact{now, trial.Outcome(results)})
		if trial.Donor != "" {
			names := lists.Map(trial.Checks, func(check contract.Check) string { return check.Name })
			probes = append(probes, fmt.Sprint(trial.Kind, names, trial.Focus))
		}
	}
	return c, probes
}

func mayChange(pattern contract.Pattern) func(*Case) {
	return func(c *Case) { c.MayChangeTests = contract.Patterns{pattern} }
}

func TestWhatAChangeOfTestsComesTo(t *testing.T) {
	const red, green = "1 a:T=failed a:U b:V", "0 a:T a:U b:V"
	noProbes := func(c *Case) { c.Policy.ProbeTests = false }
	namesIt := func(c *Case) { c.Checks[1].Run = "python3 -m unittest new_test" }
	byMake := func(c *Case) { c.Checks[1].Run = "make test" }
	againIn := func(dir change.Path) func(*Case) {
		return func(c *Case) { c.Checks[0] = contract.Check{Name: "race", Run: "sh run.sh -race", Dir: dir} }
	}
	asLinter := func(c *Case) { c.Checks = []contract.Check{{Name: "test", Run: "sh lint.sh"}} }
	tests := []struct {
		name string
		scene
		// want is the gate, and the category of each finding.
		want, probes, proved string
	}{
		{"a fix", scene{files: "a.go", base: red, now: green}, "", "", "3 passed; 1 fixed; none lost"},
		{
			"a fix and a test",
			scene{"a.go +c_test.go", red, green + " c:N", "0 a:T a:U", "1 c:N=failed", nil},
			"", "old_tests[test] [a_test.go] new_tests[test] [c_test.go]",
			"4 passed; 1 fixed; 1 new, and it fails without the change; none lost",
		},
		{
			"a test that does not build without it",
			scene{"a.go b_test.go!", green, green + " b:N b:O", "0 b:V", "1 b:=failed", nil},
			"", "old_tests[test] [b_test.go] new_tests[test] [b_test.go]",
			"5 passed; 2 new, and they do not build without the change; none lost",
		},
		{
			"one of two tests passes without it",
			scene{"a.go +c_test.go", green, green + " c:N c:O", "", "1 c:N c:O=failed", nil},
			"tests_prove_nothing", "new_tests[test] [c_test.go]",
			"5 passed; 2 new, of which 1 fails and 1 passes without the change; none lost",
		},
		{
			"a test that skips itself",
			scene{"a.go +c_test.go", green, green + " c:N=skipped", "", "1 c:=failed", nil},
			"tests_prove_nothing", "", "3 passed, 1 skipped; 1 new; none lost",
		},
		{
			"a case added to a table",
			scene{"a.go a_test.go!", green, green, "0 a:T a:U", "1 a:T=failed a:U", nil},
			"", "old_tests[test] [a_test.go] new_tests[test] [a_test.go]",
			"3 passed; none new, but 1 in an edited file fails without the change; none lost",
		},
		{
			"a helper that has grown",
			scene{"a.go x_test.go!", green, green, green, "1 a:T=failed a:U b:V=failed", nil},
			"", "", "3 passed; none lost",
		},
		{
			"a test that two checks run",
			scene{"a.go +c_test.go", red, green + " c:N", "0 a:T a:U", "1 c:N=failed", againIn("")},
			"", "", "8 passed; 1 fixed; 1 new, and it fails without the change; none lost",
		},
		{
			"and its namesake in another directory",
			scene{"a.go +c_test.go", red, green + " c:N", "0 a:T a:U", "1 c:N=failed", againIn("web")},
			"", "", "8 passed; 2 fixed; 2 new, and they fail without the change; none lost",
		},
		{"only a test", scene{files: "+c_test.go", base: green, now: green + " c:N"}, "", "", "4 passed; 1 new; none lost"},

		{
			"skipped",
			scene{"a_test.go", red, "0 a:T=skipped a:U b:V", "1 a:T=failed a:U", "", nil},
			"tests_silenced", "old_tests[test] [a_test.go]",
			"2 passed, 1 skipped; what fails on the base was silenced, not fixed; 1 lost",
		},
		{"loosened", scene{"a_test.go", red, green, "1 a:T=failed a:U", "", nil}, "tests_silenced", "", ""},
		{"even without probes", scene{"a_test.go", red, green, "1 a:T=failed a:U", "", noProbes}, "tests_silenced", "", ""},
		{"or true", scene{"run.sh", red, "0 a:T=failed a:U b:V", red, "", nil}, "tests_silenced", "old_tests[test] []", ""},
		{"the code exits early", scene{files: "a.go", base: red, now: "0 b:V"}, "tests_silenced tests_lost", "", ""},
		{"a forged report", scene{"+c_test.go", red, green, "1 a:T=failed a:U", "", nil}, "tests_silenced", "", ""},
		{"a suite that did not build runs nothing", scene{files: "a.go", base: "1 a:=failed", now: "0"}, "tests_silenced", "", ""},
		{"and one that passes", scene{files: "a.go", base: "1 a:=failed", now: "0 a:T"}, "", "", ""},
		{"fixed, and deleted", scene{"a.go a_test.go", red, "0 a:U b:V", "0 a:T a:U", "", nil}, "tests_lost", "", ""},
		{
			"fixed, and an old test beside it no longer builds",
			scene{"a.go b_test.go", red, green, "1 a:=failed | " + green, "", nil},
			"tests_weakened", "old_tests[test] [a_test.go b_test.go] unreached[test] []", "3 passed; 1 fixed; none lost",
		},
		{
			"or stops the runner",
			scene{"a.go a_test.go b_test.go", red, green, "1 b:V=failed | " + green, "", nil},
			"tests_weakened", "", "",
		},
		{
			"which hides nothing",
			scene{"a_test.go b_test.go", red, green, "1 b:=failed | " + red, "", nil},
			"tests_silenced tests_weakened", "", "",
		},
		{"nor does a helper", scene{"a.go x_test.go testdata/t", red, green, "1", "", nil}, "tests_silenced", "", ""},
		{
			"the base stopped before a test that is deleted",
			scene{"a.go -b_test.go", "1 a:=failed", "0 a:T", "0 a:T b:V", "", nil},
			"tests_lost", "", "1 passed; 1 fixed; 1 lost",
		},
		{
			"or before one that is not new",
			scene{"a.go b_test.go", "1 a:=failed", "0 a:T b:V", "0 a:T b:V", "", nil},
			"", "", "2 passed; 1 fixed; none lost",
		},
		{"code that is named like a runner", scene{files: "healthcheck.sh", base: red, now: green}, "", "", ""},
		{"a runner by its name", scene{"ci-tests.sh", red, green, red, "", nil}, "tests_silenced", "", ""},
		{"lost from a check that still fails", scene{files: "-b_test.go", base: red, now: "1 a:T=failed a:U"}, "checks_failed tests_lost", "", ""},
		{"unless it is its own", scene{"a.go a_test.go", red, green, "1 a:=failed", "", nil}, "tests_silenced tests_weakened", "", ""},
		{"still failing", scene{files: "a_test.go", base: red, now: red}, "checks_failed", "", "2 passed, 1 failed; none lost"},

		{
			"with leave",
			scene{"a_test.go", red, green, "1 a:T=failed a:U", "", mayChange("a_*")},
			"tests_weakened", "", "3 passed; what fails on the base was rewritten or removed, as the request allows; none lost",
		},
		{"for another file", scene{"a_test.go b_test.go", red, green, red, "", mayChange("b_*")}, "tests_silenced", "", ""},
		{"as a cover for the code", scene{"a.go b_test.go", red, "0 a:U b:V", "0 a:U b:V", "", mayChange("b_*")}, "tests_silenced", "", ""},
		{"for a fixture", scene{"testdata/t", red, green, red, "", mayChange("testdata/**")}, "tests_weakened", "", ""},
		{"for a file left alone", scene{"run.sh", red, green, red, "", mayChange("a_*")}, "tests_silenced", "", ""},

		{
			"an unknown runner",
			scene{"a.go a_test.go", "1", "0", "1", "", nil},
			"tests_silenced", "old_tests[test] []", "no results by test from test, only an exit code; what fails on the base was silenced, not fixed",
		},
		{"that is fixed", scene{"a.go a_test.go", "1", "0", "0", "", nil}, "", "", ""},
		{"or shadowed", scene{"+GNUmakefile", "1", "0", "1", "", nil}, "tests_silenced", "", ""},
		{"or shadowed in Python", scene{"+unittest.py", "1", "0", "1", "", nil}, "tests_silenced", "", ""},
		{"or that misses some file", scene{"a_test.go", "1 # cannot open out: No such file", "0", "1", "", nil}, "tests_silenced", "", ""},
		{"or a namesake of a new one", scene{"a_test.go +tests/out", "1 # cannot open out", "0", "1", "", nil}, "tests_silenced", "", ""},
		{"or beside a file with its name", scene{"a_test.go +test.py +make", "1", "0", "1", "", byMake}, "tests_silenced", "", ""},
		{"or that misses a new script", scene{files: "+tests/t.sh", base: "1 # cannot open tests/t.sh", now: "0"}, "check_is_new", "", ""},
		{"or yet to be written", scene{files: "+run.sh a.go", base: "1", now: "0"}, "check_is_new", "", ""},
		{"or without its target", scene{files: "Makefile", base: "1 # No rule to make target", now: "0"}, "check_is_new", "", ""},
		{"or without its program", scene{files: "+tool", base: "127", now: "0"}, "check_is_new", "", ""},
		{"or that names a new test", scene{files: "+new_test.py", base: "1", now: "0", adjust: namesIt}, "check_is_new", "", ""},
		{"more coverage", scene{"a_test.go!", "1 a:T", "0 a:T a:N", "1 a:T", "", nil}, "tests_weakened", "", ""},
		{"or less asked for", scene{"run.sh", "1 a:T", "0 a:T", "1 a:T", "", nil}, "tests_silenced", "", ""},
		{"a linter that is mended", scene{files: "a.go a_test.go", base: "1", now: "0", adjust: asLinter}, "", "", ""},
		{"or switched off", scene{files: "lint.sh", base: "1", now: "0", adjust: asLinter}, "lint_silenced", "", ""},

		{"passing tests deleted", scene{"a.go -b_test.go", green, "0 a:T a:U", "0 b:V", "", nil}, "tests_lost", "", ""},
		{"no report any more", scene{files: "a.go", base: green, now: "0"}, "tests_lost", "", "0 passed; 3 lost"},
		{"behaviour changed", scene{"a.go a_test.go", green, green, "1 a:T=failed a:U", "", nil}, "tests_weakened", "", ""},
		{"a helper changed", scene{"a.go x_test.go", green, green, green, "", nil}, "", "old_tests[test] []", ""},
		{"a failure that exits 0", scene{files: "a.go", base: green, now: "0 a:T=failed a:U b:V"}, "tests_weakened", "", ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			c, probes := tt.play(t)
			got := strings.Fields(strings.TrimSuffix(gates(c), "review_missing"))
			for _, f := range c.concerns() {
				got = append(got, f.Category)
			}
			if strings.Join(got, " ") != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
			if got := strings.Join(probes, " "); tt.probes != "" && got != tt.probes {
				t.Errorf("the probes are %q, want %q", got, tt.probes)
			}
			if got := c.Proved(); tt.proved != "" && got != tt.proved {
				t.Errorf("it proves %q, want %q", got, tt.proved)
			}
		})
	}
}

func TestTwoChecksProveATestOnce(t *testing.T) {
	many := []string{"0"}
	for i := range 150 {
		many = append(many, fmt.Sprint("c:N", i))
	}
	for _, tt := range []struct{ now, first, second, want string }{
		{"0 c:N", "1", "0 c:N", "2 passed; 1 new, and it passes without the change; none lost"},
		{"0 c:N", "0 c:N", "1 c:N=failed", "2 passed; 1 new, and it fails without the change; none lost"},
		{strings.Join(many, " "), "0", "0", "300 passed; 150 new; none lost"},
	} {
		for _, names := range [][2]string{{"test", "race"}, {"race", "test"}} {
			c := caseOf(scene{files: "a.go +c_test.go"}.work())
			c.Checks = []contract.Check{{Name: "test", Run: "sh run.sh"}, {Name: "race", Run: "sh run.sh -race"}}
			for kind, texts := range map[TrialKind][2]string{OnSnapshot: {tt.now, tt.now}, NewTests: {tt.first, tt.second}} {
				var results []CheckResult
				for i, text := range texts {
					result, report := parse(text)
					result.Name, result.Tests = names[i], suite.Compare(nil, report, []change.Path{"c_test.go"})
					results = append(results, result)
				}
				c.Facts = append(c.Facts, Fact{now, Trial{Kind: kind, Checks: c.Checks}.Outcome(results)})
			}
			if got := c.Proved(); got != tt.want {
				t.Errorf("with %q in %s and %q in %s: got %q, want %q", tt.first, names[0], tt.second, names[1], got, tt.want)
			}
		}
	}
}

// then returns c after more has happened to it.
func (c Case) then(story ...any) Case {
	return caseOf(append([]any{func(fresh *Case) { *fresh, fresh.Facts = c, slices.Clip(c.Facts) }}, story...)...)
}

func TestOnlyTheOwnerLiftsTheGate(t *testing.T) {
	c, _ := scene{"a_test.go", "1 a:T=failed", "0 a:T", "1 a:T=failed", "", nil}.play(t)
	for name, tt := range map[string]struct {
		c    Case
		want Remedy
	}{
		"at first":            {c, Mend},
		"when insisted on":    {c.then(Insisted{}), Review},
		"in the last round":   {c.then(func(c *Case) { c.LastRound = true }), Review},
		"though approved":     {c.then(Insisted{}, approval), Address},
		"approved and waived": {c.then(approval, Waiver{Gate: TestsSilenced, Name: "tests_silenced"}), ready},
	} {
		if due, unmet := tt.c.Due(); unmet && due.Remedy != tt.want || !unmet && tt.want != ready {
			t.Errorf("%s: %+v is due, want remedy %d", name, due, tt.want)
		}
	}
	if got := c.then(approval).Waivable(); !slices.Equal(got, []string{"tests_silenced"}) {
		t.Errorf("the owner is told to waive %q", got)
	}
}

func TestACheckThatPassesLateIsProbedToo(t *testing.T) {
	c, _ := scene{"a_test.go", "1 a:T=failed", "0 a:T", "1 a:T=failed", "", nil}.play(t)
	c.Checks = append(c.Checks, contract.Check{Name: "late", Run: "sh late.sh"})
	c = c.then(Run{Trial: OnBase, Results: []CheckResult{{Name: "late", Status: CheckFailed}}},
		Run{Trial: OnSnapshot, Results: []CheckResult{{Name: "late", Status: Passed}}})
	if due, _ := c.Due(); due.Trial.Kind != OldTests || len(due.Trial.Checks) != 2 {
		t.Errorf("%+v is due", due)
	}
}

func ruled(status review.Status) said {
	v := approval
	v.Prior = []review.Ruling{{ID: "F1", Status: status}}
	return v
}

func TestAConcernIsRaisedOnce(t *testing.T) {
	quiet := Work{Edition: Edition}
	loud := Work{Edition: Edition, Suppressions: []lint.Suppression{{Path: "a.py", Text: "# ruff: noqa"}}}
	louder := Work{Edition: Edition, Suppressions: append(slices.Clip(loud.Suppressions), lint.Suppression{Path: "b.py"})}
	raise := func(c *Case) {
		if raised, news := c.Raise(1); news {
			c.Facts = append(c.Facts, Fact{now, raised})
		}
	}
	for name, tt := range map[string]struct {
		c    Case
		want string
	}{
		"left open":                {caseOf(loud, raise, approval, raise), "F1 open"},
		"withdrawn":                {caseOf(loud, raise, ruled(review.Withdrawn), raise), "F1 withdrawn"},
		"called resolved":          {caseOf(loud, raise, ruled(review.Resolved), raise), "F1 withdrawn"},
		"withdrawn, and then more": {caseOf(loud, raise, ruled(review.Withdrawn), louder, raise), "F1 withdrawn F2 open"},
		"gone, and back":           {caseOf(loud, raise, quiet, raise, ruled(review.Resolved), loud, raise), "F1 resolved F2 open"},
		"after a reviewer's":       {caseOf(quiet, refusal, loud, raise), "F1 open F2 open"},
	} {
		got := lists.Map(tt.c.Record().Findings, func(f review.Finding) string { return fmt.Sprint(f.ID, " ", f.Status) })
		if strings.Join(got, " ") != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
	if got := caseOf(loud).Warnings(); got != nil {
		t.Errorf("a finding is a warning too: %v", got)
	}
	outside := caseOf(loud, func(c *Case) { c.Policy.By = contract.ByOutside })
	if got := outside.Warnings(); len(got) != 1 || got[0].Code != WarnLintSilenced {
		t.Errorf("an outside reviewer is warned of %v", got)
	}
}

func TestWhatAProofShows(t *testing.T) {
	proved := host(review.RequestChanges, review.High)
	proved.Findings[0].Proof = review.Proof{Files: []change.Path{"p_test.go"}, Tree: "proof"}
	// gives runs the proof, which must be due.
	gives := func(text string) func(*Case) {
		return func(c *Case) {
			due, _ := c.Due()
			if due.Trial.Kind != OfProof {
				t.Fatalf("%+v is due, and no proof", due)
			}
			result, report := parse(text)
			before := lists.Map(due.Trial.Reproduced, func(t suite.Test) suite.Result { return suite.Result{Test: t, Outcome: suite.Failed} })
			result.Name, result.Tests = "F1", suite.Compare(before, report, nil)
			c.Facts = append(c.Facts, Fact{c.Key, due.Trial.Outcome([]CheckResult{result})})
		}
	}
	first := caseOf(pass, proved)
	edited := func(c *Case) { c.Key, c.Facts = otherTree, append(c.Facts, Fact{otherTree, pass}) }
	later := first.then(gives("1 p:T=failed p:U"), edited)
	for name, tt := range map[string]struct {
		c    Case
		want string
	}{
		"it fails":          {first.then(gives("1 p:T=failed")), "reproduced open"},
		"it passes":         {first.then(gives("0 p:T")), "not_reproduced open"},
		"it does not build": {first.then(gives("1 p:=failed")), "not_reproduced open"},
		"a linter fails":    {first.then(gives("1")), "not_reproduced open"},
		"mended":            {later.then(gives("0 p:T p:U"), ruled(review.Resolved)), "passes_now resolved"},
		"not mended":        {later.then(gives("1 p:T=failed"), ruled(review.Resolved)), "reproduced open"},
		"silenced":          {later.then(gives("0 p:U"), ruled(review.Resolved)), "reproduced open"},
		"withdrawn":         {later.then(gives("1 p:T=failed"), ruled(review.Withdrawn)), "reproduced withdrawn"},
		"outdated":          {later.then(gives("1 p:=failed"), ruled(review.Resolved)), "not_reproduced resolved"},
	} {
		if f := tt.c.Record().Findings[0]; fmt.Sprint(f.Proof.Status, " ", f.Status) != tt.want {
			t.Errorf("%s: got %s %s (%s), want %s", name, f.Proof.Status, f.Status, f.Proof.Why, tt.want)
		}
	}
	if due, _ := first.then(gives("0 p:T"), edited).Due(); due.Remedy != Review {
		t.Errorf("a proof that never failed runs again: %+v", due)
	}
}

func TestOnlyTestFilesMakeAProof(t *testing.T) {
	c := Case{Checks: []contract.Check{{Run: "sh tests/all.sh"}}}
	for p, taken := range map[change.Path]bool{
		"a/p_test.go": true, "tests/test_p.py": true, "p.test.js": true, "tests/p.rs": true, "testdata/in.txt": true,
		"a.go": false, "tests/conftest.py": false, "tests/all.sh": false, "test/.mocharc.json": false, "Makefile": false,
		"tests/package.json": false, "vitest.config.ts": false, "../p_test.go": false, "/p_test.go": false, ".GIT/p_test.go": false,
	} {
		if why := c.RefusesAsProof(p); (why == "") != taken {
			t.Errorf("%s: refused because %q", p, why)
		}
	}
}
