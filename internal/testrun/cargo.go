package testrun

import (
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"remit/internal/lazy"
	"remit/internal/suite"
)

// cargo collects the results of cargo test from its output. Only nightly Rust has a machine-readable
// format: https://github.com/rust-lang/rust/issues/49359
type cargo struct {
	Request
	// target is the one that cargo has named last.
	target cargoTarget
	runs   []*cargoRun
	// open has the indexes of the runs that have not ended.
	open []int
	// kept counts the runs and the tests, up to [maxKept].
	kept int
}

// A cargoTarget is what is built into one test binary.
type cargoTarget struct {
	name string
	// root is its first source file, from its package's directory. Cargo leaves it out under -v.
	root string
	docs bool
}

func (t cargoTarget) suite() string {
	switch {
	case t.docs:
		return t.name + " (doc)"
	case t.root != "":
		return t.name + " (" + t.root + ")"
	}
	return t.name
}

// A cargoRun is one run of a test binary.
type cargoRun struct {
	target cargoTarget
	// outcomes has each test by the name that is printed.
	outcomes map[string]suite.Outcome
	// pending is the test whose outcome is yet to be printed, if any.
	pending string
	// quoting is set once the binary has begun to repeat its tests' output, which may look like results.
	quoting, ended bool
}

func openCargo(req Request) (source, error) { return &cargo{Request: req}, nil }

func (c *cargo) amend(map[string]string) {}

var (
	// cargoBinary and cargoDocs may match in the middle of a line: after the name of a test that ended
	// the process, or that started cargo itself.
	cargoBinary = lazy.Regexp("     Running (?:(?:unittests )?(.+\\.rs) \\(|`).*/([^/ ]+)-[0-9a-f]{16}[)` ]")
	cargoDocs   = lazy.Regexp(`   Doc-tests (\S+)$`)
	cargoBegan  = lazy.Regexp(`^running \d+ tests?$`)

	cargoTest = lazy.Regexp(`^test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. ?(.*)`)
	cargoSlow = lazy.Regexp(`^test (.+) has been running for over \d+ seconds$`)
	cargoLine = lazy.Regexp(` ?\(line \d+\)`)

	cargoOutcomes = map[string]suite.Outcome{"ok": suite.Passed, "FAILED": suite.Failed, "ignored": suite.Skipped}
)

func (c *cargo) readLine(line string) {
	if c.kept >= maxKept {
		return
	}
	var run *cargoRun
	if len(c.open) > 0 {
		run = c.runs[c.open[len(c.open)-1]]
		c.kept += run.readLine(line)
	}
	switch {
	case strings.Contains(line, "     Running "):
		if m := cargoBinary().FindStringSubmatch(line); m != nil {
			c.target = cargoTarget{name: m[2], root: m[1]}
		}
	case cargoDocs().MatchString(line):
		c.target = cargoTarget{name: cargoDocs().FindStringSubmatch(line)[1], docs: true}
	case cargoBegan().MatchString(line):
		c.open = append(c.open, len(c.runs))
		c.runs = append(c.runs, &cargoRun{target: c.target, outcomes: map[string]suite.Outcome{}})
		c.kept++
	case run != nil && strings.HasPrefix(line, "test result: "):
		// The runs that began within this one were started by its tests.
		last := len(c.open) - 1
		c.runs, c.open = c.runs[:c.open[last]+1], c.open[:last]
		run.ended = true
		c.target = run.target
		if strings.HasPrefix(line, "test result: ok.") {
			run.passAll()
		}
	}
}

// readLine reads one line of the run's output, and returns how many new tests it names.
func (r *cargoRun) readLine(line string) int {
	r.quoting = r.quoting || line == "failures:" || line == "successes:"
	if r.quoting {
		return 0
	}
	known := len(r.outcomes)
	// With one thread, the name is printed before the test runs, so the test's output comes between
	// name and outcome.
	if m := cargoTest().FindStringSubmatch(line); m != nil {
		r.pending, line = m[1], m[2]
		r.outcomes[r.pending] = suite.Failed
	} else if m := cargoSlow().FindStringSubmatch(line); m != nil {
		r.outcomes[m[1]] = suite.Failed
	}
	word, _, _ := strings.Cut(line, ", ")
	if outcome, ok := cargoOutcomes[word]; ok && r.pending != "" {
		r.outcomes[r.pending] = outcome
		r.pending = ""
	}
	return len(r.outcomes) - known
}

// passAll corrects a run that has succeeded. A test that still counts as failed had its outcome
// garbled by other output.
func (r *cargoRun) passAll() {
	for name, outcome := range r.outcomes {
		if outcome == suite.Failed {
			r.outcomes[name] = suite.Passed
		}
	}
}

func (c *cargo) report() suite.Report {
	if len(c.runs) == 0 {
		return nil
	}
	root, err := os.OpenRoot(c.Workspace)
	if err != nil {
		return nil
	}
	defer root.Close()
	return c.results(tree{root})
}

func (c *cargo) results(files fs.FS) (report suite.Report) {
	crates := cratesOf(files)
	for _, run := range c.runs {
		rootFile, ours := crates.find(run.target)
		if !ours {
			continue
		}
		var results suite.Report
		for _, name := range slices.Sorted(maps.Keys(run.outcomes)) {
			test := suite.Test{Suite: run.target.suite(), Name: name}
			if run.target.docs {
				file, _, _ := strings.Cut(name, " - ")
				test.Name = cargoLine().ReplaceAllString(name, "")
				test.File = c.locate(files, file)
			} else {
				test.File = crates.moduleFile(rootFile, name)
			}
			results = append(results, suite.Result{Test: test, Outcome: run.outcomes[name]})
		}
		// With several threads, nothing says which test has ended the process.
		if !run.ended && !results.Fails() {
			results = append(results, suite.Result{Test: suite.Test{Suite: run.target.suite()}, Outcome: suite.Failed})
		}
		report = append(report, results...)
	}
	return report
}
