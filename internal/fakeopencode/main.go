package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// version repeats opencode.Version, whose package would slow every start.
const version = "1.19.5"

// An exitStatus ends the process without a message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	err := dispatch(os.Args[1:])
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "fake opencode:", err)
		os.Exit(2)
	}
}

func dispatch(args []string) error {
	switch {
	case len(args) == 1 && args[0] == "--version":
		fmt.Println(version)
		return nil
	case len(args) > 0 && args[0] == "run":
		return run(args[1:])
	case len(args) == 2 && args[0] == "callback":
		return callback(args[1])
	}
	return fmt.Errorf("unknown command %q", args)
}

// wait runs cmd and returns its status as a shell would give it.
func wait(cmd *exec.Cmd) (exitStatus, error) {
	err := cmd.Run()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0, err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(128 + int(status.Signal())), nil
	}
	return exitStatus(exit.ExitCode()), nil
}
