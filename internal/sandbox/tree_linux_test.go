package sandbox

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"remit/internal/contract"
	"remit/internal/proc"
	"remit/internal/procid"
)

// daemon leaves behind a process that has its own session, no parent, and the
// command's stdout. Like all of the tree, it holds the witness open.
const daemon = `exec 9>witness; (setsid sh -c ': >up; exec sleep 600' &); until test -e up; do sleep 0.01; done; echo up; `

// A witness is a FIFO that ends when the last process holding it is gone.
type witness struct {
	m  *machine
	fd int
}

func (m *machine) witness() witness {
	path := m.path("data/work/witness")
	must(m.T, syscall.Mkfifo(path, 0o600))
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	must(m.T, err)
	m.Cleanup(func() { syscall.Close(fd) })
	return witness{m, fd}
}

func (w witness) released() bool {
	n, err := syscall.Read(w.fd, make([]byte, 1))
	return n == 0 && err == nil
}

// check fails the test unless the tree is gone and the command ended with code.
func (w witness) check(exit proc.Exit, code int) {
	w.m.Helper()
	if exit != (proc.Exit{Code: code, Gone: true}) || !w.released() {
		w.m.Errorf("got %+v, want code %d; tree gone: %v", exit, code, w.released())
	}
}

// interrupt runs script, and calls act once that has printed a line.
func (m *machine) interrupt(script string, act func(procid.Record, context.CancelFunc)) proc.Exit {
	ctx, cancel := context.WithCancel(m.Context())
	defer cancel()
	records, acted := make(chan procid.Record, 1), make(chan struct{})
	r, w := io.Pipe()
	go func() {
		defer close(acted)
		_, err := bufio.NewReader(r).ReadString('\n')
		r.Close()
		if err == nil {
			act(<-records, cancel)
		}
	}()
	exit, err := m.box.Run(ctx, m.spec, proc.Command{
		Argv: []string{"sh", "-c", script}, Stdout: w,
		Started: func(r procid.Record) error { records <- r; return nil },
	})
	w.Close()
	<-acted
	must(m.T, err)
	return exit
}

func cancelling(_ procid.Record, cancel context.CancelFunc) { cancel() }

func TestExitStopsTheTree(t *testing.T) {
	atLevels(t, func(m *machine) {
		w := m.witness()
		_, exit := m.run("sh", "-c", daemon+"exit 7")
		w.check(exit, 7)
	}, contract.Unconfined)
}

func TestCancelAsksFirst(t *testing.T) {
	atLevels(t, func(m *machine) {
		w := m.witness()
		w.check(m.interrupt(`trap "exit 9" TERM; `+daemon+"while :; do sleep 0.05; done", cancelling), 9)
	}, contract.Unconfined)
}

func TestIgnoredTermIsFollowedByKill(t *testing.T) {
	t.Parallel()
	atLevels(t, func(m *machine) {
		m.Parallel()
		w := m.witness()
		w.check(m.interrupt(`trap "" TERM; `+daemon+"exec sleep 600", cancelling), 137)
	}, contract.Unconfined)
}

func TestReapStopsALiveCommand(t *testing.T) {
	atLevels(t, func(m *machine) {
		w := m.witness()
		w.check(m.interrupt(daemon+"exec sleep 600", func(r procid.Record, _ context.CancelFunc) {
			if !proc.Reap(m.Context(), r) || !w.released() {
				m.Error("Reap left something")
			}
		}), 143)
	}, contract.Unconfined)
}

func TestKilledKeeperLeavesNothing(t *testing.T) {
	atLevels(t, func(m *machine) {
		w := m.witness()
		w.check(m.interrupt(daemon+"exec sleep 600", func(r procid.Record, _ context.CancelFunc) {
			if err := syscall.Kill(r.PID, syscall.SIGKILL); err != nil {
				m.Error(err)
			}
		}), 137)
	}, contract.Unconfined)
}

func TestKilledStarterLeavesNothing(t *testing.T) {
	atLevels(t, func(m *machine) {
		w := m.witness()
		starter := exec.CommandContext(m.Context(), m.box.Self, starterMode)
		starter.Stdin = m.order(daemon + "exec sleep 600")
		out, err := starter.StdoutPipe()
		must(m.T, err)
		must(m.T, starter.Start())
		_, err = bufio.NewReader(out).ReadString('\n')
		must(m.T, err)
		if w.released() {
			m.Fatal("the witness is not held")
		}
		must(m.T, starter.Process.Kill())
		_ = starter.Wait()

		for deadline := time.Now().Add(time.Minute); !w.released(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				m.Fatal("the tree outlived its starter")
			}
		}
	}, contract.Unconfined)
}

func (m *machine) order(script string) io.Reader {
	text, err := json.Marshal(starterOrder{m.box, m.spec, script})
	must(m.T, err)
	return strings.NewReader(string(text))
}

func TestUnrecordedCommandNeverRuns(t *testing.T) {
	atLevels(t, func(m *machine) {
		refusal := errors.New("the disk is full")
		exit, err := m.box.Run(m.Context(), m.spec, proc.Command{
			Argv:    []string{"touch", "ran"},
			Started: func(procid.Record) error { return refusal },
		})
		if ran := exists(m.path("data/work/ran")); !errors.Is(err, refusal) || !exit.Gone || ran {
			m.Errorf("got %+v, %v; ran: %v", exit, err, ran)
		}
	}, contract.Unconfined)
}

func TestShellCannotReachItsCaller(t *testing.T) {
	atLevels(t, func(m *machine) {
		m.withShell()
		m.allows(`cat /proc/$$/environ /proc/$$/root$ROOT/keys/auth.json; true </proc/$$/environ`)
		m.refuses(
			`$SH -c "cat /proc/$$/environ" || exit`,
			`$SH -c "true </proc/$$/mem" || exit`,
			`$SH -c "echo forged >>/proc/$$/fd/1" || exit`,
			`$SH -c "echo forged >>/proc/$PPID/fd/1" || exit`,
			`$SH -c "cat /proc/$$/root$ROOT/keys/auth.json" || exit`,
			`$SH -c "cat /proc/$PPID/environ" || exit`,
			`$SH -c "cat $ROOT/keys/auth.json"`,
			`$SH -c "echo >$ROOT/keys/auth.json"`,
			`$SH -c "cat $ROOT/data/private/session"`,
			`$SH -c "echo >$ROOT/data/private/new"`,
			`$SH -c "mv $ROOT/keys $ROOT/moved"`,
			`$SH -c "echo >>$SH"`,
		)
		m.allows(`$SH -c 'sleep 600 >/dev/null 2>&1 & echo $! >pid'; $SH -c 'kill $(cat pid)'`)
	})
}

func TestPrivatePathCannotBeMovedIntoSight(t *testing.T) {
	atLevels(t, func(m *machine) {
		m.withShell()
		m.spec.Write = []string{m.path("cache")}
		m.spec.Private.Read = []string{m.write("cache/deep/key", "key")}
		m.refuses(`$SH -c "mv $ROOT/cache/deep $ROOT/cache/moved"; $SH -c "cat $ROOT/cache/moved/key"`)
	})
}

func TestCommandCannotSignalItsStarter(t *testing.T) {
	atLevels(t, func(m *machine) {
		if abi, _ := ll.LandlockGetABIVersion(); m.box.Level == contract.Landlock && abi < 6 {
			m.Skip("this kernel cannot scope signals")
		}
		m.refuses("kill -0 " + strconv.Itoa(os.Getpid()))
	})
}
