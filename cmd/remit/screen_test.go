package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// A screen is remit on a pseudo-terminal, as a terminal emulator shows it.
type screen struct {
	w    *world
	cmd  *exec.Cmd
	file *os.File
	done chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
	// raw is all that the program wrote.
	raw strings.Builder
}

// screen runs remit on a screen of the given size, with more environment.
func (w *world) screen(columns, rows int, env []string, args ...string) *screen {
	w.t.Helper()
	s := &screen{w: w, cmd: w.command("remit", args...), done: make(chan struct{}), emulator: vt.NewEmulator(columns, rows)}
	s.cmd.Env = append(append([]string{"TERM=xterm-256color"}, w.env...), env...)
	var err error
	s.file, err = pty.StartWithSize(s.cmd, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)})
	w.check(err)
	// The emulator blocks until its answers to queries are read.
	go func() { _, _ = io.Copy(io.Discard, s.emulator) }()
	go func() {
		defer close(s.done)
		_, _ = io.Copy(s, s.file) // It ends with an error when the other side closes.
		_ = s.cmd.Wait()
	}()
	w.t.Cleanup(func() {
		_ = s.cmd.Process.Kill() // It may be gone already.
		s.file.Close()
		s.emulator.InputPipe().(io.Closer).Close()
	})
	return s
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.raw.Write(p)
	return s.emulator.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.emulator.String()
}

// shows waits until the screen matches all the regular expressions at once.
func (s *screen) shows(patterns ...string) {
	s.w.t.Helper()
	s.w.check(eventually(func() error {
		text := s.String()
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
				return fmt.Errorf("the screen does not match %q:\n%s", pattern, text)
			}
		}
		return nil
	}))
}

func (s *screen) press(keys string) {
	s.w.t.Helper()
	_, err := s.file.WriteString(keys)
	s.w.check(err)
}

func (s *screen) resize(columns, rows int) {
	s.w.t.Helper()
	s.mu.Lock()
	s.emulator.Resize(columns, rows)
	s.mu.Unlock()
	s.w.check(pty.Setsize(s.file, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)}))
}

// ends waits for the program to succeed, and returns all that it wrote.
func (s *screen) ends() string {
	s.w.t.Helper()
	if <-s.done; !s.cmd.ProcessState.Success() {
		s.w.t.Fatalf("remit ended with %v:\n%s", s.cmd.ProcessState, s)
	}
	return s.raw.String()
}
