package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"remit/internal/display"

	"remit/internal/redact"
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

func (a *app) printJSON(result any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if a.stdout.terminal {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(result); err != nil {
		return err
	}
	_, err := a.stdout.file.WriteString(redact.VisibleJSON(text.String()))
	return err
}

// present prints a command's result: as JSON, or with render for a person.
func present[T any](a *app, result T, render func(T)) error {
	if a.json {
		return a.printJSON(result)
	}
	render(result)
	return nil
}
