package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"remit/internal/contract"
	"remit/internal/tier"
)

// TestScript runs the scripts in testdata/script, each named for its claim.
//
// A script starts in $WORK/repo: a repository with one commit, which holds
// a.txt and the script's files under repo/. Besides testscript's own commands
// and the conditions [bubblewrap], [landlock], [root], [fleet] and [gate] it has:
//
//	remit ARG...           run remit, which must exit with 0
//	exits N ARG...         run remit, which must exit with N
//	json PATH VALUE...     compare values in the last stdout; ~REGEXP matches, !~REGEXP must not
//	take VAR PATH...       set variables to values in the last stdout
//	workspace VAR JOB      set a variable to the builder's workspace, on whichever machine
//	until JOB PATH VALUE   wait until remit show --json has that value
//	logged JOB REGEXP      wait until the job's log matches
//	configure LINE...      begin the user config with these lines
//	fingerprint VAR DIR    set a variable to a hash of all names, modes and bytes under DIR
//	same A B               compare two words
//	absent TEXT DIR        check that no file under DIR holds TEXT
//	noprocess 'sleep N'    check that this began in the script since the last noprocess, and is gone
//
// A script that takes more than two seconds of CPU begins with "[!gate] skip": see [tier.Gate].
//
// The N of noprocess is at least 1000. Where Remit may end a worker before its sleep has begun,
// the worker can run "linger N", which leaves the sleep behind once it has: see testdata/shims.
//
// A PATH is like .checks.0.status. A "*" maps over a list, and "len" counts one.
func TestScript(t *testing.T) { testscript.Run(t, scriptParams(t)) }

// TestScriptAtEachLevel runs the scripts in testdata/levels, in each of which
// $SANDBOX is the line of the user config that selects the level.
func TestScriptAtEachLevel(t *testing.T) {
	tier.OnlyInGate(t)
	atLevels(t, tier.Sized(levels()[:1], levels()), func(t *testing.T, level contract.Confinement) {
		t.Helper()
		params := scriptParams(t)
		setUp := params.Setup
		params.Dir, params.Setup = "testdata/levels", func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "LEVEL="+string(level), "SANDBOX="+sandboxSetting(level))
			config := userConfig(sandboxSetting(level), fakePath(), realTools(t))
			return errors.Join(setUp(env), writeFiles(env.WorkDir, map[string]string{"remit/config.toml": config}))
		}
		testscript.Run(t, params)
	})
}

func scriptParams(t *testing.T) testscript.Params {
	t.Helper()
	tools := realTools(t)
	return testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(env *testscript.Env) error {
			vars, err := furnish(env.WorkDir, tools)
			env.Vars = append(env.Vars, append(vars, "FAKE="+fakePath(), "PONYTAIL="+tools.PonytailDir())...)
			env.Setenv("PATH", shimsDir()+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Cd = filepath.Join(env.WorkDir, "repo")
			env.Defer(func() {
				stop := exec.Command(remitPath(), "stop", "--all")
				stop.Env = vars
				_ = stop.Run() // A script may have left a store that cannot be opened.
				if err := eventually(func() error { return noSupervisors(filepath.Join(env.WorkDir, "remit")) }); err != nil {
					env.T().Fatal(err)
				}
			})
			commit := exec.Command("sh", "-c", "mkdir -p repo && cd repo && { [ -e a.txt ] || echo one >a.txt; } && git init -q && git add -A && git commit -qm first")
			commit.Dir, commit.Env = env.WorkDir, vars
			return errors.Join(err, commit.Run())
		},
		Condition: func(name string) (bool, error) {
			switch level := contract.Confinement(name); {
			case name == "fleet":
				return false, nil
			case name == "gate":
				return tier.Gate(), nil
			case name == "root":
				return os.Geteuid() == 0, nil
			case level == contract.Bubblewrap || level == contract.Landlock:
				return hasLevel(level), nil
			}
			return false, fmt.Errorf("unknown condition %q", name)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"remit": positive(func(ts *testscript.TestScript, args []string) { runRemit(ts, "0", args) }),
			"exits": positive(func(ts *testscript.TestScript, args []string) { runRemit(ts, args[0], args[1:]) }),
			"json":  positive(compareJSON),
			"take":  positive(takeJSON),
			"until": positive(awaitJSON),
			"workspace": positive(func(ts *testscript.TestScript, args []string) {
				id, err := lookup(quietly(ts, "show", "--json", args[1]), ".id")
				found, globErr := filepath.Glob(filepath.Join(ts.Getenv("WORK"), "*/projects/*/workspaces/build-"+id+"/tree"))
				if ts.Check(errors.Join(err, globErr)); len(found) != 1 {
					ts.Fatalf("the job has the workspaces %v", found)
				}
				ts.Setenv(args[0], found[0])
			}),
			"logged": positive(func(ts *testscript.TestScript, args []string) {
				ts.Check(eventually(func() error { return matches(quietly(ts, "logs", args[0]), "~"+args[1]) }))
			}),
			"configure": positive(func(ts *testscript.TestScript, args []string) {
				config := userConfig(strings.Join(args, "\n"), fakePath(), tools)
				ts.Check(writeFiles(ts.Getenv("REMIT_HOME"), map[string]string{"config.toml": config}))
			}),
			"fingerprint": positive(func(ts *testscript.TestScript, args []string) {
				sum, err := fingerprint(ts.MkAbs(args[1]))
				ts.Check(err)
				ts.Setenv(args[0], sum)
			}),
			"same": positive(func(ts *testscript.TestScript, args []string) { ts.Check(matches(args[0], args[1])) }),
			"absent": positive(func(ts *testscript.TestScript, args []string) {
				ts.Check(absent(args[0], ts.MkAbs(args[1])))
			}),
			"noprocess": positive(func(ts *testscript.TestScript, args []string) {
				ts.Check(sleptAndEnded(ts.Getenv("WORK"), args[0]))
			}),
		},
	}
}

// positive makes a script command that cannot be negated.
func positive(run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) == 0 {
			ts.Fatalf("this command takes arguments, and no !")
		}
		run(ts, args)
	}
}

func runRemit(ts *testscript.TestScript, want string, args []string) {
	err, status := ts.Exec("remit", args...), 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err, status = nil, exit.ExitCode()
	}
	ts.Check(err)
	if strconv.Itoa(status) != want {
		ts.Fatalf("remit exited with %d, want %s", status, want)
	}
}

// quietly returns the output of remit, and keeps it out of the script's log.
func quietly(ts *testscript.TestScript, args ...string) string {
	cmd := exec.Command(remitPath(), args...)
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{"HOME", "REMIT_HOME", "PATH", "GORACE"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	out, _ := cmd.CombinedOutput() // A failure shows in the output.
	return string(out)
}

func compareJSON(ts *testscript.TestScript, args []string) {
	for i := 0; i < len(args); i += 2 {
		got, err := lookup(ts.ReadFile("stdout"), args[i])
		if err = errors.Join(err, matches(got, args[i+1])); err != nil {
			ts.Fatalf("%s: %v", args[i], err)
		}
	}
}

func takeJSON(ts *testscript.TestScript, args []string) {
	for i := 0; i < len(args); i += 2 {
		got, err := lookup(ts.ReadFile("stdout"), args[i+1])
		ts.Check(err)
		ts.Setenv(args[i], got)
	}
}

func awaitJSON(ts *testscript.TestScript, args []string) {
	ts.Check(eventually(func() error {
		got, err := lookup(quietly(ts, "show", "--json", args[0]), args[1])
		return errors.Join(err, matches(got, args[2]))
	}))
}

func matches(got, want string) error {
	ok := got == want
	if pattern, found := strings.CutPrefix(want, "~"); found {
		ok = regexp.MustCompile(pattern).MatchString(got)
	} else if pattern, found := strings.CutPrefix(want, "!~"); found {
		ok = !regexp.MustCompile(pattern).MatchString(got)
	}
	if !ok {
		return fmt.Errorf("got %s, want %s", got, want)
	}
	return nil
}

// lookup returns the value at path in a JSON text: a string as it is, a list
// that was mapped over joined with commas, and anything else as JSON.
func lookup(text, path string) (string, error) {
	key, rest, _ := strings.Cut(strings.TrimPrefix(path, "."), ".")
	var s string
	var object map[string]json.RawMessage
	var list []json.RawMessage
	switch data := []byte(text); {
	case key == "" && text != "null" && json.Unmarshal(data, &s) == nil:
		return s, nil
	case key == "":
		return text, nil
	case json.Unmarshal(data, &object) == nil && object[key] != nil:
		return lookup(string(object[key]), rest)
	case json.Unmarshal(data, &list) != nil || list == nil:
	case key == "len":
		return strconv.Itoa(len(list)), nil
	case key == "*":
		values := make([]string, len(list))
		errs := make([]error, len(list))
		for i, element := range list {
			values[i], errs[i] = lookup(string(element), rest)
		}
		return strings.Join(values, ","), errors.Join(errs...)
	default:
		if i, err := strconv.Atoi(key); err == nil && i < len(list) {
			return lookup(string(list[i]), rest)
		}
	}
	return "", fmt.Errorf("no %q in %s", key, text)
}

// eachFile visits everything under dir, with the content of files and links.
func eachFile(dir string, visit func(path string, mode fs.FileMode, content []byte) error) error {
	return filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		var info fs.FileInfo
		var content []byte
		if err == nil {
			info, err = e.Info()
		}
		if err == nil && e.Type().IsRegular() {
			content, err = os.ReadFile(path)
		} else if err == nil && e.Type() == fs.ModeSymlink {
			var target string
			target, err = os.Readlink(path)
			content = []byte(target)
		}
		if errors.Is(err, fs.ErrNotExist) && path != dir {
			return nil // A supervisor that is exiting removes its lock.
		} else if err != nil {
			return err
		}
		return visit(path, info.Mode(), content)
	})
}

func fingerprint(dir string) (string, error) {
	h := sha256.New()
	err := eachFile(dir, func(path string, mode fs.FileMode, content []byte) error {
		_, err := fmt.Fprintf(h, "%q %v %x\n", path, mode, sha256.Sum256(content))
		return err
	})
	return fmt.Sprintf("%x", h.Sum(nil)), err
}

func absent(text, dir string) error {
	return eachFile(dir, func(path string, _ fs.FileMode, content []byte) error {
		if strings.Contains(string(content), text) {
			return fmt.Errorf("%s holds %q", path, text)
		}
		return nil
	})
}
