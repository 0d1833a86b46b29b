package rust

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"remit/internal/tier"
)

// In each of these, what differs between two versions stands at the @.
var places = []struct {
	source string
	isTest bool
}{
	{"#[cfg(test)] mod tests { fn @() {} }", true},
	{"#[cfg(all(unix, /* c */ any(test, all(test, x)),))] use a::{b, @};", true},
	{"#[cfg(test)] const A: B = B { c: 1 }.@();", true},
	{"#[cfg(test)] pub(crate) const unsafe fn f() -> A<{ 1 }> { @ }", true},
	{"/// @\n#[ignore] #[test] fn t() {}", true},
	{"#[test] #[should_panic(expected = \"]@\")] fn t() {}", true},
	{"pub mod a { mod b { #[tokio::test(flavor = \"x\")] async fn @() {} } }", true},
	{"impl<'a> A<'a> { #[cfg(test)] fn @() {} }", true},
	{"mod a { #![cfg(test)] fn @() {} }", true},
	{"//! Tests.\n#![cfg(test)]\nfn @() {}", true},
	{`#[test] fn t() { ("}\"}", r#""}"#, br"\", '}', b'}', '\'', '"', '\u{7d}', 'é'); @ }`, true},
	{"#[test] fn t() { /* /* */ } */ // }\n@ }", true},
	{"#[test] fn t<'a>(_: &'a u8) { 'b: loop { @ } }", true},

	{"#[cfg(not(test))] fn @() {}", false},
	{"#[cfg(any(test, unix))] fn @() {}", false},
	{"#[cfg(all(not(test), feature = \"test\"))] fn @() {}", false},
	{"#[cfg_attr(test, derive(Debug))] struct @;", false},
	{"fn f() { #[cfg(test)] return @; }", false},
	{"// #[test]\nfn @() {}", false},
	{"const A: &str = \"#[test] fn @() {}\";", false},
	{"//! @\n#[test] fn t() {}", false},
	{"#[cfg(test)] mod tests; fn @() {}", false},
	{"#[cfg(test)] const fn t() {} fn @() {}", false},
	{"#[cfg(test)] fn t<const N: u8>() -> impl A + use<N> {} fn @() {}", false},
	{"#[cfg(test)] macro_rules! m { () => {} } fn @() {}", false},
	{"#[test] fn t<'a>() { '{'; r#type; } fn @<'b>() {}", false},
}

func TestEachPlaceIsCodeOrTest(t *testing.T) {
	for _, p := range places {
		before, after := []byte(strings.ReplaceAll(p.source, "@", "x")), []byte(strings.ReplaceAll(p.source, "@", "y"))
		if code, tests := Differs(before, after); code == p.isTest || tests != p.isTest {
			t.Errorf("in %q, code differs: %t, tests differ: %t", p.source, code, tests)
		}
		want := before
		if p.isTest {
			want = after
		}
		if got := WithTests(before, after); !sameWords(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func sameWords(a, b []byte) bool {
	return slices.Equal(span{tokens: scan(string(a))}.words(), span{tokens: scan(string(b))}.words())
}

func TestDiffers(t *testing.T) {
	for _, c := range []struct {
		before, after string
		code, tests   bool
	}{
		{"fn f(){} // a b\n#[test]fn t(){}", "fn f() {\n}\r\n// a  b\r\n#[test]\nfn t() {}\n", false, false},
		{`const A: &str = "a b";`, `const A: &str = "a  b";`, true, false},
		{"fn f() {}", "fn f() {} #[test] fn t() {}", false, true},
		{"", "fn f() {} #[test] fn t() {}", true, true},
		{"mod a { #[test] fn t() {} } mod b {}", "mod a {} mod b { #[test] fn t() {} }", false, true},
	} {
		if code, tests := Differs([]byte(c.before), []byte(c.after)); code != c.code || tests != c.tests {
			t.Errorf("from %q to %q, code differs: %t, tests differ: %t", c.before, c.after, code, tests)
		}
	}
}

// Each result compiles.
var grafts = []struct{ name, source, donor, want string }{
	{"no donor", "fn f() {} #[test] fn t() {}", "", "fn f() {}"},
	{"no source", "", "fn f() {} #[test] fn t() {}", "#[test] fn t() {}"},
	{"after a last comment", "//! A crate.", "#[test] fn t() {}", "//! A crate.\n#[test] fn t() {}"},
	{
		"a macro stays above its use",
		"#![allow(unused)] fn new() {} mod a {}",
		"#[cfg(test)] macro_rules! m { () => {} } fn old() {} mod a { #[test] fn t() { m!(); } }",
		"#![allow(unused)] #[cfg(test)] macro_rules! m { () => {} } fn new() {} mod a { #[test] fn t() { m!(); } }",
	},
	{
		"a module that source lacks",
		"fn f() {}", "mod a { use super::f; fn code() {} #[test] fn t() { f() } } mod b { fn code() {} }",
		"fn f() {} mod a { use super::f; #[test] fn t() { f() } }",
	},
	{
		"an import that has become code",
		"use std::fmt; fn f() {}", "#[cfg(test)] use std::fmt; fn f() {}", "use std::fmt; fn f() {}",
	},
	{
		"an import that donor has twice",
		"use std::fmt::*;", "#[cfg(test)] use std::fmt::*; use std::fmt::*;", "#[cfg(test)] use std::fmt::*; use std::fmt::*;",
	},
	{
		"a function that only tests need now",
		"#[cfg(test)] fn f() {}", "fn f() {} #[test] fn t() { f() }", "fn f() {} #[test] fn t() { f() }",
	},
	{
		"a counterpart",
		"#[cfg(not(test))] fn f() {}", "#[cfg(test)] fn f() {}", "#[cfg(not(test))] fn f() {} #[cfg(test)] fn f() {}",
	},
	{
		"a module that gains its cfg",
		"mod tests { #[test] fn a() {} }", "#[cfg(test)] mod tests { #[test] fn b() {} }",
		"#[cfg(test)] mod tests { #[test] fn b() {} }",
	},
	{
		"an impl for tests",
		"struct A; impl A {}", "struct A; #[cfg(test)] impl A { fn f() {} }",
		"struct A; impl A {} #[cfg(test)] impl A { fn f() {} }",
	},
}

func TestWithTests(t *testing.T) {
	for _, c := range grafts {
		if got := WithTests([]byte(c.source), []byte(c.donor)); !sameWords(got, []byte(c.want)) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestGraftsCompile(t *testing.T) {
	tier.OnlyInGate(t)
	var crate strings.Builder
	for _, c := range grafts {
		grafted := WithTests([]byte(c.source), []byte(c.donor))
		crate.WriteString("mod " + strings.ReplaceAll(c.name, " ", "_") + " {\n" + string(grafted) + "\n}\n")
	}
	rustc := exec.CommandContext(t.Context(), "rustc", "--test", "--edition=2021", "--emit=metadata", "-")
	rustc.Args = append(rustc.Args, "-o", filepath.Join(t.TempDir(), "out"))
	rustc.Stdin = strings.NewReader(crate.String())
	if out, err := rustc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func FuzzWithTests(f *testing.F) {
	for _, p := range places {
		f.Add([]byte(p.source), []byte(places[0].source))
	}
	for _, c := range grafts {
		f.Add([]byte(c.source), []byte(c.donor))
	}
	f.Fuzz(func(t *testing.T, source, donor []byte) {
		code, tests := Differs(source, donor)
		if backCode, backTests := Differs(donor, source); code != backCode || tests != backTests {
			t.Error("the order of the versions matters")
		}
		if got := WithTests(source, source); !sameWords(got, source) {
			t.Errorf("with its own tests, it became %q", got)
		}
		WithTests(source, donor)
	})
}
