package job

import (
	"path"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
)

// A TrialKind says what a run of the checks is meant to show.
type TrialKind string

// The trials, in the order in which they are due.
const (
	OnSnapshot TrialKind = "snapshot"  // does the change pass?
	OnBase     TrialKind = "base"      // did what fails already fail before?
	OldTests   TrialKind = "old_tests" // does it pass the tests as they were?
	NewTests   TrialKind = "new_tests" // do the new tests pass without it?
)

// A Trial is a run of checks on Tree, with Paths as they are in Donor.
type Trial struct {
	Kind   TrialKind
	Checks []contract.Check
	Tree   change.Tree
	Donor  change.Tree
	Paths  []change.Path
}

// Unrun returns the results of a trial whose tree could not be set up.
func (t Trial) Unrun(tree change.Tree, setup CheckResult) []CheckResult {
	results := make([]CheckResult, len(t.Checks))
	for i, c := range t.Checks {
		results[i] = CheckResult{Name: c.Name, Command: c.Run, Status: NotRun, Tree: tree, Output: "The setup failed on this tree:\n" + setup.Output}
	}
	return results
}

// NextTrial returns the next trial that the latest snapshot needs, if any.
func (j *Job) NextTrial() (Trial, bool) {
	for _, t := range j.trials() {
		if j.Results(t.Kind) == nil {
			return t, true
		}
	}
	return Trial{}, false
}

// trials lists the trials that are due, given the results so far.
func (j *Job) trials() []Trial {
	checks := j.Contract.Checks
	if len(checks) == 0 {
		return nil
	}
	trials := []Trial{{Kind: OnSnapshot, Checks: checks, Tree: j.Tree()}}
	var failing []contract.Check
	for i, result := range j.Checks() {
		if result.Status != Passed {
			failing = append(failing, checks[i])
		}
	}
	if len(failing) > 0 {
		return append(trials, Trial{Kind: OnBase, Checks: failing, Tree: j.Base.Tree})
	}
	if !j.Contract.Policy.Review.ProbeTests {
		return trials
	}
	if paths := j.AlteredTests(); len(paths) > 0 {
		if slices.ContainsFunc(paths, change.Path.IsTest) {
			paths = append(paths, j.addedTests()...) // They may need what the edited ones gained.
		}
		trials = append(trials, Trial{Kind: OldTests, Checks: checks, Tree: j.Tree(), Donor: j.Base.Tree, Paths: paths})
	}
	// A change of tests alone has no rest to run them without.
	changed := slices.DeleteFunc(change.Paths(j.Work.Changes), func(p change.Path) bool { return p.IsProse() && !p.IsTest() })
	harness := slices.DeleteFunc(slices.Clone(changed), func(p change.Path) bool { return !j.inHarness(p) })
	if len(j.Work.GrownTests) > 0 && len(harness) < len(changed) {
		trials = append(trials, Trial{Kind: NewTests, Checks: checks, Tree: j.Base.Tree, Donor: j.Tree(), Paths: harness})
	}
	return trials
}

// AlteredTests lists the tests of the base, and the files that its checks run
// through, that the change edits, moves or deletes. It includes added files
// that reconfigure a test runner, since they can switch the old tests off.
func (j *Job) AlteredTests() []change.Path {
	var paths []change.Path
	for _, f := range j.Work.Changes {
		switch f.Status {
		case change.Added:
			if f.Path.Named(overridingFiles) {
				paths = append(paths, f.Path)
			}
		case change.Renamed:
			if j.inHarness(f.From) {
				paths = append(paths, f.From, f.Path)
			}
		case change.Modified, change.Deleted:
			if j.inHarness(f.Path) {
				paths = append(paths, f.Path)
			}
		}
	}
	return paths
}

var (
	// overridingFiles change how tests run by merely existing.
	overridingFiles = []string{"GNUmakefile", "makefile", ".npmrc", "conftest.py", "pytest.ini", "jest.config.*", "vitest.config.*", ".mocharc*"}
	// runnerFiles match the names of files that tell a check what to run.
	runnerFiles = []string{
		"Makefile", "makefile", "GNUmakefile", "*.mk", "justfile", "Justfile", "Taskfile.y*ml", "Rakefile",
		".npmrc", "jest.config.*", "vitest.config.*", ".mocharc*", "eslint.config.*", ".eslintrc*",
		"pytest.ini", "tox.ini", "noxfile.py", "setup.cfg", "pyproject.toml", ".golangci.*",
		"*check*.sh", "*test*.sh", "*lint*.sh", "ci.sh",
	}
	runnerDirs   = []change.Path{"ci", ".ci"}
	interpreters = []string{"sh", "bash", "zsh", "dash", "python", "python3", "node", "ruby", "perl", "source", "."}
)

// addedTests lists the change's new tests, but for those that a check names.
func (j *Job) addedTests() (paths []change.Path) {
	for _, f := range j.Work.Changes {
		if f.Status == change.Added && f.Path.IsTest() && !j.checkRuns(f.Path) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// inHarness reports whether p is a test, or a file that a check runs through.
func (j *Job) inHarness(p change.Path) bool {
	return p.IsTest() || p.Named(runnerFiles) || slices.ContainsFunc(runnerDirs, p.Within) || slices.Contains(j.Work.Runners, p) || j.checkRuns(p)
}

// checkRuns reports whether the command of a check executes p.
func (j *Job) checkRuns(p change.Path) bool {
	for _, check := range j.Contract.Checks {
		for _, words := range check.Run.Calls() {
			if path.Clean(script(words)) == string(p) {
				return true
			}
		}
	}
	return false
}

// script returns the word of a command that names the file it executes.
func script(words []string) string {
	if slices.Contains(interpreters, path.Base(words[0])) {
		if i := slices.IndexFunc(words[1:], func(w string) bool { return !strings.HasPrefix(w, "-") }); i >= 0 {
			return words[1+i]
		}
	}
	return words[0]
}
