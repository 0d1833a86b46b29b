package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/term"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/tier"
)

func TestAShellIsInteractiveAndHoldsItsWorkspace(t *testing.T) {
	t.Parallel()
	levels := []contract.Confinement{contract.Bubblewrap, contract.Landlock, "off"}
	for _, level := range tier.Sized(levels[:1], levels) {
		t.Run(string(level), func(t *testing.T) {
			t.Parallel()
			if level != "off" && !hasLevel(level) {
				t.Skip("this machine lacks the level")
			}
			w := newWorld(t, nil)
			w.configure(fmt.Sprintf("sandbox = %q", level))
			j := w.job(job.Ready, "run", fakeTask(`builder() { echo two >a.txt; }`), "--check", "grep two a.txt")
			w.configure("") // The level stays the job's.
			useShell(w, level)

			// Even a kill leaves no process and no hook.
			const plant = "touch .git/hooks/planted; setsid sleep 7201 & sleep 7202"
			shell := w.terminal("shell", "last", "--owner", "--", plant)
			w.awaitProcess("sleep 7201")
			w.check(shell.cmd.Process.Kill())
			shell.exits(-1)
			w.check(eventually(func() error { return noSupervisors(w.home()) }))
			w.check(noneLeft(processesOf(w.dir, "sleep 720")))
			w.job(job.Ready, "show", "last")
			if _, err := os.Stat(filepath.Join(*j.Workspace, ".git/hooks/planted")); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("the hook is still there: %v", err)
			}
			w.job(job.Accepted, "accept", "last")
		})
	}
}

// useShell does in the last job's shell what a person would.
func useShell(w *world, level contract.Confinement) {
	w.t.Helper()
	shell := w.terminal("shell", "last")
	shell.await("[y/N]")
	modes, err := term.GetState(int(shell.file.Fd()))
	w.check(err)
	shell.press("y\n")
	shell.await("Checks: `grep two a.txt`")
	if level != "off" {
		shell.await("sandbox: " + string(level))
	}
	shell.await("$ ")
	shell.press("stty size\n")
	shell.await("24 80")
	w.check(pty.Setsize(shell.file, &pty.Winsize{Rows: 31, Cols: 101}))
	shell.press("until stty size | grep ^31; do sleep 0.01; done\n")
	shell.await("31 101")

	shell.press("sleep 7200\n")
	w.awaitProcess("sleep 7200")
	shell.press("\x1a")
	shell.await("Stopped")
	shell.press("sleep 7203\n")
	w.awaitProcess("sleep 7203")
	shell.press("\x03")
	shell.await("^C")
	shell.press("echo status $?; disown -a\n")
	shell.await("status 130")

	w.check(matches(w.must("remit", "diff", "last"), "~\\+two"))
	for _, verb := range []string{"accept", "revise"} {
		w.check(matches(w.run("remit", verb, "last").stderr, "~in use by remit shell"))
	}

	shell.press("exit 9\n")
	shell.exits(9)
	w.check(noneLeft(processesOf(w.dir, "sleep 720")))
	if now, err := term.GetState(int(shell.file.Fd())); err != nil || *now != *modes {
		w.t.Errorf("the terminal's modes are %v (%v), and were %v", now, err, modes)
	}
}

func TestAShellAmongTheChecksWorksBesideItsJobAndLeavesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.start(`builder() { sleep 7200; }`)
	w.awaitProcess("sleep 7200")
	w.check(matches(w.run("remit", "shell", id, "--owner").stderr, "~it is running.*\n.*--checks"))

	for signal, status := range map[os.Signal]int{os.Interrupt: 130, os.Kill: -1} {
		cmd := w.command("remit", "shell", id, "--owner", "--checks", "--", "sleep", "7201")
		w.check(cmd.Start())
		w.awaitProcess("sleep 7201")
		w.check(cmd.Process.Signal(signal))
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != status {
			t.Errorf("after %s remit ended with %v, want status %d", signal, err, status)
		}
		w.check(eventually(func() error {
			if signal == os.Kill {
				w.must("remit", "gc")
			}
			const others = `cd "$REMIT_HOME"; find projects/*/workspaces projects/*/trash private shells \
				-mindepth 1 -maxdepth 1 ! -name "*-$0" ! -path "private/$0"`
			return matches(w.run("sh", "-c", others, id).stdout, "")
		}))
		w.check(noneLeft(processesOf(w.dir, "sleep 7201")))
	}
	w.job(job.Running, "show", id)
}

// TestScript has these at the strongest level.
func TestAShellsScriptsAtTheWeakerLevels(t *testing.T) {
	tier.OnlyInFull(t)
	for _, level := range []contract.Confinement{contract.Landlock, contract.Unconfined} {
		t.Run(string(level), func(t *testing.T) {
			params := scriptParams(t)
			params.Dir, params.Files = "", []string{filepath.Join(params.Dir, "a_shell_sees_what_the_job_sees.txtar")}
			params.Condition = func(name string) (bool, error) { return name == string(level) && hasLevel(level), nil }
			testscript.Run(t, params)
		})
	}
}

func TestAShellKeepsItsWorkspaceFromBeingRecycled(t *testing.T) {
	t.Parallel()
	tier.OnlyInFull(t)
	w := newWorld(t, largeRepository())
	task := fakeTask(`builder() { echo two >a.txt; }`)
	id := string(w.job(job.Ready, "run", task).ID)
	shell := w.terminal("shell", id, "--owner", "--", "cd / && sleep 7200")
	w.awaitProcess("sleep 7200")
	w.must("remit", "gc")
	w.job(job.Ready, "run", task)
	if w.job(job.Ready, "show", id).Workspace == nil {
		t.Error("the workspace was taken from under the shell")
	}
	shell.press("\x03")
	shell.exits(130)

	w.job(job.Ready, "run", task)
	if w.job(job.Ready, "show", id).Workspace != nil {
		t.Fatal("the workspace was not recycled once it was free")
	}
	w.check(matches(w.must("remit", "shell", id, "--owner", "--", "cat a.txt"), "two\n"))
}
