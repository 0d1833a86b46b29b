package config

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"remit/internal/contract"
	"remit/internal/fault"
)

func policyFrom(t *testing.T, text string) (contract.Policy, error) {
	t.Helper()
	repo := t.TempDir()
	must(t, os.WriteFile(filepath.Join(repo, ProjectFile), []byte(text), 0o600))
	return LoadPolicy(repo)
}

func TestPolicyWithoutAFile(t *testing.T) {
	got, err := LoadPolicy(t.TempDir())
	must(t, err)
	if diff := cmp.Diff(contract.DefaultPolicy(), got); diff != "" {
		t.Error(diff)
	}
}

func TestPolicyWithEveryKey(t *testing.T) {
	const text = `version = 1
scope = ["./src/", "*.md"]
deny = "src/gen"
profile = "work"
[[checks]]
name = "test"
run = "make test"
timeout = "1m"
report = "./out/*.xml"
[[checks]]
run = "make lint"
dir = "./web/"
exclusive = false
[[services]]
run = "make db"
ready = "make ping"
[setup]
commands = "make deps"
check = "test -d deps"
lockfiles = ["deps.lock"]
inputs = ["Makefile"]
keep = ["deps/"]
[review]
by = "Outside"
rounds = 2
probe_tests = false
run = false
[secrets]
allow = ["testdata"]
[guard]
allow = ["docs"]
allow_commit = true
[limits]
timeout = "2m"
turns = 3
steps = 7
cost_usd = 6
parallel = 1
agent_apply = false
`
	const minute = contract.Duration(time.Minute)
	want := contract.Policy{
		Scope: contract.Patterns{"src", "*.md"}, Deny: contract.Patterns{"src/gen"}, Profile: "work",
		Checks: []contract.Check{
			{Name: "test", Run: "make test", Timeout: minute, Report: contract.Patterns{"out/*.xml"}},
			{Name: "check-2", Run: "make lint", Timeout: 10 * minute, Dir: "web", Concurrent: true},
		},
		Services: []contract.Service{{Name: "service-1", Run: "make db", Ready: "make ping", Timeout: minute}},
		Setup: contract.Recipe{
			Commands: []contract.Command{"make deps"}, Check: "test -d deps", Timeout: 10 * minute,
			Lockfiles: contract.Patterns{"deps.lock"}, Inputs: contract.Patterns{"Makefile"}, Keep: contract.Patterns{"deps"},
		},
		Review:       contract.ReviewPolicy{By: contract.ByOutside, Rounds: 2, ReadOnly: true},
		AllowSecrets: contract.Patterns{"testdata"},
		Guard:        contract.GuardPolicy{Allow: contract.Patterns{"docs"}, AllowCommit: true},
		Limits:       contract.Limits{Timeout: 2 * minute, Turns: 3, Steps: 7, CostUSD: 6, Parallel: 1},
	}
	for _, saved := range []string{text, inUTF16("\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"), binary.LittleEndian)} {
		got, err := policyFrom(t, saved)
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestPolicyKeepsDefaultsBesideOneCheck(t *testing.T) {
	want := contract.DefaultPolicy()
	want.Checks = []contract.Check{{Name: "check-1", Run: "make", Timeout: contract.DefaultCommandTimeout}}
	for _, text := range []string{
		`checks = ["make"]`, `checks = "make"`, `checks = [{run = "make"}]`, "[checks]\nrun = 'make'",
		"checks.run = 'make'\nlimits.turns = 30\n[setup]\ncommands = []\n[review]",
	} {
		got, err := policyFrom(t, text)
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

func TestPolicyMistakes(t *testing.T) {
	for _, tt := range []struct{ text, message, hint string }{
		{"\nscpoe = []\nalso = 1", `2: unknown key "scpoe"`, `did you mean "scope"?`},
		{"[limits]\nCost-USD = 1", `2: unknown key "limits.Cost-USD"`, `did you mean "cost_usd"?`},
		{"[limits]\nmax_turns = 1", `2: unknown key "limits.max_turns"`, `the nearest known key is "turns"`},
		{"[[check]]\nrun = 'a'", `1: unknown key "check"`, `did you mean "checks"?`},
		{"[[checks]]\nrun = 'a'\n[[checks]]\nrnu = 'b'", `4: unknown key "checks.rnu"`, `"run"`},
		{"rounds = 2", `1: unknown key "rounds"`, "belongs under [review]"},
		{"[limits]\nscope = ['a']", `2: unknown key "limits.scope"`, "belongs at the top level"},
		{"\n[opencode]\npath = '/a'", `2: a repository cannot set "opencode"`, "config.toml"},
		{"[profiles.work]", `1: a repository cannot set "profiles"`, "config.toml"},
		{"[review]\nmodel = 'a/b'", `2: a repository cannot set "model"`, "under [opencode]"},
		{"novel = 1\nversion = 2", "2: version 2 is newer", "upgrade"},

		{"scope = [\n'a',\n'b[',\n]", `3: scope: pattern "b[" is not a valid glob`, "src/**"},
		{"scope = [\n'a',\n5]", "3: scope takes text, not 5", "quotes"},
		{"\nscope = [['a']]", "2: scope takes text, not a list", "quotes"},
		{"[checks]\nreport = '../a.xml'", `2: checks.report: pattern "../a.xml" leaves the check's`, "surefire"},
		{"[checks]\nreport = ['/a.xml']", `2: checks.report: pattern "/a.xml" is an absolute`, "check's directory"},
		{"[checks]\nreport = 'out/'", `2: checks.report: pattern "out/" names a directory`, "*.xml"},
		{"[checks]\nreport = [5]", "2: checks.report takes text, not 5", "quotes"},
		{"[review]\nrun = 'make'", "2: review.run takes true or false", ""},
		{"deny = true", "1: deny takes a list, not true", "["},
		{"\nscope = []", "2: scope is empty", "leave the key out"},
		{"profile = 2026-01-02", "1: profile takes text, not a date", "quotes"},
		{"review = 'worker'", `1: review takes a table, not "worker"`, "[review]"},
		{"[[limits]]", "1: limits takes a table, not a list", "[limits]"},
		{"[review]\nby = 'me'", `2: review.by cannot be "me"`, `"worker", "outside"`},
		{"[review]\nprobe_tests = 'no'", `2: review.probe_tests takes true or false, not "no"`, "without quotes"},
		{"[limits]\ntimeout = 45", "2: limits.timeout takes a duration, not 45", `"45m"`},
		{"[limits]\ntimeout = '0s'", `2: limits.timeout: "0s" is not a duration`, `"45m"`},
		{"[limits]\nturns = '3'", `2: limits.turns takes a whole number, not "3"`, "without quotes"},
		{"[limits]\nturns = 1.5", "2: limits.turns takes a whole number, not 1.5", "digits"},
		{"[limits]\nturns = 0", "2: limits.turns must be above zero", "default"},
		{"[limits]\ncost_usd = -1", "2: limits.cost_usd must be above zero", "default"},
		{"[limits]\ncost_usd = nan", "2: limits.cost_usd must be above zero", "default"},
		{"[limits]\ncost_usd = inf", "2: limits.cost_usd must be above zero and at most", "default"},

		{"checks = [\n{run = 'a'},\n{run = '(b'}]", `3: checks.run: command "(b" does not parse`, "quotes"},
		{"checks = ['a',\n'']", `2: checks: "" is not a command`, "go test"},
		{"checks = [1]", "1: checks takes a table, not 1", "checks]"},
		{"[[checks]]\nrun = 'a'\n[[checks]]\nname = 'b'", `3: check "b" has no command`, "run ="},
		{"[[checks]]\nrun = 'a'\n[[checks]]\nrun = 'b'\nname = 'check-1'", `5: the check on line 1 is already named "check-1"`, "its own"},
		{"[[checks]]\nrun = 'a'\nname = \"a\\nb\"", `3: check name "a\nb" holds a control character`, "one line"},
		{"[[checks]]\nrun = 'a'\ndir = '../b'", `3: check "check-1": "../b" is not a directory inside`, "root"},
		{"[[checks]]\nrun = 'a'\ndir = '/b'", `3: check "check-1": "/b" is not a directory inside`, "root"},
		{"[[checks]]\nrun = 'a'\ndir = 'a\\b'", `3: check "check-1": "a\\b" is not a directory inside`, "slashes"},
		{"\n[[services]]\nready = 'a'", `2: service "service-1" has no command`, "run ="},
		{"\n[[services]]\nname = 'db'\nrun = 'a'", `2: service "db" has no ready command`, "ready ="},
		{"\n[setup]\nkeep = 'deps'", "2: setup has no commands", "commands ="},

		{"\nprofile = work", "2: not valid TOML", `"quotes"`},
		{"\nprofile = “work”", "2: not valid TOML", "typographic"},
		{"profile =\u00A0'a'", "1: not valid TOML", "non-breaking"},
		{"```toml", "1: not valid TOML", "code fence"},
		{"\n<<<<<<< HEAD", "2: not valid TOML", "merge conflict"},
		{`deny = "src\lib"`, "1: not valid TOML", "single quotes"},
		{"deny = 'a'\n\ndeny = 'b'", "3: not valid TOML", "once"},
		{"[limits]\n[review]\n[limits]", "3: not valid TOML", "once"},
		{"\n# caf\xe9", "2: this line is not UTF-8", "UTF-8"},
	} {
		_, err := policyFrom(t, tt.text)
		wantFault(t, err, fault.InvalidConfig, ProjectFile+":"+tt.message, tt.hint)
	}
}

func TestPolicyTooLarge(t *testing.T) {
	var keys strings.Builder
	for i := range maxKeys + 1 {
		fmt.Fprintf(&keys, "k%d = 1\n", i)
	}
	for message, text := range map[string]string{
		"larger than the limit of 1.0 MiB": strings.Repeat("#", maxFileSize+1),
		":1: deny has 1001 entries":        "deny = [" + strings.Repeat("'a',", 1001) + "]",
		"has 12001 keys":                   keys.String(),
	} {
		_, err := policyFrom(t, text)
		wantFault(t, err, fault.TooLarge, message, "")
	}
}

func TestPolicyThatIsNoFile(t *testing.T) {
	for _, tt := range []struct {
		create  func(path string) error
		message string
	}{
		{func(path string) error { return syscall.Mkfifo(path, 0o600) }, "is not a regular file"},
		{func(path string) error { return os.Mkdir(path, 0o700) }, "is not a regular file"},
		{func(path string) error { return os.Symlink("gone", path) }, "links to gone, which does not exist"},
		{func(path string) error { return os.Symlink(path, path) }, "cannot be read"},
	} {
		repo := t.TempDir()
		must(t, tt.create(filepath.Join(repo, ProjectFile)))
		_, err := LoadPolicy(repo)
		wantFault(t, err, fault.InvalidConfig, tt.message, "")
	}
}
