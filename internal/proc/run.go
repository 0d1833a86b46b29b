// Package proc runs commands so that none of their processes outlives them,
// and so that no other process is ever signalled.
//
// Each command runs under a keeper (see [Keep]), which stops the whole process
// tree when the command exits, when it is told to, or when its starter dies.
package proc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"remit/internal/debuglog"
	"remit/internal/procid"
)

const (
	// grace is the time that processes get between TERM and KILL.
	grace = 2 * time.Second
	// stopTimeout is the time that a keeper gets to stop its tree.
	stopTimeout = grace + 3*time.Second
)

// A Command is a program to run under a keeper.
type Command struct {
	// Argv is the program and its arguments. The keeper looks the program up,
	// in the PATH of Env.
	Argv []string
	// Dir is the keeper's working directory. Subdir, if set, is the program's, relative to Dir.
	Dir, Subdir string
	// Daemon lets what the program leaves behind run on, if it exits with 0.
	// The command then ends with the last of its processes.
	Daemon bool
	// Locks stay open in the keeper. If the starter is killed, their flocks are still held until the
	// command is gone too. Any may be nil.
	Locks []*os.File
	// Env is the whole environment, but for [MarkVariable].
	Env []string

	// Stdin need not be read to its end. A Read that blocks may outlast Run.
	Stdin io.Reader
	// Stdout and Stderr may be nil, or the same writer. Neither is used once
	// Run has returned. What follows a failed Write is discarded.
	Stdout, Stderr io.Writer
	// Terminal, if set, runs the program on a pseudo-terminal. Stdin is then what is typed, and Stdout
	// gets all that is shown.
	Terminal *Terminal

	// Started, if set, is called before the command may run.
	// If it fails, the command never runs.
	Started func(procid.Record) error

	// Keeper is a command line that ends up calling [Keep]: in its own process,
	// or in its only child if that is PID 1 of a new namespace.
	Keeper []string
}

// An Exit tells how a command ended.
type Exit struct {
	// Code is the exit status, or 128+n for signal n.
	Code int
	// StartError is set if the program was not found or could not be executed.
	StartError string
	// Gone reports that the whole process tree was seen to be gone.
	Gone bool
}

// Run runs c, stops whatever it leaves behind, and returns how it ended.
// Cancelling ctx stops the tree, and is not an error.
// An error means that the command never ran.
//
// On Linux, Run makes the calling process a subreaper.
func Run(ctx context.Context, c Command) (Exit, error) {
	if len(c.Argv) == 0 || len(c.Keeper) == 0 {
		return Exit{}, errors.New("run: no command or no keeper")
	}
	ended := debuglog.Command(c.Dir, c.Argv, "keeper", c.Keeper)
	exit, err := runKept(ctx, c)
	if err != nil {
		ended(-1, err)
	} else {
		ended(exit.Code, nil)
	}
	return exit, err
}

func runKept(ctx context.Context, c Command) (Exit, error) {
	if err := adoptOrphans(); err != nil {
		return Exit{}, fmt.Errorf("become a subreaper: %w", err)
	}
	k, err := launch(c)
	if err != nil {
		return Exit{}, fmt.Errorf("start the keeper of %s: %w", c.Argv[0], err)
	}
	defer k.streams.close()

	record, err := k.await(ctx)
	if err != nil && ctx.Err() == nil {
		gone := k.stop()
		return Exit{Gone: gone}, fmt.Errorf("start the keeper of %s: %w", c.Argv[0], k.streams.explain(err))
	}
	if err == nil && c.Started != nil {
		if err := c.Started(record); err != nil {
			return Exit{Gone: k.stop()}, fmt.Errorf("record the process of %s: %w", c.Argv[0], err)
		}
	}
	if ctx.Err() != nil {
		return Exit{Code: signalled(syscall.SIGTERM), Gone: k.stop()}, nil
	}

	k.streams.connect(c)
	k.run(ctx, c)
	k.exit.Gone = k.stop()
	return k.exit, nil
}

// run tells the keeper to start c, and returns when c has ended or ctx is done.
func (k *keeper) run(ctx context.Context, c Command) {
	o := order{Argv: c.Argv, Subdir: c.Subdir, Daemon: c.Daemon, Locks: len(c.Locks)}
	var resized <-chan os.Signal
	if c.Terminal != nil {
		o.Terminal, o.Size = true, c.Terminal.Size()
		resized = c.Terminal.Resized
	}
	k.line.send(o)
	for {
		select {
		case <-resized:
			k.line.send(c.Terminal.Size())
		case <-k.ended:
			return
		case <-ctx.Done():
			return
		}
	}
}

// signalled returns the exit code that stands for death by sig.
func signalled(sig syscall.Signal) int { return 128 + int(sig) }

// A keeper is the starter's handle on a process that runs [Keep].
type keeper struct {
	cmd     *exec.Cmd
	process process // the keeper itself; cmd may be a wrapper around it
	mark    string
	line    *lifeline
	streams *streams

	ready chan greeting // closed if there is no greeting
	ended chan struct{} // closed once exit is final
	exit  Exit
}

func launch(c Command) (*keeper, error) {
	k := &keeper{
		cmd:   exec.Command(c.Keeper[0], c.Keeper[1:]...),
		mark:  rand.Text(),
		ready: make(chan greeting, 1),
		ended: make(chan struct{}),
		exit:  Exit{Code: signalled(syscall.SIGKILL)},
	}
	k.cmd.Dir = c.Dir
	k.cmd.Env = append(slices.Clone(c.Env), markEntry(k.mark))
	// Signals for the starter's terminal or group must not reach the keeper.
	k.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}

	line, far, err := newLifeline()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	k.line = line
	k.cmd.ExtraFiles = append([]*os.File{far}, c.Locks...)

	if k.streams, err = startWithStreams(k.cmd, sameWriter(c.Stdout, c.Stderr)); err != nil {
		line.conn.Close()
		return nil, err
	}
	go k.listen(c.Daemon)
	return k, nil
}

// listen reads the keeper's messages, until the command has ended.
func (k *keeper) listen(daemon bool) {
	defer close(k.ended)
	defer close(k.ready)
	var hello greeting
	if k.line.in.Decode(&hello) != nil {
		return
	}
	k.ready <- hello
	var exit Exit
	if k.line.in.Decode(&exit) == nil {
		k.exit = exit
	}
	if daemon {
		_ = k.line.in.Decode(&exit) // It returns when the keeper exits.
	}
}

// await waits until the keeper is ready for its command, and identifies it.
func (k *keeper) await(ctx context.Context) (procid.Record, error) {
	var hello greeting
	select {
	case <-ctx.Done():
		return procid.Record{}, ctx.Err()
	case hello = <-k.ready:
	}
	pid := k.cmd.Process.Pid
	var ok bool
	switch hello.PID {
	case pid:
		k.process, ok = find(pid)
	case 1:
		k.process, ok = childOf(pid)
	}
	if !ok {
		return procid.Record{}, errors.New("it ended before it was ready")
	}
	boot, err := bootID()
	return procid.Record{PID: k.process.pid, Start: k.process.start, Boot: boot, Mark: k.mark}, err
}

// stop has the keeper stop its tree and exit, and reports whether the tree
// is gone.
func (k *keeper) stop() (gone bool) {
	_ = k.line.conn.CloseWrite() // To the keeper, this looks the same as the starter's death.
	overdue := time.AfterFunc(stopTimeout, func() {
		k.process.signal(syscall.SIGKILL)
		_ = k.cmd.Process.Kill() // It may just have exited.
	})
	defer overdue.Stop()
	err := k.cmd.Wait()

	// A keeper that outlives its wrapper still gets its time to report.
	_ = k.line.conn.SetReadDeadline(time.Now().Add(stopTimeout))
	<-k.ended
	k.line.conn.Close()

	if err == nil && seesOrphans {
		return true
	}
	return sweep(k.mark, k.process)
}

// Detach starts argv so that it outlives the caller and its terminal: in a new
// session, in the root directory, with no input and with both outputs in log.
// A nil env stands for the caller's environment. The files become descriptors
// 3 and up; the caller may close them, and log, once Detach returns.
// The process leaves no zombie.
func Detach(argv, env []string, log *os.File, files ...*os.File) (pid int, err error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = "/"
	cmd.Env = env
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	ended := debuglog.Cmd(cmd)
	if err := cmd.Start(); err != nil {
		ended(err)
		return 0, fmt.Errorf("detach %s: %w", argv[0], err)
	}
	go func() { ended(cmd.Wait()) }() // The process reports its own failures, in log.
	return cmd.Process.Pid, nil
}
