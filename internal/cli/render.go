package cli

import (
	"time"

	"remit/internal/api"
	"remit/internal/display"
)

// These are short names for what nearly every command's output uses.
var (
	strong, faint      = display.Strong, display.Faint
	good, bad, caution = display.Good, display.Bad, display.Caution

	plain, count, age    = display.Plain, display.Count, display.Age
	standing, stateStyle = display.Standing, display.StateStyle
	describeChange       = display.Change
)

const mostListed = display.MostListed

func lines[T any](values []T, most int, render func(T) string) []string {
	return display.Some(values, most, render)
}

func (a *app) row(label string, texts ...string) {
	a.stdout.printLines(display.Row(a.stdout.width(), label, texts...))
}

func (a *app) table(header []string, rows [][]string) {
	a.stdout.printLines(display.Table(a.stdout.width(), header, rows))
}

// printNext ends an output with the command to type next, on one line, so that
// it can be copied.
func (a *app) printNext(next *api.Next) {
	if next != nil {
		a.stdout.Println()
		a.stdout.Println("Next:", strong.Render(next.Command))
	}
}

func moment(t time.Time) string { return t.Local().Format(time.DateTime) }
