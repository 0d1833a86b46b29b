// Package suite holds the results of single tests, whichever runner gave them,
// and compares one run's with another's. It does no I/O.
package suite

import (
	"regexp"
	"strings"

	"remit/internal/change"
	"remit/internal/lazy"
)

// A Test identifies one test. Its Suite and Name are the same in every run and
// every workspace, and do not depend on where in its file it stands.
type Test struct {
	// Suite is what the runner builds or loads as one: a package, a file or a class.
	Suite string `json:"suite,omitempty"`
	// Name is empty for the suite as a whole. A whole suite is reported only if it has no tests, or if
	// it failed without a failing test, as when it does not build.
	Name string `json:"name,omitempty"`
	// Parent is the Name of the test that this one runs within, if any.
	Parent string `json:"parent,omitempty"`
	// File holds its source, if that is known.
	File change.Path `json:"file,omitempty"`
}

// String returns the name that people see.
func (t Test) String() string {
	if t.Suite == "" || t.Name == "" {
		return t.Suite + t.Name
	}
	return t.Suite + "::" + t.Name
}

// function matches a test's name that ends in that of a function, with or without arguments.
var function = lazy.Regexp(`^(?:\S*[.:#/])?(\w+)(?:[(\[].*)?$`)

// NamedIn reports whether source mentions t's name. It serves to find a test whose runner reports no file.
func (t Test) NamedIn(source string) bool {
	m := function().FindStringSubmatch(t.Name)
	if m == nil {
		return t.Name != "" && strings.Contains(source, t.Name)
	}
	return strings.Contains(source, m[1]) && regexp.MustCompile(`\b`+m[1]+`\b`).MatchString(source)
}

// An id is equal for two results of the same test.
type id struct{ suite, name string }

func (t Test) id() id { return id{t.Suite, t.Name} }

// Is reports whether t and other are the same test.
func (t Test) Is(other Test) bool { return t.id() == other.id() }

// An Outcome is how a test ended.
type Outcome string

// The outcomes. A test that began and did not end has failed, and one that is
// expected to fail is skipped, whichever way it ends.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// A Result is the outcome of a test.
type Result struct {
	Test
	Outcome Outcome `json:"outcome"`
}

// A Report is all that one command said about its tests. It is empty if no
// runner was recognised. A test may be in it more than once.
type Report []Result
