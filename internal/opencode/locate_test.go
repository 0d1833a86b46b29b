package opencode_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"remit/internal/fault"
	"remit/internal/opencode"
)

// A machine has a PATH of its own, whose programs log their calls.
type machine struct {
	opencode.Locator
	t        *testing.T
	bin, log string
	ponytail string // the real text
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	m := &machine{t: t, bin: tempDir(t), log: filepath.Join(tempDir(t), "log"), ponytail: read(t, realTools(t).Ponytail)}
	m.Cache = filepath.Join(tempDir(t), "cache")
	must(t, os.WriteFile(m.log, nil, 0o600))
	for _, program := range []string{"mkdir", "cp", "sleep"} {
		path, err := exec.LookPath(program)
		must(t, err)
		must(t, os.Symlink(path, filepath.Join(m.bin, program)))
	}
	t.Setenv("PATH", m.bin)
	return m
}

func (m *machine) addOpenCode(dir, version string) string {
	return script(m.t, dir, "opencode", fmt.Sprintf("echo probe >>'%s'; echo %s", m.log, version))
}

func (m *machine) addPonytail(dir string) string {
	write(m.t, dir, files{"skills/ponytail/SKILL.md": m.ponytail})
	return filepath.Join(dir, "skills/ponytail/SKILL.md")
}

// addNPM adds an npm that unpacks the packages it is given, then runs after.
func (m *machine) addNPM(after string) {
	native, ponytail := tempDir(m.t), tempDir(m.t)
	m.addOpenCode(filepath.Join(native, "bin"), opencode.Version)
	m.addPonytail(ponytail)
	script(m.t, m.bin, "npm", fmt.Sprintf(`echo "npm $*" >>'%s'
		mkdir -p node_modules/@dietrichgebert
		for arg; do case $arg in
			opencode-*) cp -R '%s' "node_modules/${arg%%@*}" ;;
			@*) cp -R '%s' "node_modules/${arg%%@*}" ;;
		esac; done
		%s`, m.log, native, ponytail, after))
}

// calls returns what was run since it was last called.
func (m *machine) calls() string {
	calls := read(m.t, m.log)
	must(m.t, os.Truncate(m.log, 0))
	return calls
}

func (m *machine) ensure() opencode.Tools {
	m.t.Helper()
	tools, err := m.Ensure(m.t.Context())
	must(m.t, err)
	return tools
}

func (m *machine) wantNothingInstalled() {
	m.t.Helper()
	if left, _ := filepath.Glob(filepath.Join(m.Cache, "tools", "*")); len(left) != 1 || filepath.Base(left[0]) != "lock" {
		m.t.Errorf("the cache holds %q", left)
	}
}

func TestRacingCommandsInstallOnce(t *testing.T) {
	m := newMachine(t)
	m.addNPM("")
	if _, err := m.Find(t.Context()); !errors.Is(err, opencode.ErrNotInstalled) || m.calls() != "" {
		t.Fatalf("Find() = %v, or it ran something", err)
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if tools, err := m.Ensure(t.Context()); tools.Version != opencode.Version {
				t.Errorf("Ensure() = %+v, %v", tools, err)
			}
		})
	}
	wg.Wait()
	if calls := m.calls(); strings.Count(calls, "npm install") != 1 || !strings.Contains(calls, "--ignore-scripts") {
		t.Errorf("calls:\n%s", calls)
	}
	m.ensure()
	if calls := m.calls(); calls != "" {
		t.Errorf("the warm path ran:\n%s", calls)
	}
}

func TestOnlyWhatIsDamagedIsInstalledAgain(t *testing.T) {
	m := newMachine(t)
	m.addNPM("")
	tools := m.ensure()
	for damaged, intact := range map[string]string{tools.Ponytail: "@" + opencode.Version, tools.Executable: "@" + opencode.PonytailVersion} {
		m.calls()
		must(t, os.WriteFile(damaged, []byte("damaged"), 0o700))
		if again := m.ensure(); again != tools || read(t, damaged) == "damaged" {
			t.Errorf("after damage to %s, Ensure() = %+v", damaged, again)
		}
		if calls := m.calls(); strings.Contains(calls, intact) {
			t.Errorf("after damage to %s:\n%s", damaged, calls)
		}
	}
}

func TestFailedInstallLeavesNothing(t *testing.T) {
	m := newMachine(t)
	write(t, m.Cache, files{"tools/staging/npm-1/left": "by a killed command"})
	m.addNPM("echo 'npm error code ENOTFOUND' >&2; exit 1")
	var progress string
	m.Progress = func(line string) { progress += line }
	_, err := m.Ensure(t.Context())
	wantFault(t, err, fault.Unavailable, "ENOTFOUND", "opencode.path")
	wantContains(t, progress, "installing", opencode.Version)
	m.wantNothingInstalled()
}

func TestCancelledInstallLeavesNothing(t *testing.T) {
	m := newMachine(t)
	m.addNPM("exec sleep 600")
	ctx, cancel := context.WithCancel(t.Context())
	m.Progress = func(string) { cancel() }
	if _, err := m.Ensure(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Ensure() = %v", err)
	}
	m.wantNothingInstalled()
}

func TestWithoutNPM(t *testing.T) {
	m := newMachine(t)
	_, err := m.Ensure(t.Context())
	wantFault(t, err, fault.Unavailable, "install npm", "PATH", "opencode.path")

	want := opencode.Tools{Executable: m.addOpenCode(m.bin, "1.2.3"), Version: "1.2.3"}
	_, err = m.Ensure(t.Context())
	wantFault(t, err, fault.Unavailable, "ponytail.dir")

	for _, packaged := range []string{"bin/ponytail", "share/remit/ponytail"} {
		prefix := tempDir(t)
		m.Self = filepath.Join(tempDir(t), "link")
		must(t, os.Symlink(script(t, prefix, "bin/remit", ""), m.Self))
		want.Ponytail = m.addPonytail(filepath.Join(prefix, packaged))
		if got := m.ensure(); got != want {
			t.Errorf("Ensure() = %+v, want %+v", got, want)
		}
	}
}

func TestSettingsAreUsedOrRefused(t *testing.T) {
	m := newMachine(t)
	m.addNPM("")
	dir := tempDir(t)
	m.Path, m.PonytailDir = m.addOpenCode(dir, "1.20.0"), dir
	want := opencode.Tools{Executable: m.Path, Version: "1.20.0", Ponytail: m.addPonytail(dir)}
	if got := m.ensure(); got != want {
		t.Errorf("Ensure() = %+v, want %+v", got, want)
	}
	refused := func(parts ...string) {
		t.Helper()
		_, err := m.Ensure(t.Context())
		wantFault(t, err, fault.InvalidConfig, parts...)
	}
	must(t, os.WriteFile(want.Ponytail, []byte(m.ponytail+"\n"), 0o600))
	refused("is not Ponytail")
	m.addOpenCode(dir, "3.0.1")
	refused("is OpenCode 3.0.1", "1.x")
	m.addOpenCode(dir, "hello there")
	refused("is not OpenCode")
	must(t, os.Remove(m.Path))
	refused("no such file")
	if calls := m.calls(); strings.Contains(calls, "npm") {
		t.Errorf("a setting was passed over:\n%s", calls)
	}
}
