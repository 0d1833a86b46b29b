package watch

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"remit/internal/display"
)

// An input is one line of text that is being typed. Bubbles has a richer one,
// but its clipboard searches PATH at the start of every command.
type input struct {
	text   []rune
	cursor int
	// optional is true if it may be sent empty.
	optional bool
}

func (in *input) complete() bool { return in.optional || in.String() != "" }

func (in *input) String() string { return strings.TrimSpace(string(in.text)) }

func (in *input) insert(text string) {
	runes := []rune(display.Plain(strings.ReplaceAll(text, "\r", "\n")))
	in.text = slices.Insert(in.text, in.cursor, runes...)
	in.cursor += len(runes)
}

func (in *input) erase(from, to int) {
	from = max(0, from)
	in.text = slices.Delete(in.text, from, min(to, len(in.text)))
	in.cursor = from
}

func (in *input) press(key tea.KeyPressMsg) {
	if key.Text != "" {
		in.insert(key.Text)
		return
	}
	switch key.String() {
	case "left", "ctrl+b":
		in.cursor = max(0, in.cursor-1)
	case "right", "ctrl+f":
		in.cursor = min(len(in.text), in.cursor+1)
	case "home", "ctrl+a":
		in.cursor = 0
	case "end", "ctrl+e":
		in.cursor = len(in.text)
	case "backspace", "ctrl+h":
		in.erase(in.cursor-1, in.cursor)
	case "delete":
		in.erase(in.cursor, in.cursor+1)
	case "ctrl+u":
		in.erase(0, in.cursor)
	case "ctrl+w":
		before := strings.TrimRight(string(in.text[:in.cursor]), " ")
		in.erase(len([]rune(before[:strings.LastIndex(before, " ")+1])), in.cursor)
	}
}

// view returns the part of the line around the cursor, and the cursor's column.
func (in *input) view(width int) (line string, column int) {
	const prompt = "> "
	column = len(prompt) + ansi.StringWidth(string(in.text[:in.cursor]))
	hidden := max(0, column-width+1)
	return ansi.Cut(prompt+string(in.text), hidden, hidden+width), column - hidden
}
