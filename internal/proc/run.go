// Package proc runs commands so that none of their processes outlives them,
// and so that no other process is ever signalled.
//
// Each command runs under a keeper (see [Keep]), which stops the whole process
// tree when the command exits, when it is told to, or when its starter dies.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"remit/internal/debuglog"
	"remit/internal/procid"
)

const (
	// grace is the time that processes get between TERM and KILL.
	grace = 2 * time.Second
	// patience is the time that a keeper gets to stop its tree.
	patience = grace + 3*time.Second
)

// A Command is a program to run under a keeper.
type Command struct {
	// Argv is the program and its arguments. The keeper looks the program up,
	// in the PATH of Env.
	Argv []string
	Dir  string
	// Env is the whole environment, but for [MarkVariable].
	Env []string

	// Stdin need not be read to its end. A Read that blocks may outlast Run.
	Stdin io.Reader
	// Stdout and Stderr may be nil, or the same writer. Neither is used once
	// Run has returned. What follows a failed Write is discarded.
	Stdout, Stderr io.Writer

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
	cancelled := Exit{Code: signalled(syscall.SIGTERM)}

	record, err := k.await(ctx)
	if err != nil {
		cancelled.Gone = k.stop()
		if ctx.Err() != nil {
			return cancelled, nil
		}
		return Exit{Gone: cancelled.Gone}, fmt.Errorf("start the keeper of %s: %w", c.Argv[0], k.streams.explain(err))
	}
	if c.Started != nil {
		if err := c.Started(record); err != nil {
			return Exit{Gone: k.stop()}, fmt.Errorf("record the process of %s: %w", c.Argv[0], err)
		}
	}
	if ctx.Err() != nil {
		cancelled.Gone = k.stop()
		return cancelled, nil
	}

	k.streams.connect(c)
	k.line.send(c.Argv)
	select {
	case <-k.ended:
	case <-ctx.Done():
	}
	gone := k.stop()
	exit := k.exit
	exit.Gone = gone
	return exit, nil
}

// signalled returns the exit code that stands for death by sig.
func signalled(sig syscall.Signal) int { return 128 + int(sig) }
