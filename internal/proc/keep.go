package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Keep makes the calling process the keeper of one command for the [Run] that
// started it. It starts the command by calling start, such as [exec.Cmd.Start].
//
// When the command exits, the starter cancels or dies, or TERM arrives, Keep
// sends TERM to every process below it, and two seconds later KILL. It returns
// nil only when none is left; the process must then exit with status 0, and
// otherwise with another.
func Keep(start func(*exec.Cmd) error) error {
	line, err := openLifeline(lifelineFD)
	if err != nil {
		return fmt.Errorf("open the lifeline: %w", err)
	}
	if err := adoptOrphans(); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	stop := make(chan os.Signal, 1)
	// A terminal's relay gets SIGPIPE once the starter has died.
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	orders, resized := make(chan order), make(chan Size)
	go func() {
		var o order
		if line.in.Decode(&o) == nil {
			orders <- o
			for {
				var size Size // Gob leaves a field as it is if its new value is zero.
				if line.in.Decode(&size) != nil {
					break
				}
				resized <- size
			}
		}
		stop <- syscall.SIGHUP
	}()
	line.send(greeting{PID: os.Getpid()})

	var o order
	select {
	case <-stop:
		line.send(Exit{Code: signalled(syscall.SIGTERM)})
		return nil
	case o = <-orders:
	}
	cmd, awaitOutput, err := o.startCommand(start, resized)
	if err != nil {
		line.send(notStarted(err))
		return nil
	}

	var tree family
	go tree.follow(cmd.Process.Pid)
	exited, childless := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(childless)
		collectChildren(cmd.Process.Pid, func(code int) {
			line.send(Exit{Code: code})
			if !o.Daemon || code != 0 {
				close(exited)
			}
		})
	}()
	var idle <-chan struct{}
	if seesOrphans { // Elsewhere a daemon is not the keeper's child, and may still be running.
		idle = childless
	}
	select {
	case <-exited:
	case <-idle:
	case <-stop:
	}
	if o.Terminal {
		tree.signal(syscall.SIGHUP) // An interactive shell ignores TERM.
	}
	tree.stop(childless)
	awaitOutput()
	return nil
}

// startCommand starts the command. Once its processes are gone, awaitOutput waits for their last output.
func (o order) startCommand(
	start func(*exec.Cmd) error, resized <-chan Size,
) (cmd *exec.Cmd, awaitOutput func(), err error) {
	for i := range o.Locks {
		syscall.CloseOnExec(firstLockFD + i)
	}
	// The keeper changes directory itself, so that a relative program name is looked up from Subdir.
	if err := os.Chdir(cmp.Or(o.Subdir, ".")); err != nil {
		return nil, nil, err
	}
	cmd = command(o.Argv)
	if !o.Terminal {
		return cmd, func() {}, start(cmd)
	}
	awaitOutput, err = startOnTerminal(cmd, start, o.Size, resized)
	return cmd, awaitOutput, err
}

func command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // A relative entry in PATH means what it means to a shell.
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// A script's "kill 0" must not reach the keeper.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// notStarted describes a failure to start, with the code that a shell would give.
func notStarted(err error) Exit {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return Exit{Code: 127, StartError: err.Error()}
	}
	return Exit{Code: 126, StartError: err.Error()}
}

// collectChildren waits for children until there are none. When the child with the pid command ends,
// it calls exited with the exit code.
func collectChildren(command int, exited func(code int)) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid == command:
			command = 0 // An orphan may be given the same pid.
			if status.Signaled() {
				exited(signalled(status.Signal()))
			} else {
				exited(status.ExitStatus())
			}
		}
	}
}
