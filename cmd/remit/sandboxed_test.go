package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// inBubblewrap returns remit in a PID namespace of its own, with the whole file system bound as the option says.
func (w *world) inBubblewrap(bind string) blackBox {
	w.t.Helper()
	if _, err := exec.LookPath("bwrap"); err != nil {
		unavailable(w.t, "there is no bubblewrap")
	}
	return w.using("bwrap", bind, "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--unshare-net", remitPath())
}

func TestReadingWorksWhereTheDataDirectoryIsReadOnly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	inside, outside := w.inBubblewrap("--ro-bind"), w.using("remit")
	refused := func(args ...string) {
		t.Helper()
		r := inside.remit(args...)
		if said := r.stdout + r.stderr; r.status != 1 || strings.Count(said, "read-only") != 1 || !strings.Contains(said, "MCP tools") {
			t.Errorf("remit %q exited with %d:\n%s", args, r.status, said)
		}
	}

	// There is no store yet.
	inside.ok("list").has(".jobs.*.id", "")
	inside.exits(2, "show", "last").has(".error.code", "not_found")
	refused("run", "Change a.txt.")

	// A job runs, whose processes cannot be seen. Its log and its end reach a reader who waits.
	id := w.start(`builder() { step; [ "$ROUND" = 1 ] && [ ! -e a.tmp ] && touch a.tmp && sleep 600; rm a.tmp; echo two >a.txt; }`)
	running := outside.until(id, ".usage.steps", "1")
	w.awaitProcess("sleep 600")
	inside.ok("list").has(".jobs.*.state", "running")
	inside.exits(5, "wait", id, "--timeout", "0").has(".state", "running")
	inside.ok("logs", id)
	inside.ok("diff", id)
	refused("stop", id)
	waiter := w.command(inside.program[0], slices.Concat(inside.program[1:], []string{"wait", id})...)
	progress, err := waiter.StderrPipe()
	w.check(err)
	var said strings.Builder
	waiter.Stdout = &said
	w.check(waiter.Start())
	_, err = bufio.NewReader(progress).ReadString('\n')
	w.check(err)

	// Its supervisor dies, and nobody who could record that has looked.
	pid, err := strconv.Atoi(running.get(".supervisor_pid"))
	w.check(err)
	w.check(syscall.Kill(pid, syscall.SIGKILL))
	_, _ = io.Copy(io.Discard, progress)
	if _ = waiter.Wait(); !strings.Contains(said.String(), "its supervisor died") {
		t.Errorf("the waiter said:\n%s", &said)
	}
	inside.ok("list").has(".jobs.*.state", "lost")

	// It rests, and the last writer has taken SQLite's -wal file with it.
	mission := outside.ok("revise", id).has(".state", "ready").get(".mission")
	w.awaitSupervisors()
	outside.ok("list")
	inside.ok("wait", id).has(".state", "ready")
	inside.ok("mission", "show", mission).has(".mission", mission)
	inside.ok("audit").has(".ok", "true")
	if diff := inside.remit("diff", id); !strings.Contains(diff.stdout, "+two") {
		t.Errorf("the diff is %+v", diff)
	}
	refused("accept", id)
	refused("mission", "close", mission)
}

func TestAJobIsNotLeftBehindInCodexsSandbox(t *testing.T) {
	clients := os.Getenv("REMIT_TEST_CLIENTS")
	if clients == "" {
		unavailable(t, "set REMIT_TEST_CLIENTS=$(.ci/clients) for the tests on Codex")
	}
	if !inLoopback(t) {
		return
	}
	w := newWorldOutsideTmp(t)
	w.check(writeFiles(w.dir, map[string]string{
		"tasks.toml": "",
		"home/.codex/config.toml": `default_permissions = "open"
			[permissions.open]
			extends = ":read-only"
			network.enabled = true
			filesystem = {":tmpdir" = "write", "/tmp" = "write", "` + w.home() + `" = "write"}`,
	}))
	inside := w.using(filepath.Join(clients, "codex"), "sandbox", "--", remitPath())
	task := fakeTask(`builder() { echo two >a.txt; }`)

	for _, args := range [][]string{{"run", "--detach", task}, {"revise", "--detach", "last"}, {"batch", "../tasks.toml"}} {
		if said := inside.exits(1, args...).get(".error.message"); !strings.Contains(said, "cannot outlive") {
			t.Errorf("remit %q said %q", args, said)
		}
	}
	if _, err := os.Stat(filepath.Join(w.home(), "remit.db")); err == nil {
		t.Error("a refused command has made the store")
	}
	inside.ok("run", task).has(".state", "ready")
}

func TestAJobCanBeDetachedInAContainerThatOutlivesTheCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.configure(`sandbox = "off"`)
	program := w.inBubblewrap("--bind").program
	container, task := program[1:len(program)-1], fakeTask(`builder() { echo two >a.txt; }`)

	const script = `remit run --detach "$0" && remit wait last`
	w.must("bwrap", slices.Concat(container, []string{"--as-pid-1", "sh", "-c", script, task})...)
	r := w.run("bwrap", slices.Concat(container, []string{"--as-pid-1", "remit", "run", "--detach", task})...)
	if r.status != 1 || !strings.Contains(r.stderr, "cannot outlive") {
		t.Errorf("as the first process, remit exited with %d:\n%s%s", r.status, r.stdout, r.stderr)
	}
}
