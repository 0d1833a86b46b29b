package proc

import (
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/creack/pty"
)

// A Size is that of a terminal's window.
type Size struct{ Rows, Columns int }

// A Terminal asks for a command to run on a new pseudo-terminal. The keeper opens
// it, so that it is one of the sandbox's own, and relays it through the usual pipes.
type Terminal struct {
	// Size is asked at the start, and again after each signal on Resized.
	Size    func() Size
	Resized <-chan os.Signal
}

// startOnTerminal starts cmd in a session of its own, on a terminal of the given
// size. Once the command's processes are gone, wait waits for their last output.
func startOnTerminal(
	cmd *exec.Cmd, start func(*exec.Cmd) error, size Size, resized <-chan Size,
) (wait func(), err error) {
	master, tty, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer tty.Close()
	resize := func(s Size) {
		_ = pty.Setsize(master, &pty.Winsize{Rows: uint16(s.Rows), Cols: uint16(s.Columns)}) // Any size will work.
	}
	resize(size)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := start(cmd); err != nil {
		master.Close()
		return nil, err
	}
	go func() {
		for s := range resized {
			resize(s)
		}
	}()
	go func() { _, _ = io.Copy(master, os.Stdin) }() // A command need not read its input.
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		pump(os.Stdout, master)
	}()
	return func() { <-drained }, nil
}
