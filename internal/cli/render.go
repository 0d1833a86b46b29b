package cli

import (
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"remit/internal/job"
	"remit/internal/redact"
	"remit/internal/service"
)

// labelWidth is the width of the left column of a sheet.
const labelWidth = 11

// row prints lines under a label, wrapped to the terminal. It prints nothing
// if there are none.
func (a *app) row(label string, lines ...string) {
	for _, text := range lines {
		if width := a.stdout.width() - labelWidth; width >= 20 {
			text = ansi.Wrap(text, width, "")
		}
		for line := range strings.SplitSeq(text, "\n") {
			a.stdout.Println(faint.Render(label) + strings.Repeat(" ", max(1, labelWidth-len(label))) + line)
			label = ""
		}
	}
}

// table prints rows in aligned columns, each cut to the terminal's width.
func (a *app) table(header []string, rows [][]string) {
	styled := make([]string, len(header))
	for i, title := range header {
		styled[i] = faint.Render(title)
	}
	rows = append([][]string{styled}, rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)+2))
		}
		a.stdout.Println(a.stdout.fit(strings.TrimRight(line.String(), " ")))
	}
}

// printNext ends an output with the command to type next, on one line, so that
// it can be copied.
func (a *app) printNext(next *service.Next) {
	if next != nil {
		a.stdout.Println()
		a.stdout.Println("Next:", strong.Render(next.Command))
	}
}

// standing returns a job's phase while it runs, and else its state and reason.
func standing(j service.Job) string {
	switch {
	case j.Phase != nil:
		return string(*j.Phase)
	case j.Reason != nil:
		return fmt.Sprintf("%s (%s)", j.State, *j.Reason)
	case j.State == job.Accepted && j.AppliedAt != nil:
		return "accepted, applied"
	}
	return string(j.State)
}

func stateStyle(state job.State) lipgloss.Style {
	switch statusOfState(state) {
	case exitOK:
		return good
	case exitNeedsYou, exitRefused:
		return caution
	case exitOutOfTime:
		return busy
	default:
		return bad
	}
}

func usage(u service.Usage) string {
	return fmt.Sprintf("%s · %s · %s", count(u.Steps, "step"), elapsed(u.Seconds), cost(u.CostUSD))
}

func elapsed(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

func cost(usd *float64) string {
	if usd == nil {
		return "cost unknown"
	}
	return fmt.Sprintf("$%.2f", *usd)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// age says roughly how long ago t was.
func age(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", int(max(0, d.Seconds())))
	case d < time.Hour:
		return fmt.Sprintf("%dm", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", int(d.Hours()))
	default:
		return fmt.Sprintf("%dd", int(d.Hours()/24))
	}
}

func moment(t time.Time) string { return t.Local().Format(time.DateTime) }

// lines renders up to most values, and says how many more there are.
func lines[T any](values []T, most int, render func(T) string) []string {
	var out []string
	for _, v := range values[:min(len(values), most)] {
		out = append(out, render(v))
	}
	if len(values) > most {
		out = append(out, faint.Render(fmt.Sprintf("and %d more; --json lists all", len(values)-most)))
	}
	return out
}

// plain makes text from outside Remit safe to print on one line.
func plain(text string) string { return strings.ReplaceAll(redact.Printable(text), "\n", " ") }
