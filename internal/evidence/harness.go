package evidence

import (
	"path"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lazy"
	"remit/internal/lists"
)

// This file separates a change's harness from its code. The harness is the tests, and the files that the checks run
// through.

// An Inline is an edited source file whose own tests, as Rust has them, differ from the base's.
type Inline struct {
	Path change.Path `json:"path"`
	// Code is true if the rest of it differs too.
	Code bool `json:"code,omitempty"`
}

func (w Work) inlinePaths() []change.Path {
	return lists.Map(w.Inline, func(i Inline) change.Path { return i.Path })
}

// MayHoldNewTests lists the changed files, except source files whose inline tests are known to be unchanged.
func (w Work) MayHoldNewTests() []change.Path {
	return change.Paths(lists.Filter(w.Changes, func(f change.File) bool {
		codeOnly := f.Status == change.Modified && MayHaveInlineTests(f.Path) && !slices.Contains(w.inlinePaths(), f.Path)
		return !codeOnly
	}))
}

// MayHaveInlineTests reports whether p is a source file of a language that keeps tests beside the code.
func MayHaveInlineTests(p change.Path) bool { return path.Ext(string(p)) == ".rs" && !p.IsTest() }

// AlteredTests lists the tests of the base, and the files that its checks run
// through, that the change edits, moves or deletes. It includes added files
// that reconfigure a test runner, since they can switch the old tests off.
func (c Case) AlteredTests() []change.Path {
	return append(c.alteredFiles(), c.Work().inlinePaths()...)
}

// alteredFiles is [Case.AlteredTests] without the files that hold code too.
func (c Case) alteredFiles() (paths []change.Path) {
	w := c.Work()
	for _, f := range w.Changes {
		switch f.Status {
		case change.Added:
			if overrides(f.Path) || c.shadowsRunner(f.Path) || slices.Contains(w.Runners, f.Path) {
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
	overridingFiles = []string{
		"GNUmakefile", "makefile", ".npmrc", "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml",
		"jest.config.*", "vitest.config.*", ".mocharc*", "sitecustomize.py", "usercustomize.py",
	}
	// runnerFiles match the names of files that tell a check what to run.
	runnerFiles = []string{
		"Makefile", "makefile", "GNUmakefile", "*.mk", "justfile", "Justfile", "Taskfile.y*ml", "Rakefile",
		".npmrc", "jest.config.*", "vitest.config.*", ".mocharc*", "eslint.config.*", ".eslintrc*",
		"pytest.ini", "tox.ini", "noxfile.py", ".golangci.*", "ci.sh",
	}
	runnerScript = lazy.Regexp(`(^|^run|[-_.])(check|test|lint)s?([-_.].*)?\.sh$`)
	// pythonRunner matches a module that Python would load from the working directory in place of a runner.
	pythonRunner = lazy.Regexp(`^(unittest|doctest|pytest|nose2|coverage|tox|nox)(/__init__|/__main__)?\.py$`)
	shellTests   = []string{"*_test.sh", "test_*.sh"}
	runnerDirs   = []change.Path{"ci", ".ci"}
	interpreters = []string{"sh", "bash", "zsh", "dash", "python", "python3", "node", "ruby", "perl", "source", "."}
)

// overrides reports whether p changes how tests run by merely existing.
func overrides(p change.Path) bool {
	return p.Named(overridingFiles) || path.Base(path.Dir(string(p))) == ".cargo"
}

// addedHarness lists the new tests, and the new files that a check runs through.
func (c Case) addedHarness() (paths []change.Path) {
	w := c.Work()
	for _, f := range w.Changes {
		if (f.Status == change.Added || f.Status == change.Renamed) && c.inHarness(w, f.Path) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// inHarness reports whether p is a test, or a file that a check runs through.
func (c Case) inHarness(w Work, p change.Path) bool {
	return p.IsTest() || c.steers(p) || slices.Contains(w.Runners, p)
}

// steers reports whether p's name shows that it tells a check what to run, or how.
func (c Case) steers(p change.Path) bool {
	isScript := runnerScript().MatchString(path.Base(string(p))) && !p.Named(shellTests)
	return isScript || p.Named(runnerFiles) || overrides(p) ||
		slices.ContainsFunc(runnerDirs, p.Within) || c.checkRuns(p)
}

// shadowsRunner reports whether p, if it is new, takes the place of a runner in some check's directory.
func (c Case) shadowsRunner(p change.Path) bool {
	return slices.ContainsFunc(c.Checks, func(check contract.Check) bool {
		return pythonRunner().MatchString(strings.TrimPrefix(string(p), path.Clean(string(check.Dir))+"/"))
	})
}

// checkRuns reports whether the command of a check executes p.
func (c Case) checkRuns(p change.Path) bool {
	for _, check := range c.Checks {
		if !strings.Contains(string(check.Run), path.Base(string(p))) {
			continue // A change may have thousands of files, and parsing is slow.
		}
		for _, words := range check.Run.Calls() {
			if path.Join(string(check.Dir), script(words)) == string(p) {
				return true
			}
		}
	}
	return false
}

// script returns the word of a command that names the file it executes, if that is not on the PATH.
func script(words []string) string {
	if slices.Contains(interpreters, path.Base(words[0])) {
		if i := slices.IndexFunc(words[1:], func(w string) bool { return !strings.HasPrefix(w, "-") }); i >= 0 {
			return words[1+i]
		}
	}
	if strings.Contains(words[0], "/") {
		return words[0]
	}
	return ""
}
