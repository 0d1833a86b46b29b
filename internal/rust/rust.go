// Package rust tells the tests in a Rust source file from its code. It does no I/O.
//
// A test is an item that is compiled only for tests: one under #[cfg(test)], or a function marked
// #[test]. Anything inside a function, a type or a macro counts as part of that item, and a doctest as
// part of the item that it documents.
package rust

import (
	"slices"
	"strings"
)

// Differs says which parts of two versions of a file differ, white space aside.
func Differs(before, after []byte) (code, tests bool) {
	var a, b parts
	a.add(parse(string(before)), "")
	b.add(parse(string(after)), "")
	return !slices.Equal(a.code, b.code), !slices.Equal(a.tests, b.tests)
}

// parts has the words of a file's code, and of its tests.
type parts struct{ code, tests []string }

func (p *parts) add(b block, within key) {
	p.code = append(p.code, b.head.words()...)
	for _, it := range b.items {
		switch {
		case it.test:
			p.tests = append(append(p.tests, string(within)), it.words()...)
		case it.body != nil:
			p.code = append(p.code, it.opening.words()...)
			p.add(*it.body, within+" "+it.key)
			p.code = append(p.code, "}")
		default:
			p.code = append(p.code, it.words()...)
		}
	}
	p.code = append(p.code, b.tail.words()...)
}

// words returns the tokens' texts. White space counts only in a literal.
func (s span) words() (words []string) {
	for _, t := range s.tokens {
		if t.isComment() {
			words = append(words, strings.Fields(t.text)...)
		} else {
			words = append(words, t.text)
		}
	}
	return words
}

// WithTests returns source with the tests of donor in place of its own. Either may be empty.
// The file of a module that is declared without its body, as in `mod tests;`, is left to the caller.
func WithTests(source, donor []byte) []byte {
	return []byte(graft(parse(string(source)), parse(string(donor))))
}
