package cli

import (
	"bufio"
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
	"remit/internal/fault"
	"remit/internal/redact"
	"remit/internal/service"
	"remit/internal/store"
)

// A screen is one of the two outputs. It drops styles where the file is no
// terminal or NO_COLOR is set, and on a terminal can keep a status line last.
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

// page shows lines, with styles, through the user's pager, or without one that
// runs on the screen itself.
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

// interactive reports whether a person can be asked.
func (a *app) interactive() bool {
	return term.IsTerminal(int(a.stdin.Fd())) && term.IsTerminal(int(a.stderr.file.Fd()))
}

// ask reads a line from the terminal. It is empty if none was given.
func (a *app) ask(ctx context.Context, prompt string) string {
	fmt.Fprint(a.stderr.styled, prompt)
	lines := make(chan string, 1)
	go func() {
		line, err := bufio.NewReader(a.stdin).ReadString('\n')
		if err != nil {
			line = "" // Ctrl-D withdraws what was typed.
		}
		lines <- line
	}()
	var line string
	select {
	case line = <-lines:
	case <-ctx.Done():
	}
	if line == "" {
		a.stderr.Println()
	}
	return strings.TrimSpace(line)
}

func (a *app) confirm(ctx context.Context, question string) bool {
	answer := strings.ToLower(a.ask(ctx, question+" [y/N] "))
	return answer == "y" || answer == "yes"
}

// asOwnerIfNeeded calls do. If that turns out to be the owner's to do and a
// person is there, it asks them, and calls do again with their consent.
func asOwnerIfNeeded[T any](ctx context.Context, a *app, do func(service.Caller) (T, error)) (T, error) {
	c := a.caller()
	result, err := do(c)
	if !service.NeedsConsent(err) || !a.interactive() {
		return result, err
	}
	a.stderr.Println(caution.Render("remit:"), fault.From(err).Message)
	if !a.confirm(ctx, "Do it, as the owner?") {
		return result, fault.New(fault.OwnerRequired, "not confirmed").WithHint("what needed the owner was not done")
	}
	c.Owner = store.ByTerminal
	return do(c)
}

// askQuestion puts a worker's question to the person at the terminal, and returns
// their answer, or "" if there is none. A number picks an option.
func (a *app) askQuestion(ctx context.Context, q api.Question) string {
	if a.json || !a.interactive() {
		return ""
	}
	a.stderr.Println()
	a.stderr.Println(caution.Render("The worker asks:"), q.Text)
	for _, option := range display.Options(q) {
		a.stderr.Println("  " + option)
	}
	return a.ask(ctx, "Your answer (empty to leave it waiting): ")
}
