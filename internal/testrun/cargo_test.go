package testrun

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"remit/internal/suite"
	"remit/internal/tier"
)

func TestCargo(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	s := sampleFrom(t, "cargo")
	// Where rustup provides cargo, it keeps the compilers in the real home.
	s.vars["RUSTUP_HOME"] = cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup"))
	s.vars["CARGO_NET_OFFLINE"] = "true"
	whole := func(exits string) []string {
		return []string{
			"passed whole (tests/whole.rs)::a_passes @calc/tests/whole.rs",
			exits + " whole (tests/whole.rs)::b_exits @calc/tests/whole.rs",
		}
	}
	all := slices.Concat(whole("passed"), []string{
		"passed my_calc (src/lib.rs)::deep::panics @calc/src/deep/mod.rs",
		"failed my_calc (src/lib.rs)::tests::fails @calc/src/lib.rs",
		"skipped my_calc (src/lib.rs)::tests::ignored @calc/src/lib.rs",
		"passed my_calc (doc)::calc/src/lib.rs - one @calc/src/lib.rs",
		"passed other (src/lib.rs)::passes @other/src/lib.rs",
	})
	s.check(t, nil, []runCase{
		{name: "workspace", run: "cargo test --no-fail-fast --color always -- --color always", status: 101, want: all},
		{
			name: "uncaptured", run: "cargo test --test whole -- --nocapture --test-threads 1", dir: "calc",
			want: whole("passed"),
		},
		{name: "exit", run: "EXIT=1 cargo test --test whole -- --test-threads 1", want: whole("failed")},
		{name: "no test", run: "cargo test --no-run"},
	})
}

func cargoResults(output string) suite.Report {
	c := new(cargo)
	for line := range strings.SplitSeq(output, "\n") {
		c.readLine(line)
	}
	return c.results(fstest.MapFS{
		"Cargo.toml":   {},
		"src/lib.rs":   {Data: []byte("mod a;\n#[path = \"x.rs\"] mod moved;")},
		"src/a.rs":     {Data: []byte("mod inline { mod b; }")},
		"src/tests.rs": {}, "src/a/inline/b.rs": {}, "tests/it.rs": {},
	})
}

const (
	cargoLib = "     Running unittests src/lib.rs (target/debug/deps/calc-0123456789abcdef)\n\nrunning 2 tests\n"
	cargoIt  = "     Running tests/it.rs (target/debug/deps/it-0123456789abcdef)\n\nrunning 1 test\n"
	cargoEnd = "\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n"
)

var cargoForms = []struct {
	name, output string
	want         []string
}{
	{
		"modules",
		cargoLib + "test a::inline::b::t ... ok\ntest tests::t ... ignored\ntest moved::t ... ok" + cargoEnd,
		[]string{
			"passed calc (src/lib.rs)::a::inline::b::t @src/a/inline/b.rs",
			"skipped calc (src/lib.rs)::tests::t @src/lib.rs",
			"passed calc (src/lib.rs)::moved::t",
		},
	},
	{
		"doctests in two runs",
		"   Doc-tests calc\n\nrunning 1 test\ntest src/a.rs - a::f (line 3) ... ok" + cargoEnd +
			"running 1 test\ntest src/a.rs - a::g (line 9) - compile fail ... ok" + cargoEnd,
		[]string{"passed calc (doc)::src/a.rs - a::f @src/a.rs", "passed calc (doc)::src/a.rs - a::g @src/a.rs"},
	},
	{
		"verbose",
		"     Running `/w/target/debug/deps/calc-0123456789abcdef`\nrunning 1 test\ntest t ... ok" + cargoEnd,
		[]string{"passed calc::t"},
	},
	{
		"an abort among threads", cargoLib + cargoIt + "test t ... ok" + cargoEnd,
		[]string{"failed calc (src/lib.rs)", "passed it (tests/it.rs)::t @tests/it.rs"},
	},
	{
		"an exit in the only thread", cargoLib + "test exits ... " + cargoIt + "test t ... ok" + cargoEnd,
		[]string{"failed calc (src/lib.rs)::exits @src/lib.rs", "passed it (tests/it.rs)::t @tests/it.rs"},
	},
	{
		"killed", cargoIt + "test slow has been running for over 60 seconds\n",
		[]string{"failed it (tests/it.rs)::slow @tests/it.rs"},
	},
	{
		"within a test", cargoIt + "test outer ... " + cargoLib + "test inner ... ok" + cargoEnd + "ok" + cargoEnd,
		[]string{"passed it (tests/it.rs)::outer @tests/it.rs"},
	},
	{"another project's", strings.Replace(cargoIt, "it.rs", "else.rs", 1) + "test t ... ok" + cargoEnd, nil},
	{"not cargo", "running 1 test\ntest t ... ok" + cargoEnd, nil},
	{"not compiled", "error: could not compile `calc` (lib test) due to 1 previous error\n", nil},
}

func TestCargoOutput(t *testing.T) {
	for _, form := range cargoForms {
		t.Run(form.name, func(t *testing.T) { wantResults(t, cargoResults(form.output), form.want) })
	}
}

func FuzzCargoOutput(f *testing.F) {
	for _, form := range cargoForms {
		f.Add(form.output)
	}
	f.Fuzz(func(t *testing.T, output string) { wellFormed(t, cargoResults(output)) })
}
