// Package lint knows linters: which checks are nothing else, and what switches
// one off for a whole file. It does no I/O.
package lint

import (
	"remit/internal/change"
	"remit/internal/contract"
)

// Only reports whether c surely runs no test and builds nothing that a later check
// may need: it lints, checks types or checks formatting.
func Only(c contract.Check) bool { return false }

// Configures reports whether p's name marks it as a linter's settings or its ignore file.
func Configures(p change.Path) bool { return false }

// A Suppression switches a linter, or one of its rules, off for at least a whole file.
type Suppression struct {
	Path change.Path `json:"path"`
	Line int         `json:"line"`
	// Text is the start of that line.
	Text string `json:"text"`
}

// Added returns the suppressions that a file has after an edit, and did not have before.
// before is nil for a new file.
func Added(p change.Path, before, after []byte) []Suppression { return nil }
