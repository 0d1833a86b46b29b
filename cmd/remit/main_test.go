package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"remit/internal/contract"
	"remit/internal/opencode"
	"remit/internal/sandbox"
	"remit/internal/tier"
)

// These tests use the built program as its users do. binDir holds it, and the
// fake OpenCode, whose doc.go says how a task scripts it.
var binDir string

func remitPath() string { return filepath.Join(binDir, "remit") }

func fakePath() string { return filepath.Join(binDir, "fakeopencode") }

// waitingTests is how many tests run at once beyond one for each core. Many only
// wait for a timeout. With many more, the short timeouts of others run out too soon.
const waitingTests = 3

func TestMain(m *testing.M) {
	if binDir = os.Getenv(loopbackVariable); binDir != "" {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "remit-bin-")
	if err == nil {
		binDir = dir
		err = errors.Join(
			// The command line is parsed later, and so overrides these.
			flag.Set("test.parallel", fmt.Sprint(runtime.GOMAXPROCS(0)+waitingTests)),
			flag.Set("rapid.checks", tier.Sized("4", "100")),
			os.Chmod(dir, 0o755), // Some tests run it as another user.
			os.CopyFS(shimsDir(), os.DirFS("testdata/shims")),
			build("remit/cmd/remit", raceEnabled()),
			build("remit/internal/fakeopencode", false),
		)
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		status = m.Run()
		reportSkips()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

func build(pkg string, race bool) error {
	// Debugging information takes most of the linker's time, and a stack trace needs none.
	cmd := exec.Command("go", "build", fmt.Sprint("-race=", race), "-ldflags=-w", "-o", binDir, pkg)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	return nil
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// unavailable skips a test for want of something, unless this is CI.
func unavailable(t *testing.T, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	skipped.Store(fmt.Sprintf(format, args...), true)
	t.Skipf(format, args...)
}

// skipped holds the reasons that were given to [unavailable].
var skipped sync.Map

// reportSkips says what was skipped. Given a list of packages and no -v, go test
// hides the output of one that passes, so this goes to the terminal if there is one.
func reportSkips() {
	out := os.Stdout
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil && !testing.Verbose() {
		defer terminal.Close()
		out = terminal
	}
	for reason := range skipped.Range {
		fmt.Fprintln(out, "skipped:", reason)
	}
}

var installTools = sync.OnceValues(func() (opencode.Tools, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return opencode.Tools{}, err
	}
	return opencode.Locator{Cache: filepath.Join(cache, "remit-test")}.Ensure(context.Background())
})

// realTools returns the pinned OpenCode and Ponytail, which all tests share.
func realTools(t *testing.T) opencode.Tools {
	t.Helper()
	tools, err := installTools()
	if err != nil {
		unavailable(t, "OpenCode and Ponytail cannot be installed: %v", err)
	}
	return tools
}

var provedLevels sync.Map

// hasLevel reports whether a sandbox level works here.
// In CI both of Linux's must.
func hasLevel(level contract.Confinement) bool {
	if level == contract.Unconfined || os.Getenv("CI") != "" {
		return true
	}
	probe, _ := provedLevels.LoadOrStore(level, sync.OnceValue(func() bool {
		proved, _ := sandbox.Probe(context.Background(), remitPath(), level)
		return proved == level
	}))
	return probe.(func() bool)()
}
