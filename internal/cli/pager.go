package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"

	"github.com/charmbracelet/colorprofile"

	"remit/internal/debuglog"
)

// page shows what write writes, with styles, through the user's pager. Without
// one that runs, it calls write again for the screen itself. write is to
// return at the first error, which means that the reader has seen enough.
func (s *screen) page(write func(io.Writer) error) error {
	pager, chosen := os.LookupEnv("PAGER")
	if _, err := exec.LookPath("less"); !chosen && err == nil {
		pager = "less"
	}
	if pager == "" || !s.terminal {
		return write(s.styled)
	}
	cmd := exec.Command("sh", "-c", pager)
	cmd.Stdout, cmd.Stderr = s.file, os.Stderr
	// Less is to show colours, and unless it has its own settings, to stay
	// out of the way of a text that fits the screen.
	options, set := os.LookupEnv("LESS")
	if !set {
		options = "-FX"
	}
	cmd.Env = append(os.Environ(), "LESS=-R "+options)

	// Ctrl-C is the pager's. Were Remit to end first, the shell would fight the pager for the terminal.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	pipe, err := cmd.StdinPipe()
	if err != nil {
		return fmt.Errorf("start the pager: %w", err)
	}
	defer debuglog.ToFile()() // It would be written across the pager's view.
	ended := debuglog.Cmd(cmd)
	if err := cmd.Start(); err != nil {
		ended(err)
		return write(s.styled)
	}
	_ = write(&colorprofile.Writer{Forward: pipe, Profile: s.colours})
	pipe.Close()
	ended(cmd.Wait())
	const cannotRun, notFound = 126, 127
	if status := cmd.ProcessState.ExitCode(); status == cannotRun || status == notFound {
		return write(s.styled)
	}
	return nil
}
