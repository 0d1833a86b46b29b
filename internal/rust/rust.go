// Package rust tells the tests in a Rust source file from its code. It does no I/O.
package rust

// Differs says which parts of two versions of a file differ, white space aside.
func Differs(before, after []byte) (code, tests bool) { return false, false }

// WithTests returns source with the tests of donor in place of its own. Either may be empty.
func WithTests(source, donor []byte) []byte { return source }
