// Package display formats jobs for a person at a terminal. It does no I/O. Its results may hold styles, but
// never an escape sequence from a worker.
package display

import (
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/redact"
)

const (
	// LabelWidth is the width of the left column of a sheet.
	LabelWidth = 11
	// legible is the least width that is worth giving to running text.
	legible = 20
	// bullet begins an item of a list.
	bullet = "- "
)

// Row lays texts out beside a label, wrapped to width unless that is 0. Where
// there is no room for both, the label goes above. Without texts it is empty.
func Row(width int, label string, texts ...string) []string {
	if len(texts) == 0 {
		return nil
	}
	var out []string
	indent := LabelWidth
	if width > 0 && width < LabelWidth+legible {
		out = []string{Faint.Render(label)}
		label, indent = "", 1
	}
	for _, text := range texts {
		for _, line := range Wrap(width-indent, text) {
			out = append(out, Faint.Render(label)+strings.Repeat(" ", max(1, indent-len(label)))+line)
			label = ""
		}
	}
	return out
}

// Wrap breaks text into lines of at most width columns, if that is positive.
// The pieces of a line keep its indentation, or that of its list item.
func Wrap(width int, text string) []string {
	lines := strings.Split(text, "\n")
	if width <= 0 {
		return lines
	}
	var out []string
	for _, line := range lines {
		line = ExpandTabs(line)
		rest := strings.TrimLeft(line, " ")
		indent := line[:min(len(line)-len(rest), width/2)]
		if item, ok := strings.CutPrefix(rest, bullet); ok && width > legible {
			indent, rest = indent+bullet, item
		}
		for piece := range strings.SplitSeq(ansi.Wrap(rest, width-len(indent), ""), "\n") {
			out = append(out, indent+piece)
			indent = strings.Repeat(" ", len(indent))
		}
	}
	return out
}

// ExpandTabs gives each tab a fixed width, so that text can be measured.
func ExpandTabs(text string) string { return strings.ReplaceAll(text, "\t", "    ") }

// Fit cuts a line to width, if that is positive.
func Fit(width int, line string) string {
	if width <= 0 {
		return line
	}
	return ansi.Truncate(line, width, "…")
}

// expendable lists the columns that a narrow table drops, in the order in which it drops them.
var expendable = []string{"ROUND", "VERSION", "AGE", "COST"}

// Table aligns rows under a header, each on a line of at most width columns
// unless that is 0. To keep the last column legible it drops minor ones.
func Table(width int, header []string, rows [][]string) []string {
	const gap = 2
	rows = append([][]string{lists.Map(header, func(title string) string { return Faint.Render(title) })}, rows...)
	last := len(header) - 1
	widths := make([]int, last)
	room := width
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], ansi.StringWidth(row[i])+gap)
		}
		room -= widths[i]
	}
	for _, title := range expendable {
		if i := slices.Index(header[:last], title); i >= 0 && width > 0 && room < legible {
			room += widths[i]
			widths[i] = 0
		}
	}
	return lists.Map(rows, func(row []string) string {
		var line strings.Builder
		for i, cell := range row[:last] {
			if widths[i] > 0 {
				line.WriteString(cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)))
			}
		}
		return Fit(width, strings.TrimRight(line.String()+row[last], " "))
	})
}

// Jobs returns a [Table] of jobs: its header, and then a line for each.
func Jobs(width int, jobs []api.Job) []string {
	return jobTable(width, jobs, func(i int) string { return string(jobs[i].ID) })
}

// jobTable is [Jobs], with name for the first column.
func jobTable(width int, jobs []api.Job, name func(i int) string) []string {
	severalRepos := slices.ContainsFunc(jobs, func(j api.Job) bool { return j.Repo != jobs[0].Repo })
	narrow := width > 0 && width < 3*legible
	var rows [][]string
	for i, j := range jobs {
		title, status, style := Plain(j.Title), Status(j), StateStyle(j.State)
		if severalRepos {
			title = Faint.Render(Plain(filepath.Base(j.Repo))+":") + " " + title
		}
		if narrow {
			status = briefStatus(j)
		}
		title = warningTag(width, j) + title
		if waitsOutLimit(j) {
			style = Caution
			title = resumeTag(j) + title
			if narrow {
				status = string(job.RateLimited) // "queued" would promise a start at any moment.
			}
		}
		rows = append(rows, []string{
			name(i), style.Render(status), fmt.Sprint(j.Round), cost(j.Usage.CostUSD, "-"), Age(j.CreatedAt), title,
		})
	}
	return Table(width, []string{"JOB", "STATE", "ROUND", "COST", "AGE", "TASK"}, rows)
}

func waitsOutLimit(j api.Job) bool { return j.Reason != nil && *j.Reason == job.RateLimited }

// resumeTag says when the limit that j waits for ends, if its provider has said so.
func resumeTag(j api.Job) string {
	if j.ResumeAt == nil {
		return ""
	}
	layout := "15:04"
	if time.Until(*j.ResumeAt) >= 24*time.Hour {
		layout = "Jan 2 15:04"
	}
	return Caution.Render("[until "+j.ResumeAt.Local().Format(layout)+"]") + " "
}

// MostListed is how many files, checks or findings a sheet shows.
const MostListed = 20

// Some renders up to most values, and says how many more there are.
func Some[T any](values []T, most int, render func(T) string) []string {
	out := lists.Map(values[:min(len(values), most)], render)
	if len(values) > most {
		out = append(out, Faint.Render(fmt.Sprintf("and %d more; --json lists all", len(values)-most)))
	}
	return out
}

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

// Patch colours the lines of a patch, and spells out the characters that a
// terminal would hide or obey.
func Patch(patch string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(patch) {
			if !yield(PatchLine(strings.TrimSuffix(line, "\n"))) {
				return
			}
		}
	}
}

// PatchLine is [Patch] for one line, without its end.
func PatchLine(line string) string {
	line = redact.Visible(line)
	for _, kind := range patchStyles {
		if strings.HasPrefix(line, kind.prefix) {
			return kind.style.TabWidth(lipgloss.NoTabConversion).Render(line)
		}
	}
	return line
}

// patchStyles gives a line the style of the first prefix that it has.
var patchStyles = []struct {
	prefix string
	style  lipgloss.Style
}{{"diff ", Strong}, {"--- ", Strong}, {"+++ ", Strong}, {"@@", Busy}, {"+", Good}, {"-", Bad}, {"#", Caution}}
