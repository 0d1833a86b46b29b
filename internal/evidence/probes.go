package evidence

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"remit/internal/change"
	"remit/internal/lists"
)

// The trials that expose weakened or empty tests. They run before the review,
// once the checks have passed. What they show is a warning, and no gate.
const (
	OldTests TrialKind = "old_tests" // does the change pass the tests as they were?
	NewTests TrialKind = "new_tests" // do the new tests pass without it?
)

// The warnings that they give.
const (
	WarnTestsWeakened     WarningCode = "tests_weakened"
	WarnTestsProveNothing WarningCode = "tests_prove_nothing"
)

var probesKind = kind{unmet: unmetProbes, warnings: warnOfProbes}

func unmetProbes(c Case) (unmet []Requirement) {
	if !c.Policy.ProbeTests || c.Verification() != Passed || c.Reviewed() {
		return nil
	}
	for _, trial := range c.probes() {
		if c.Results(trial.Kind) == nil {
			unmet = append(unmet, Requirement{Remedy: RunTrial, Trial: trial})
		}
	}
	return unmet
}

// probes lists the trials that the change gives cause for.
func (c Case) probes() (trials []Trial) {
	if paths := c.AlteredTests(); len(paths) > 0 {
		if slices.ContainsFunc(paths, change.Path.IsTest) {
			paths = append(paths, c.addedTests()...) // They may need what the edited ones gained.
		}
		trials = append(trials, Trial{
			Kind: OldTests, Title: "checking the change against the base's tests",
			Checks: c.Checks, Tree: c.Tree, Donor: c.Base, Paths: paths,
		})
	}
	w := c.Work()
	changed := lists.Filter(change.Paths(w.Changes), func(p change.Path) bool { return !p.IsProse() || p.IsTest() })
	harness := lists.Filter(changed, func(p change.Path) bool { return c.inHarness(w, p) })
	// This run is skipped if the change touches only tests.
	if len(w.GrownTests) > 0 && len(harness) < len(changed) {
		trials = append(trials, Trial{
			Kind: NewTests, Title: "running the new tests without the rest of the change, where they should fail",
			Checks: c.Checks, Tree: c.Base, Donor: c.Tree, Paths: harness,
		})
	}
	return trials
}

func warnOfProbes(c Case) (warnings []Warning) {
	reason := "none"
	if c.TestChangeReason != "" {
		reason = strconv.Quote(c.TestChangeReason)
	}
	for _, result := range c.Results(OldTests) {
		if result.Status != Passed && result.Status != NotRun {
			warnings = append(warnings, Warn(WarnTestsWeakened,
				"check %s does not pass with the base's version of %s; the builder's reason: %s",
				result.Name, change.Brief(c.AlteredTests()), reason))
		}
	}
	if results := c.Results(NewTests); len(results) > 0 && lists.All(results, passed) {
		warnings = append(warnings, Warn(WarnTestsProveNothing,
			"the checks pass with %s and without the rest of the change", change.Brief(c.Work().GrownTests)))
	}
	return warnings
}

// AlteredTests lists the tests of the base, and the files that its checks run
// through, that the change edits, moves or deletes. It includes added files
// that reconfigure a test runner, since they can switch the old tests off.
func (c Case) AlteredTests() []change.Path {
	var paths []change.Path
	w := c.Work()
	for _, f := range w.Changes {
		switch f.Status {
		case change.Added:
			if f.Path.Named(overridingFiles) {
				paths = append(paths, f.Path)
			}
		case change.Renamed:
			if c.inHarness(w, f.From) {
				paths = append(paths, f.From, f.Path)
			}
		case change.Modified, change.Deleted:
			if c.inHarness(w, f.Path) {
				paths = append(paths, f.Path)
			}
		}
	}
	return paths
}

var (
	// overridingFiles change how tests run by merely existing.
	overridingFiles = []string{
		"GNUmakefile", "makefile", ".npmrc", "conftest.py", "pytest.ini",
		"jest.config.*", "vitest.config.*", ".mocharc*",
	}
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
func (c Case) addedTests() (paths []change.Path) {
	for _, f := range c.Work().Changes {
		if f.Status == change.Added && f.Path.IsTest() && !c.checkRuns(f.Path) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// inHarness reports whether p is a test, or a file that a check runs through.
func (c Case) inHarness(w Work, p change.Path) bool {
	return p.IsTest() || p.Named(runnerFiles) || slices.ContainsFunc(runnerDirs, p.Within) ||
		slices.Contains(w.Runners, p) || c.checkRuns(p)
}

// checkRuns reports whether the command of a check executes p.
func (c Case) checkRuns(p change.Path) bool {
	for _, check := range c.Checks {
		for _, words := range check.Run.Calls() {
			if path.Join(string(check.Dir), script(words)) == string(p) {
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
