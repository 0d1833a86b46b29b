// Package display words and lays out jobs for a person at a terminal. It does
// no I/O. Its results may hold styles, but no escape sequence of a worker's.
package display

import (
	"strings"

	"charm.land/lipgloss/v2"

	"remit/internal/job"
	"remit/internal/redact"
)

// The styles use the terminal's own palette, which suits light and dark alike.
var (
	Strong  = lipgloss.NewStyle().Bold(true)
	Faint   = lipgloss.NewStyle().Faint(true)
	Good    = lipgloss.NewStyle().Foreground(lipgloss.Green)
	Bad     = lipgloss.NewStyle().Foreground(lipgloss.Red)
	Caution = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	Busy    = lipgloss.NewStyle().Foreground(lipgloss.Cyan)
)

// StateStyle returns the style of the words for a state.
func StateStyle(state job.State) lipgloss.Style {
	switch {
	case state.Active():
		return Busy
	case state.Interrupted(), state == job.Discarded:
		return Bad
	case state == job.Ready, state == job.Accepted, state == job.Done:
		return Good
	default:
		return Caution
	}
}

// PatchLine colours one line of a patch, given without its newline, and spells
// out the characters that a terminal would hide or obey.
func PatchLine(line string) string {
	line = redact.Visible(line)
	var style lipgloss.Style
	switch {
	case strings.HasPrefix(line, "diff "), strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "+++ "):
		style = Strong
	case strings.HasPrefix(line, "@@"):
		style = Busy
	case strings.HasPrefix(line, "+"):
		style = Good
	case strings.HasPrefix(line, "-"):
		style = Bad
	case strings.HasPrefix(line, "#"):
		style = Caution
	default:
		return line
	}
	return style.TabWidth(lipgloss.NoTabConversion).Render(line)
}
