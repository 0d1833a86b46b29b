package proc

import (
	"context"
	"crypto/rand"
	"errors"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"remit/internal/procid"
)

// A keeper is the starter's handle on a process that runs [Keep].
type keeper struct {
	cmd     *exec.Cmd
	process process // under a wrapper, not that of cmd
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
	k.cmd.ExtraFiles = append(k.cmd.ExtraFiles, far)

	if k.streams, err = startWithStreams(k.cmd, sameWriter(c.Stdout, c.Stderr)); err != nil {
		line.conn.Close()
		return nil, err
	}
	go k.listen()
	return k, nil
}

func (k *keeper) listen() {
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
	k.line.cut()
	overdue := time.AfterFunc(patience, func() {
		k.process.signal(syscall.SIGKILL)
		_ = k.cmd.Process.Kill() // It may just have exited.
	})
	defer overdue.Stop()
	err := k.cmd.Wait()

	// A keeper that outlives its wrapper still gets its time to report.
	_ = k.line.conn.SetReadDeadline(time.Now().Add(patience))
	<-k.ended
	k.line.conn.Close()

	if err == nil && seesOrphans {
		return true
	}
	return sweep(k.mark, k.process)
}
