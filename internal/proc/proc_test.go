package proc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"remit/internal/procid"
)

// Package sandbox tests the stopping of process trees, at every level.

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "keep" {
		if Keep((*exec.Cmd).Start) != nil {
			os.Exit(1)
		}
		syscall.Exit(0)
	}
	os.Exit(m.Run())
}

func script(t *testing.T, text string) Command {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return Command{
		Argv: []string{"sh", "-c", text}, Dir: t.TempDir(), Keeper: []string{self, "keep"},
		Env: []string{"PATH=" + os.Getenv("PATH"), "GOCOVERDIR=" + t.TempDir()},
	}
}

func run(t *testing.T, c Command) Exit {
	t.Helper()
	exit, err := Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return exit
}

// background runs text, and returns once that has printed something.
func background(t *testing.T, text string) (record procid.Record, wait func() Exit) {
	t.Helper()
	c := script(t, text)
	r, w := io.Pipe()
	c.Stdout = w
	c.Started = func(r procid.Record) error { record = r; return nil }
	var exit Exit
	done := make(chan struct{})
	go func() {
		defer close(done)
		var err error
		exit, err = Run(t.Context(), c)
		w.CloseWithError(err)
	}()
	t.Cleanup(func() { <-done })
	defer r.Close()
	if _, err := r.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return record, func() Exit { <-done; return exit }
}

// stranger starts a process that no keeper owns.
func stranger(t *testing.T, env ...string) process {
	t.Helper()
	cmd := exec.Command("sleep", "600")
	cmd.Env = env
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	p, _ := find(cmd.Process.Pid)
	return p
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !eventually(t.Context(), time.Minute, done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func TestExitCodes(t *testing.T) {
	for text, code := range map[string]int{"true": 0, "exit 3": 3, "kill -KILL $$": 137, "kill 0": 143} {
		if got, want := run(t, script(t, text)), (Exit{Code: code, Gone: true}); got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestStartErrors(t *testing.T) {
	for program, code := range map[string]int{"no-such-program": 127, "./missing": 127, "/etc/passwd": 126} {
		c := script(t, "")
		c.Argv = []string{program}
		if got := run(t, c); got.Code != code || !strings.Contains(got.StartError, program) || !got.Gone {
			t.Errorf("%s: got %+v, want code %d and a start error", program, got, code)
		}
	}
}

func TestBrokenKeeperExplainsItself(t *testing.T) {
	c := script(t, "true")
	c.Keeper = []string{"sh", "-c", "echo no namespaces >&2; exit 1"}
	if _, err := Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), "no namespaces") {
		t.Errorf("got %v, want the wrapper's words", err)
	}
}

func TestStreamsArriveWhole(t *testing.T) {
	input := bytes.Repeat([]byte("0123456789"), 300_000)
	var stdout, stderr bytes.Buffer
	c := script(t, "cat; printf done >&2")
	c.Stdin, c.Stdout, c.Stderr = bytes.NewReader(input), &stdout, &stderr
	run(t, c)
	if !bytes.Equal(stdout.Bytes(), input) || stderr.String() != "done" {
		t.Errorf("got %d of %d bytes, and stderr %q", stdout.Len(), len(input), &stderr)
	}
}

func TestOneWriterKeepsTheOrder(t *testing.T) {
	var out strings.Builder
	c := script(t, "printf a; printf b >&2; printf c")
	c.Stdout, c.Stderr = &out, &out
	if run(t, c); out.String() != "abc" {
		t.Errorf("got %q", &out)
	}
}

func TestStuckStreamsDoNotHoldRun(t *testing.T) {
	silent, w := io.Pipe()
	defer w.Close()
	closed, broken := io.Pipe()
	closed.Close()
	for _, stdin := range []io.Reader{silent, bytes.NewReader(make([]byte, 4<<20))} {
		c := script(t, "head -c 1000000 /dev/zero")
		c.Stdin, c.Stdout = stdin, broken
		if got := run(t, c); got != (Exit{Gone: true}) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestCommandHasItsMarkAndNoLifeline(t *testing.T) {
	var out strings.Builder
	var record procid.Record
	c := script(t, `printf %s "$REMIT_MARK"; for fd in 3 4 5 6 7 8 9; do (: >&$fd) 2>/dev/null && echo " $fd"; done`)
	c.Stdout, c.Started = &out, func(r procid.Record) error { record = r; return nil }
	if run(t, c); record.Mark == "" || out.String() != record.Mark {
		t.Errorf("got %q, want %q", &out, record.Mark)
	}
}

func TestCancelledCommandNeverRuns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := script(t, ": >ran")
	c.Started = func(procid.Record) error { cancel(); return nil }
	if exit, err := Run(ctx, c); err != nil || exit != (Exit{Code: 143, Gone: true}) {
		t.Errorf("got %+v, %v", exit, err)
	}
	if _, err := os.Stat(filepath.Join(c.Dir, "ran")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the command ran: %v", err)
	}
}

func TestKilledKeeperCostsNoOtherProcess(t *testing.T) {
	bystander := stranger(t)
	other, _ := background(t, "echo; exec sleep 600")
	record, wait := background(t, "sleep 600 & echo; wait")
	process{pid: record.PID, start: record.Start}.signal(syscall.SIGKILL)

	if got := wait(); got != (Exit{Code: 137, Gone: true}) {
		t.Errorf("got %+v", got)
	}
	if bystander.dead() || (process{pid: other.PID, start: other.Start}).dead() {
		t.Error("another process was killed")
	}
	for _, p := range new(family).members() {
		if p.zombie {
			t.Errorf("process %d is left as a zombie", p.pid)
		}
	}
}

func TestReapSignalsNoStranger(t *testing.T) {
	boot, err := bootID()
	if err != nil {
		t.Fatal(err)
	}
	mark := t.TempDir()
	p := stranger(t, markEntry(mark))
	waitFor(t, "the mark to show", func() bool { return p.carries(mark) })
	for name, test := range map[string]struct {
		record procid.Record
		gone   bool
	}{
		"reused pid":      {procid.Record{PID: p.pid, Start: p.start + 1, Boot: boot, Mark: "other"}, true},
		"earlier boot":    {procid.Record{PID: p.pid, Start: p.start, Boot: "earlier", Mark: mark}, true},
		"marked survivor": {procid.Record{PID: p.pid, Start: p.start + 1, Boot: boot, Mark: mark}, false},
	} {
		if got := Reap(t.Context(), test.record); got != test.gone || p.dead() {
			t.Errorf("%s: gone = %v, stranger dead = %v", name, got, p.dead())
		}
	}
}

func TestDetach(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	pid, err := Detach([]string{"sh", "-c", "pwd -P; cat; cat <&3 >&2"}, nil, log, r)
	r.Close()
	if err != nil {
		t.Fatal(err)
	}
	if group, err := syscall.Getpgid(pid); group != pid {
		t.Errorf("process %d is in group %d (%v)", pid, group, err)
	}
	if _, err := w.WriteString("handed over"); err != nil {
		t.Fatal(err)
	}
	w.Close()
	waitFor(t, "the zombie to go", func() bool { _, ok := find(pid); return !ok })
	if got, _ := os.ReadFile(log.Name()); string(got) != "/\nhanded over" {
		t.Errorf("the log holds %q", got)
	}
}
