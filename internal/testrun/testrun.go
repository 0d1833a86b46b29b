// Package testrun learns the result of each test that a command runs, with the
// command unchanged: it asks the runners for reports through the environment,
// and so reaches them through make, npm or a script. Each runner has one file.
package testrun

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/suite"
)

// A Request says how a command is about to run.
type Request struct {
	// Dir is an empty directory, which the command can write at the same path.
	Dir string
	// Workspace is the root of the tree, and Inside is where the command sees that.
	Workspace, Inside string
	// Check is the command, with its directory and the JUnit files that it writes.
	Check contract.Check
	// Focus, if set, lists the only test files whose tests need to run.
	// A runner that cannot be told so runs them all.
	Focus []change.Path
}

// A source collects the results of one family of test runners.
type source interface {
	// amend sets the variables that ask the runners for a report.
	amend(vars map[string]string)
	// readLine is given each line that the command prints, without its line ending and colours.
	readLine(line string)
	// report returns the results, once the command has ended.
	report() suite.Report
}

// openers has a function for each source, which writes the source's files into the request's Dir.
// JUnit comes last, since its results count only if no other source has any.
var openers = []func(Request) (source, error){openGo, openPytest, openCargo, openNode, openJUnit}

const (
	// maxLine bounds how much of one line the sources are given.
	maxLine = 64 << 10
	// maxKept bounds how many results a source keeps from a command's output.
	maxKept = 1 << 20
)

// addedVar lists the variables that were amended, and addedVar_NAME holds the text that was added to
// each. Remit's hook in a runner removes that text again, so that commands which the tests start are
// not recorded.
const addedVar = "REMIT_ADDED"

// A Recorder records the tests of one run of a command. It is for one goroutine at a time.
type Recorder struct {
	sources []source
	inside  string
	// line is the start of a line whose end has not been written yet.
	line []byte
}

// Open prepares a recorder. Call it before the command starts.
func Open(req Request) (*Recorder, error) {
	r := &Recorder{inside: req.Inside}
	for _, open := range openers {
		s, err := open(req)
		if err != nil {
			return nil, fmt.Errorf("ask for a report of the tests: %w", err)
		}
		r.sources = append(r.sources, s)
	}
	return r, nil
}

// Amend adds to the command's variables the settings that ask the runners for reports.
func (r *Recorder) Amend(vars map[string]string) {
	before := maps.Clone(vars)
	for _, s := range r.sources {
		s.amend(vars)
	}
	var amended []string
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		added, prepended := strings.CutSuffix(vars[name], before[name])
		if !prepended {
			added = strings.TrimPrefix(added, before[name])
		}
		if added != "" {
			amended = append(amended, name)
			vars[addedVar+"_"+name] = added
		}
	}
	vars[addedVar] = strings.Join(amended, " ")
}

// prepend puts value at the start of a variable that holds a list.
func prepend(vars map[string]string, name, value, separator string) {
	if vars[name] != "" {
		value += separator + vars[name]
	}
	vars[name] = value
}

// Write takes all that the command prints. It never fails.
func (r *Recorder) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		r.line = append(r.line, piece[:min(len(piece), maxLine-len(r.line))]...)
		if piece[len(piece)-1] == '\n' {
			r.endLine()
		}
	}
	return len(p), nil
}

func (r *Recorder) endLine() {
	line := strings.TrimRight(string(r.line), "\r\n")
	r.line = r.line[:0]
	if strings.ContainsRune(line, ansi.ESC) {
		// Some terminals end a colour with Shift In, and Rust's tests print what terminfo says.
		line = strings.ReplaceAll(ansi.Strip(line), "\x0f", "")
	}
	for _, s := range r.sources {
		s.readLine(line)
	}
}

// Report returns what the runners said, once the command has ended. The command may
// have written anything, anywhere: what is unreadable or too large is left out.
func (r *Recorder) Report() (report suite.Report) {
	if len(r.line) > 0 {
		r.endLine()
	}
	for _, s := range r.sources {
		// If another source has results, the JUnit files would hold the same tests again, under other names.
		if _, isJUnit := s.(junit); !isJUnit || len(report) == 0 {
			report = append(report, s.report()...)
		}
	}
	// A test may be named after a file that it reads, by a path that differs between workspaces.
	// Go puts underscores for the spaces in a name.
	relative := strings.NewReplacer(r.inside+"/", "", strings.ReplaceAll(r.inside, " ", "_")+"/", "").Replace
	for i := range report {
		t := &report[i].Test
		t.Suite, t.Name, t.Parent = relative(t.Suite), relative(t.Name), relative(t.Parent)
	}
	return report
}

// bySuite sorts a report that was read from files with random names.
func bySuite(report suite.Report) suite.Report {
	slices.SortStableFunc(report, func(a, b suite.Result) int { return strings.Compare(a.Suite, b.Suite) })
	return report
}
