// Package lazy puts off work that most processes never need. Remit starts itself for
// each command in a sandbox and for each hook, so what it does at start-up is paid often.
package lazy

import (
	"regexp"
	"sync"
	"testing"
)

// A Pattern returns a regular expression, which it compiles at the first call.
type Pattern func() *regexp.Regexp

// Regexp is [regexp.MustCompile] for a package's variables. In a test it compiles
// expr at once, so that a mistake in one that is seldom used cannot hide.
func Regexp(expr string) Pattern {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
	if testing.Testing() {
		compiled()
	}
	return compiled
}
