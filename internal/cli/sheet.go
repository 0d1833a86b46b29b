package cli

import (
	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/job"
)

// printHeadline names a job, with its title below if that does not fit beside.
func (a *app) printHeadline(j api.Job) {
	name, title := strong.Render(string(j.ID))+"  "+stateStyle(j.State).Render(standing(j)), plain(j.Title)
	if line := name + "  " + title; a.stdout.fit(line) == line {
		a.stdout.Println(line)
		return
	}
	a.stdout.Println(name)
	a.stdout.printLines(display.Wrap(a.stdout.width(), title))
}

// printStarted prints a job that goes on without the command.
func (a *app) printStarted(j api.Job) {
	a.printHeadline(j)
	a.printNext(j.Next)
}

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
