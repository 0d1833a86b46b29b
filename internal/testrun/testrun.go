// Package testrun learns the result of each test that a command runs, with the
// command unchanged: it asks the runners for reports through the environment,
// and so reaches them through make, npm or a script. Each runner has one file.
package testrun

import (
	"fmt"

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

// A source learns the results of one family of runners.
type source interface {
	// amend adds to the command's variables what asks for a report.
	amend(vars map[string]string)
	// hear is given each line that the command prints, without its end and its colours.
	hear(line string)
	// report returns what it has learned, once the command has ended.
	report() suite.Report
}

// openers has a function for each source, which writes into the request's Dir what that needs.
var openers = []func(Request) (source, error){openNode}

// A Recorder records the tests of one run of a command.
type Recorder struct {
	sources []source
}

// Open readies a recorder, before its command starts.
func Open(req Request) (*Recorder, error) {
	r := new(Recorder)
	for _, open := range openers {
		s, err := open(req)
		if err != nil {
			return nil, fmt.Errorf("ask for a report of the tests: %w", err)
		}
		r.sources = append(r.sources, s)
	}
	return r, nil
}

// Amend adds to the command's variables what asks for the reports.
func (r *Recorder) Amend(vars map[string]string) {
	for _, s := range r.sources {
		s.amend(vars)
	}
}

// Write takes all that the command prints. It never fails.
func (r *Recorder) Write(p []byte) (int, error) { return len(p), nil }

// Report returns what the runners said, once the command has ended. The command may
// have written anything, anywhere: what is unreadable or too large is left out.
func (r *Recorder) Report() (report suite.Report) {
	for _, s := range r.sources {
		report = append(report, s.report()...)
	}
	return report
}
