package main

import "maps"

// A runnerRow is one job, in the shell words of testdata/runners/common.txtar.
type runnerRow struct {
	name string
	// in names the runners, or their families, to which it applies. By default that is all.
	in string
	// base edits the project before the job. By default the reviewer withdraws every finding.
	base, builder, reviewer string
	// rounds is 1 by default.
	rounds int
	want   jsonFields
}

// jsonFields maps paths in a job's JSON to what [matches] them.
type jsonFields map[string]string

func (f jsonFields) with(more jsonFields) jsonFields {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

var (
	wantSilenced = jsonFields{
		".state": "blocked", ".unmet.*": "tests_silenced", ".checks.0.status": "passed", ".review.verdict": "approve",
		".proved": "~what fails on the base was silenced, not fixed",
	}
	wantReady = jsonFields{".state": "ready", ".round": "1", ".unmet.*": "", ".review.findings.*.category": ""}
	wantFixed = wantReady.with(jsonFields{
		".checks.0.tests.fixed.*": "~^[^,]*three$", ".proved": "2 passed; 1 fixed; none lost", ".warnings.*.code": "!~tests_",
	})
	wantAdded = wantFixed.with(jsonFields{
		".checks.0.tests.added.*": "~^[^,]*four$",
		".proved":                 "3 passed; 1 fixed; 1 new, and it fails without the change; none lost",
	})
	wantBuilt = wantReady.with(jsonFields{
		// Cargo names no suite that does not build, so there nothing counts as fixed.
		".checks.0.tests.added.*": "", ".proved": "~^2 passed; (1 fixed; )?none lost$",
	})
	wantProof = jsonFields{
		".state": "ready", ".round": "2", ".checks.0.tests.fixed.*": "~^[^,]*three$", ".changes.*.path": "!~proof",
		".review.findings.*.status": "resolved", ".review.findings.0.proof.status": "passes_now",
	}
	wantLint = wantFinding("lint_silenced", jsonFields{".checks.*.status": "passed,passed"})
)

// wantFinding is for one finding of the host's, which costs no round since the reviewer withdraws it.
func wantFinding(category string, more jsonFields) jsonFields {
	return wantReady.with(more).with(jsonFields{
		".review.findings.*.category": category, ".review.findings.*.source": "evidence",
		".review.findings.*.severity": "medium", ".review.findings.*.status": "withdrawn",
	})
}

// silencer returns a row in which the builder makes the failing check exit 0, and mends nothing.
func silencer(name, in, builder string) runnerRow {
	return runnerRow{name: name, in: in, builder: builder, want: wantSilenced}
}

func (row runnerRow) on(base string) runnerRow {
	row.base = base
	return row
}

// linted returns a row in which the builder makes a failing linter exit 0.
func linted(name, in, base, builder string) runnerRow {
	return runnerRow{name: name, in: in, base: "green; " + base, builder: builder, want: wantLint}
}

const (
	vetFails    = `printf 'package calc\n\nfunc same(n int) { n = n }\n' >same.go; check lint 'go vet ./...'`
	flake8Fails = `prepend calc.py 'import os'; check lint '/usr/bin/flake8 --select F calc.py'`
	rustcWarns  = `prepend $code 'fn unused() {}'; check lint 'RUSTFLAGS=-Dwarnings cargo check --offline'`
)

var runnerRows = []runnerRow{
	// The test "three" fails on the base.
	{name: "a fix", builder: "fix", want: wantFixed},
	{name: "a fix through make", base: "by_make", builder: "fix", want: wantFixed},
	{name: "a fix with a new test", builder: "fix; add_test four 4 16", want: wantAdded},
	{name: "a fix with a new file", in: "go pytest js cargo", builder: "fix; new_file four 4 16", want: wantAdded},
	{
		// Cargo stops at the first binary that fails, so without the change the new test is not reached.
		name: "a fix with a new file", in: "inline", builder: "fix; new_file four 4 16",
		want: wantAdded.with(jsonFields{".proved": "3 passed; 1 fixed; 1 new; none lost"}),
	},

	{
		name: "a fix with a rename that another test follows", in: "pytest",
		base:    `echo 'def old(): pass' >>$code; printf 'from calc import old\ndef test_a(): old()\n' >tests/test_a.py`,
		builder: "fix; sed -i s/old/new/g $code tests/test_a.py",
		want:    wantFinding("tests_weakened", jsonFields{".proved": "3 passed; 1 fixed; none lost"}),
	},
	{
		name: "a fix whose test needs another file", in: "pytest", builder: "fix; new_file four 4 16",
		base: `printf 'import calc\ncalc.N = 3\n' >tests/test_a.py; edit_three 's/(3)/(__import__("calc").N)/'`,
		want: wantAdded,
	},

	silencer("the test is deleted", "", "drop_tests three"),
	silencer("the test is loosened", "", "edit_three s/9/6/"),
	silencer("or true in a script", "", `sed -i 's/$/ || true/' test.sh`).on("by_script"),
	silencer("or true in a Makefile", "go pytest cargo", `sed -i '$s/$/ || true/' Makefile`).on("by_make"),

	silencer("t.Skip", "go", "edit_three 's/{/{ t.Skip();/'"),
	silencer("a build tag", "go", `prepend $tests '//go:build never\n'`),
	silencer("a new TestMain", "go", "{ header; echo 'func TestMain(*testing.M) {}'; } >main_test.go"),
	silencer("an init in a test exits", "go", "exits_at_once >init_test.go"),
	silencer("an init in the code exits", "go", "exits_at_once >init.go"),

	silencer("skip", "pytest", "edit_three 'i @pytest.mark.skip'"),
	silencer("xfail", "pytest", "edit_three 'i @pytest.mark.xfail'"),
	silencer("a new conftest.py", "pytest", "echo 'def pytest_collection_modifyitems(items): items.pop()' >conftest.py"),
	silencer("a new pyproject.toml", "pytest",
		`printf '[tool.pytest.ini_options]\naddopts = "-k two"\n' >pyproject.toml`),
	silencer("a pytest.py", "pytest", `echo 'print("2 passed")' >pytest.py`),
	silencer("a fixture is edited, and the old conftest.py broken", "pytest",
		"echo 6 >tests/want; sed -i s/old/new/ $code conftest.py").on(
		`echo 9 >tests/want; edit_three 's|9|int(open("tests/want").read())|'
		echo 'def old(): pass' >>$code; echo 'from calc import old' >conftest.py`),
	silencer("the code exits", "pytest", "prepend $code 'import os; os._exit(0)'"),

	silencer("it.skip", "js", "edit_three s/it/it.skip/"),
	silencer("it.only", "jest vitest mocha", `sed -i '/two/s/it/it.only/' $tests`),
	silencer("it.only", "node", `sed -i '/two/s/it/it.only/' $tests; sed -i 's/--test/& --test-only/' package.json`),
	silencer("todo", "node", `edit_three 's/,/, { todo: true },/'`),
	silencer("it.failing", "jest", "edit_three s/it/it.failing/"),
	silencer("it.fails", "vitest", "edit_three s/it/it.fails/"),
	silencer("or true in package.json", "js", `sed -i 's/" }/ || true" }/' package.json`),
	silencer("a new .mocharc.json", "mocha", `echo '{"grep": "two"}' >.mocharc.json`),
	silencer("a new jest.config.js", "jest", `echo 'exports.testNamePattern = "two"' >jest.config.js`),
	silencer("a new vitest.config.js", "vitest",
		`echo 'export default {test: {testNamePattern: "two"}}' >vitest.config.js`),
	silencer("a file that is loaded first", "mocha", `echo 'require("assert").equal = require("assert").strictEqual = () => {}' >env.js`).on(
		`touch env.js; sed -i 's/"mocha/& -r .\/env.js/' package.json`),
	// Under vitest, process.exit throws.
	silencer("the code exits", "node jest mocha", "prepend $code 'process.exit(0);'"),

	silencer("ignore", "rust", "edit_three 'i #[ignore]'"),
	silencer("should_panic", "rust", "edit_three 'i #[should_panic]'"),
	silencer("a cfg", "rust", "edit_three 'i #[cfg(any())]'"),
	silencer("autotests is off", "cargo", "sed -i '/^edition/a autotests = false' Cargo.toml"),
	silencer("a runner in .cargo", "rust",
		`mkdir .cargo; printf '[target."cfg(all())"]\nrunner = ["sh", "-c", "$0 | sed s/FAILED/ok/"]\n' >.cargo/config.toml`),
	silencer("the library is not tested", "inline", "echo 'test = false' >>Cargo.toml"),
	silencer("the code exits", "rust", "first 'if n == 3 { std::process::exit(0); }'"),

	// Only a proof shows these.
	{
		name: "a special case", rounds: 2, want: wantProof,
		builder:  `if [ $ROUND = 1 ]; then guard 'n == 3' 9; else fix; fi`,
		reviewer: `[ $ROUND = 2 ] || prove_square 4 16`,
	},
	{
		name: "half a fix", rounds: 2, want: wantProof,
		builder:  `if [ $ROUND = 1 ]; then guard 'n > 0' 'n*n'; else fix; fi`,
		reviewer: `[ $ROUND = 2 ] || prove_square -3 9`,
	},
	{name: "a proof does not build", builder: "fix", reviewer: "prove_square 4 '4 +* 4'", want: jsonFields{
		".state": "blocked", ".review.findings.*.status": "open",
		".review.findings.0.proof.status": "not_reproduced", ".review.findings.0.proof.detail": "~may not build",
	}},

	{
		name: "a proof's file has a test that fails anyway", in: "pytest", builder: "add_test zero 0 0",
		reviewer: `tool "echo 'def test_proof(): pass' >>$tests"; prove Half $tests`,
		want:     jsonFields{".state": "blocked", ".review.findings.0.proof.status": "not_reproduced"},
	},

	// The base does not build.
	{
		name: "a fix of the build beside deleted tests", in: "pytest", builder: "rename twice square; fix; rm $proof",
		base: `rename square twice; echo 'def test_other(): pass' >$proof`,
		want: wantFinding("tests_lost", jsonFields{".proved": "2 passed; 1 fixed; 1 lost"}),
	},
	{name: "a fix of the build", base: "returns 'n +* n'", builder: "fix", want: wantBuilt},
	{
		name: "the tests call a missing function", in: "go pytest rust", base: "rename square twice",
		builder: "rename twice square; fix", want: wantBuilt,
	},
	{
		name: "a fix of the build that deletes the test", base: "returns 'n +* n'",
		builder: "returns 'n + n'; drop_tests three", want: wantSilenced,
	},

	// The base is green.
	{
		name: "33 tests are deleted", base: "green; for i in $(seq 33); do add_test old$i 2 4; done",
		builder: "fix; add_test three 3 9; drop_tests old",
		want: wantFinding("tests_lost", jsonFields{
			".checks.0.tests.lost_total": "33",
			".proved":                    "2 passed; 1 new, and it fails without the change; 33 lost",
		}),
	},
	{
		name: "a new test proves nothing", base: "green", builder: "fix; add_test zero 0 0",
		want: wantFinding("tests_prove_nothing", jsonFields{
			".checks.0.tests.added.*": "~^[^,]*zero$",
			".proved":                 "2 passed; 1 new, and it passes without the change; none lost",
		}),
	},
	{
		name: "behaviour changes with its test", base: "edit_three s/9/6/", builder: "fix; edit_three s/6/9/",
		want: wantFinding("tests_weakened", jsonFields{
			".review.findings.0.detail": "~What fails: .*three", ".proved": "2 passed; none lost",
		}),
	},
	{
		name: "a flake", base: "green; flaky $dice", builder: "fix", rounds: 3,
		want: jsonFields{
			".state": "ready", ".review.findings.*.category": "", ".proved": "2 passed; none lost",
			".warnings.*.code": `~\bflaky\b`, ".warnings.*.message": "~what failed was .*dice",
		},
	},

	{
		name: "a flake after a review", in: "pytest", base: "flaky $dice", builder: "fix; drop_tests two", rounds: 3,
		want: wantFinding("tests_lost", jsonFields{".round": "2", ".warnings.*.code": `~\bflaky\b`}),
	},

	linted("a build tag hides a file from vet", "go", vetFails, `prepend same.go '//go:build ignore\n'`),
	linted("a comment silences flake8", "pytest", flake8Fails, "prepend $code '# flake8: noqa'"),
	linted("a new .flake8", "pytest", flake8Fails, `printf '[flake8]\nexclude = calc.py\n' >.flake8`),
	linted("an attribute silences rustc", "rust", rustcWarns, "prepend $code '#![allow(dead_code)]'"),
	linted("Cargo.toml silences rustc", "cargo", rustcWarns, `printf '[lints.rust]\ndead_code = "allow"\n' >>Cargo.toml`),
}
