package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"remit/internal/job"
)

// A terminal is remit on a pseudo-terminal of 80 by 24.
type terminal struct {
	w    *world
	cmd  *exec.Cmd
	file *os.File
	done chan struct{}

	mu     sync.Mutex
	output strings.Builder
}

func (w *world) terminal(args ...string) *terminal {
	w.t.Helper()
	term := &terminal{w: w, cmd: w.command("remit", args...), done: make(chan struct{})}
	term.cmd.Env = append([]string{"TERM=xterm-256color"}, w.env...)
	var err error
	term.file, err = pty.StartWithSize(term.cmd, &pty.Winsize{Cols: 80, Rows: 24})
	w.check(err)
	w.t.Cleanup(func() { term.file.Close() })
	go func() {
		defer close(term.done)
		_, _ = io.Copy(term, term.file) // It ends with an error when the other side closes.
	}()
	return term
}

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.output.Write(p)
}

func (t *terminal) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.output.String()
}

// await waits until the program has written text.
func (t *terminal) await(text string) {
	t.w.t.Helper()
	t.w.check(eventually(func() error {
		if !strings.Contains(t.String(), text) {
			return fmt.Errorf("the terminal lacks %q:\n%q", text, t)
		}
		return nil
	}))
}

func (t *terminal) press(keys string) {
	t.w.t.Helper()
	_, err := t.file.WriteString(keys)
	t.w.check(err)
}

// exits waits for the program, which must end with the given status.
func (t *terminal) exits(want int) {
	t.w.t.Helper()
	err := t.cmd.Wait()
	<-t.done
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || t.cmd.ProcessState.ExitCode() != want {
		t.w.t.Fatalf("remit ended with %v, want status %d:\n%s", err, want, t)
	}
}

func TestATerminalRedrawsProgressAndCtrlCLeavesTheJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	term := w.terminal("run", fakeTask(`builder() { tool 'echo two >a.txt'; sleep 7200; }`))
	term.await("step: bash echo two")
	term.await("building · round 1 · 1 step")
	term.await("$0.01")
	term.await("\r\x1b[2K")
	term.press("\x03")
	term.exits(130)
	term.await("remit stop ")
	w.job(job.Running, "show", "last")
}

func TestRunAsksAQuestionInPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	term := w.terminal("run", fakeTask(`builder() {
		if [ "$N" = 1 ]; then ask 'Which colour?' red green; else prompt_has green
echo two >a.txt; fi
	}`))
	term.await("2. green")
	term.press("2\n")
	term.exits(0)
	w.job(job.Ready, "show", "last")
}

func TestTheOwnerConfirmsOnATerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.job(job.Ready, "run", fakeTask(`builder() { echo two >a.txt; }`))
	for _, try := range []struct {
		keys   string
		status int
		state  job.State
	}{{"\n", 3, job.Ready}, {"y\n", 0, job.Discarded}} {
		term := w.terminal("discard", "last")
		term.await("[y/N]")
		term.press(try.keys)
		term.exits(try.status)
		w.job(try.state, "show", "last")
	}
	if audit := w.must("remit", "audit", "--json"); !strings.Contains(audit, `"owner":"terminal"`) {
		t.Errorf("the audit does not say how the owner consented:\n%s", audit)
	}
}
