// Package tier sorts tests by what they cost. A plain go test runs the quick ones, .ci/run
// adds those that take seconds, and .ci/full runs all at their full counts.
package tier

import (
	"flag"
	"os"
	"testing"
)

// Full reports whether the tests run at their full counts, as under .ci/full.
func Full() bool { return os.Getenv("REMIT_TEST_FULL") != "" }

// Gate reports whether the tests run under .ci/run or .ci/full, or were picked by name.
func Gate() bool {
	return Full() || os.Getenv("CI") != "" || flag.Lookup("test.run").Value.String() != ""
}

// Sized returns what a test uses by default, or what it uses in a full run.
func Sized[T any](usual, inFull T) T {
	if Full() {
		return inFull
	}
	return usual
}

// OnlyInGate skips, in a plain run, a test that takes some seconds of CPU.
func OnlyInGate(t *testing.T) {
	t.Helper()
	if !Gate() {
		t.Skip("this runs with CI=true, or with -run")
	}
}

// OnlyInFull skips a test that .ci/run has no time for.
func OnlyInFull(t *testing.T) {
	t.Helper()
	if !Full() {
		t.Skip("this runs with REMIT_TEST_FULL=1")
	}
}
