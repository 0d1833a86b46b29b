package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"remit/internal/api"
	"remit/internal/debuglog"
	"remit/internal/display"
	"remit/internal/redact"
)

// A screen is stdout or stderr. It drops styles if the file is not a terminal or NO_COLOR is set. On a
// terminal it can keep a status line below the output.
type screen struct {
	file     *os.File
	styled   io.Writer
	terminal bool
	colours  colorprofile.Profile

	mu        sync.Mutex
	hasStatus bool
}

func newScreen(f *os.File) *screen {
	s := &screen{file: f, terminal: term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb", colours: colorprofile.NoTTY}
	if s.terminal && os.Getenv("NO_COLOR") == "" {
		s.colours = colorprofile.Env(os.Environ())
	}
	s.styled = &colorprofile.Writer{Forward: f, Profile: s.colours}
	return s
}

// width returns the number of columns, or 0 if lines have no limit.
func (s *screen) width() int {
	if width, _, err := term.GetSize(int(s.file.Fd())); s.terminal && err == nil {
		return width
	}
	return 0
}

// fit cuts a line to the screen's width.
func (s *screen) fit(line string) string { return display.Fit(s.width()-1, line) }

// Println prints a line, in place of the status line if there is one.
func (s *screen) Println(parts ...any) {
	s.Status("")
	fmt.Fprintln(s.styled, parts...)
}

func (s *screen) printLines(lines []string) {
	for _, line := range lines {
		s.Println(line)
	}
}

// Status redraws the status line of a terminal. An empty line removes it.
func (s *screen) Status(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.terminal || line == "" && !s.hasStatus {
		return
	}
	fmt.Fprint(s.file, "\r"+ansi.EraseEntireLine)
	fmt.Fprint(s.styled, s.fit(line))
	s.hasStatus = line != ""
}

func printJSON[T api.Output](a *app, result T) error {
	var indent string
	if a.stdout.terminal {
		indent = "  "
	}
	text, err := encodeJSON(result, indent)
	if err == nil {
		_, err = a.stdout.file.WriteString(text)
	}
	return err
}

// encodeJSON returns a text that is safe for a terminal, and ends with a newline.
func encodeJSON(value any, indent string) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return redact.VisibleJSON(text.String()), err
}

// present ends a command: with err if there is one, and else by printing its
// result, as JSON or with render for a person.
func present[T api.Output](a *app, result T, err error, render func(T)) error {
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a, result)
	}
	render(result)
	return nil
}

// presenting is the action of a command that presents what one call returns.
func presenting[T api.Output](a *app, render func(T), call func(context.Context, []string) (T, error)) action {
	return a.action(func(ctx context.Context, args []string) error {
		result, err := call(ctx, args)
		return present(a, result, err, render)
	})
}

// page shows lines through the user's pager. It prints them directly if the screen is not a terminal, or no
// pager can run.
func (s *screen) page(lines iter.Seq[string]) error {
	write := func(w io.Writer) error {
		for line := range lines {
			if _, err := fmt.Fprintln(w, line); err != nil {
				return err // The reader has seen enough.
			}
		}
		return nil
	}
	pager, chosen := os.LookupEnv("PAGER")
	if _, err := exec.LookPath("less"); !chosen && err == nil {
		pager = "less"
	}
	if pager == "" || !s.terminal {
		return write(s.styled)
	}
	cmd := exec.Command("sh", "-c", pager)
	cmd.Stdout, cmd.Stderr = s.file, os.Stderr
	// -R lets less show colours. Unless the user has set options, -FX makes it exit if the text fits the
	// screen.
	options, set := os.LookupEnv("LESS")
	if !set {
		options = "-FX"
	}
	cmd.Env = append(os.Environ(), "LESS=-R "+options)

	// Leave Ctrl-C to the pager. If Remit ended first, the shell and the pager would both read the terminal.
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
