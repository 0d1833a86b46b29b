package cli

import (
	"time"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/job"
)

// These are short names for what nearly every command's output uses.
var (
	strong, faint      = display.Strong, display.Faint
	good, bad, caution = display.Good, display.Bad, display.Caution

	plain, count, age     = display.Plain, display.Count, display.Age
	jobStatus, stateStyle = display.Status, display.StateStyle
	describeChange        = display.Change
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

func (a *app) printWarnings(j api.Job) {
	a.row("Waived", display.Waivers(j)...)
	a.stdout.printLines(display.Warnings(a.stdout.width(), j))
}

// printNext ends an output with the command to type next, on one line, so that
// it can be copied.
func (a *app) printNext(next *api.Next) {
	if next != nil {
		a.stdout.Println()
		a.stdout.Println("Next:", strong.Render(next.Command))
	}
}

func describeCheck(c api.Check) string { return plain(c.Name + ": " + string(c.Run)) }

func moment(t time.Time) string { return t.Local().Format(time.DateTime) }

// printHeadline prints a job's id, status and title. A title that does not fit on the line goes below.
func (a *app) printHeadline(j api.Job) {
	name, title := strong.Render(string(j.ID))+"  "+stateStyle(j.State).Render(jobStatus(j)), plain(j.Title)
	if line := name + "  " + title; a.stdout.fit(line) == line {
		a.stdout.Println(line)
		return
	}
	a.stdout.Println(name)
	a.stdout.printLines(display.Wrap(a.stdout.width(), title))
}

func (a *app) presentJob(j api.Job, err error) error { return present(a, j, err, a.printJob) }

// printJob prints all that a person needs to decide about a job.
func (a *app) printJob(j api.Job) {
	a.printHeadline(j)
	a.stdout.Println()
	a.stdout.printLines(display.Sheet(a.stdout.width(), j))
	// A path that is not wrapped can be copied.
	if j.Ledger != "" {
		a.stdout.printLines(display.Row(0, "Ledger", plain(j.Ledger)))
	}
	if j.State == job.Ready {
		a.row("To read", "remit diff "+string(j.ID))
	}
	a.printNext(j.Next)
}
