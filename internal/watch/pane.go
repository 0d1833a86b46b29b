package watch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/redact"
)

// A tab is one way to look at a job.
type tab int

const (
	summaryTab tab = iota
	stepsTab
	diffTab
	tabs // how many there are
)

var tabNames = [tabs]string{"Summary", "Steps", "Diff"}

// A pane is the scrollable part of the screen.
type pane struct {
	job   job.ID
	tab   tab
	lines []string
	// source and width are what a log or a diff was laid out from.
	source text
	width  int

	top int
	// following keeps the end in sight as the lines grow.
	following bool
}

// first returns the index of the first line that a window of height shows.
func (p *pane) first(height int) int {
	last := max(0, len(p.lines)-height)
	if p.following {
		return last
	}
	return min(p.top, last)
}

func (p *pane) scroll(by, height int) {
	p.top = max(0, p.first(height)+by)
	p.following = p.tab == stepsTab && p.top >= len(p.lines)-height
}

// fillPane lays out the current tab of the selected job.
func (m *model) fillPane() {
	j, ok := m.job()
	if !ok {
		return
	}
	if m.pane.job != j.ID || m.pane.tab != m.tab {
		m.pane = pane{job: j.ID, tab: m.tab, following: m.tab == stepsTab}
	}
	switch m.tab {
	case stepsTab:
		m.pane.show(m.log.text, version{job: j.ID}, m.width, stepLines)
	case diffTab:
		m.pane.show(m.diff.text, diffVersion(j), m.width, diffLines)
	default:
		m.pane.lines = m.summary(j)
	}
}

// show lays out t, if it is of the wanted version and has not been laid out.
// Long lines are folded, so that no part of a change is out of sight.
func (p *pane) show(t text, want version, width int, render func(text) []string) {
	switch {
	case t.of != want:
		p.lines, p.source = []string{display.Faint.Render("Reading…")}, text{}
	case t.err != nil:
		p.lines, p.source = display.Wrap(width, errorText(t.err)), text{}
	case t != p.source || width != p.width:
		p.lines, p.source, p.width = nil, t, width
		for _, line := range render(t) {
			p.lines = append(p.lines, fold(width, display.ExpandTabs(line))...)
		}
	}
}

// fold breaks a line at width. Each piece has the style that the line begins
// and ends with, if any, since it may be shown without the others.
func fold(width int, line string) []string {
	pieces := strings.Split(ansi.Hardwrap(line, width, true), "\n")
	if len(pieces) > 1 && strings.HasSuffix(line, ansi.ResetStyle) {
		style, _, _, _ := ansi.DecodeSequence(line, ansi.NormalState, nil)
		for i, piece := range pieces {
			pieces[i] = style + piece + ansi.ResetStyle
		}
	}
	return pieces
}

func stepLines(t text) (lines []string) {
	if t.cut {
		lines = append(lines, display.Caution.Render(fmt.Sprintf("This is the end of the log; remit logs %s prints all of it.", t.of.job)))
	} else if t.body == "" {
		lines = append(lines, "No steps yet.")
	}
	for line := range strings.Lines(t.body) {
		step, ok := display.Step(line)
		if !ok {
			step = display.Faint.Render(redact.Printable(strings.TrimSuffix(line, "\n")))
		}
		lines = append(lines, step)
	}
	return lines
}

func diffLines(t text) (lines []string) {
	for line := range strings.Lines(t.body) {
		lines = append(lines, display.PatchLine(strings.TrimSuffix(line, "\n")))
	}
	if t.body == "" {
		return []string{"No change so far. It is taken when the builder ends a turn."}
	}
	if t.cut {
		note := []string{display.Caution.Render(fmt.Sprintf("This is the start of the diff; remit diff %s prints all of it.", t.of.job))}
		return slices.Concat(note, lines, note)
	}
	return lines
}

// summary returns the job's sheet, and above it the latest steps while it runs.
func (m *model) summary(j api.Job) []string {
	var steps []string
	if j.State.Active() && m.log.of.job == j.ID {
		steps = latestSteps(m.log.body, m.width-display.LabelWidth)
	}
	lines := slices.Concat(display.Row(m.width, "Task", display.Plain(j.Title)), display.Row(m.width, "Steps", steps...), display.Sheet(m.width, j))
	hasKey := slices.ContainsFunc(offers, func(o offer) bool { return o.verb != job.VerbStop && o.suits(j) })
	if j.Next != nil && !hasKey && !j.State.Active() {
		lines = append(lines, display.Row(m.width, "Next", j.Next.Command)...)
	}
	return lines
}

func latestSteps(log string, width int) (steps []string) {
	const most = 5
	for _, line := range slices.Backward(strings.Split(log, "\n")) {
		if step, ok := display.Step(line); ok {
			steps = slices.Insert(steps, 0, display.Fit(width, step))
		}
		if len(steps) == most {
			break
		}
	}
	return steps
}

// errorText words an error, with its hint.
func errorText(err error) string {
	failure := fault.From(err)
	words := display.Bad.Render("error:") + " " + redact.Printable(failure.Message)
	if failure.Hint != "" {
		words += "\n" + display.Faint.Render("hint:") + " " + redact.Printable(failure.Hint)
	}
	return words
}
