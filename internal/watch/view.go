package watch

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/redact"
)

// marker points at the selected job, with or without colours.
const marker = "> "

func (m *model) layOutJobs() {
	m.header, m.rows = display.GroupedJobs(max(1, m.width-len(marker)), m.jobs)
}

// View stacks the list, the tab bar, the pane and the footer. When there is no
// room for all, the pane gives way first and the footer last.
func (m *model) View() tea.View {
	v := tea.View{AltScreen: true}
	if m.width <= 0 || m.height <= 0 {
		return v
	}
	footer := m.footer()
	lines := m.jobList()
	if len(m.jobs) > 0 {
		height := m.paneHeight()
		first := m.pane.first(height)
		lines = slices.Concat(lines, []string{m.tabBar()}, m.pane.lines[first:min(first+height, len(m.pane.lines))])
	}
	body := make([]string, m.height-len(footer))
	copy(body, lines)
	fit := func(line string) string { return display.Fit(m.width, line) }
	v.Content = strings.Join(lists.Map(append(body, footer...), fit), "\n")
	if m.dialog != nil && m.dialog.input != nil {
		_, column := m.dialog.input.view(m.width)
		v.Cursor = tea.NewCursor(column, max(0, m.height-2))
	}
	return v
}

func (m *model) paneHeight() int { return max(0, m.height-len(m.jobList())-1-len(m.footer())) }

// jobList returns the jobs around the selected one, in a third of the screen.
func (m *model) jobList() []string {
	switch {
	case m.jobs == nil:
		return []string{display.Faint.Render("Reading…")}
	case len(m.jobs) == 0:
		return display.Wrap(m.width, `No jobs yet. Start one with remit run "…", and it will show here.`)
	}
	selected := slices.IndexFunc(m.rows, func(r display.GroupedRow) bool { return r.Job == m.selected })
	shown := min(len(m.rows), max(1, m.height/3-1))
	first := max(0, min(selected-shown/2, len(m.rows)-shown))
	rows := slices.Clone(m.rows[first : first+shown])
	if top := rows[0]; top.Batch != "" && first != selected {
		// A batch keeps its heading while its tasks scroll by.
		rows[0] = m.rows[slices.IndexFunc(m.rows, func(r display.GroupedRow) bool { return r.Batch == top.Batch })]
	}
	blank := strings.Repeat(" ", len(marker))
	var lines []string
	if m.height >= 8 {
		header := blank + m.header
		if shown < len(m.rows) {
			header = m.spread(header, " ", display.Faint.Render(fmt.Sprintf("%d of %d", m.index(m.selected)+1, len(m.jobs))))
		}
		lines = append(lines, header)
	}
	for _, row := range rows {
		mark := blank
		if row.Job == m.selected {
			mark = display.Strong.Render(marker)
		}
		lines = append(lines, mark+row.Text)
	}
	return lines
}

func (m *model) tabBar() string {
	var bar strings.Builder
	for t, name := range tabNames {
		if tab(t) == m.tab {
			bar.WriteString(display.Strong.Render("[" + name + "]"))
		} else {
			bar.WriteString(display.Faint.Render(" " + name + " "))
		}
	}
	j, _ := m.job()
	return m.spread(bar.String()+" ", "─", " "+display.Progress(j), " "+display.Cost(j.Usage), "")
}

// spread returns a full line: left, then fill repeated, then the first of endings that fits. If none fits, it
// returns left.
func (m *model) spread(left, fill string, endings ...string) string {
	for _, right := range endings {
		if gap := m.width - ansi.StringWidth(left+right); gap > 0 {
			return left + display.Faint.Render(strings.Repeat(fill, gap)) + right
		}
	}
	return left
}

// footer returns a rule, the dialog or notice if there is one, and the keys.
func (m *model) footer() []string {
	var message string
	last := []string{m.keyLine()}
	switch {
	case m.dialog != nil:
		message = m.dialog.question
		if m.dialog.input != nil {
			line, _ := m.dialog.input.view(m.width)
			last = slices.Insert(last, 0, line)
		}
	case m.notice != "":
		message = m.notice
	case m.listErr != nil:
		message = errorText(m.listErr)
	}
	var lines []string
	if message != "" {
		lines = display.Wrap(m.width, message)
	}
	if most := max(1, m.height*2/3-len(last)); len(lines) > most {
		// Cut the middle, since the end has the options, the question or the hint.
		lines = slices.Concat([]string{lines[0] + " …"}, lines[len(lines)-most+1:])
	}
	lines = append(lines, last...)
	if m.height >= 8 {
		lines = slices.Insert(lines, 0, m.rule(len(lines)+1))
	}
	return lines[max(0, len(lines)-m.height):]
}

// rule returns the line between the pane and a footer of the given height. It shows the totals if there are
// several jobs, and the scroll position if the pane overflows.
func (m *model) rule(footer int) string {
	var position string
	if height := m.height - len(m.jobList()) - 1 - footer; height > 0 && len(m.pane.lines) > height {
		first := m.pane.first(height)
		position = display.Faint.Render(fmt.Sprintf(" %d-%d of %d", first+1, first+height, len(m.pane.lines)))
	}
	if len(m.jobs) > 1 {
		for _, used := range []string{display.Used(m.usage), display.Cost(m.usage)} {
			totals := display.Faint.Render("─") + fmt.Sprintf(" %d jobs · %s ", len(m.jobs), used)
			if ansi.StringWidth(totals+position) < m.width {
				return m.spread(totals, "─", position)
			}
		}
	}
	return m.spread("", "─", position, "")
}

// keyLine names the keys that do something now, as many as fit.
func (m *model) keyLine() string {
	key := func(name, does string) string { return display.Strong.Render(name) + " " + does }
	join := func(keys ...string) string { return strings.Join(keys, "  ") }
	switch {
	case m.dialog == nil:
	case m.dialog.input == nil:
		return join(key("y", "yes"), key("n", "no"))
	default:
		return join(key("enter", "send"), key("esc", "cancel"))
	}
	j, ok := m.job()
	if !ok {
		return key("q", "quit")
	}
	var verbs []string
	for _, o := range offers {
		if o.suits(j) && !m.acting {
			verbs = append(verbs, key(o.key, string(o.verb)))
		}
	}
	moves := []string{key("↑↓", "job"), key("←→", "view"), key("j/k/space", "scroll")}
	for {
		line := join(slices.Concat(verbs, moves, []string{key("?", "keys"), key("q", "quit")})...)
		switch {
		case ansi.StringWidth(line) <= m.width, len(moves) == 0 && len(verbs) <= 1:
			return line
		case len(moves) < 3 && len(verbs) > 3:
			verbs = verbs[:len(verbs)-1] // The way to the diff matters more than the rarer verbs.
		case len(moves) > 0:
			moves = moves[:len(moves)-1]
		default:
			verbs = verbs[:len(verbs)-1]
		}
	}
}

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

func diffLines(t text) []string {
	lines := slices.Collect(display.Patch(t.body))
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
	const mostSteps = 5
	var steps []string
	if j.State.Active() && m.log.of.job == j.ID {
		for _, line := range slices.Backward(strings.Split(m.log.body, "\n")) {
			if len(steps) == mostSteps {
				break
			}
			if step, ok := display.Step(line); ok {
				steps = slices.Insert(steps, 0, display.Fit(m.width-display.LabelWidth, step))
			}
		}
	}
	lines := display.Row(m.width, "Task", display.Plain(j.Title))
	if j.Batch != nil {
		lines = append(lines, display.Row(m.width, "Job", string(j.ID))...) // The list has only its task's id.
	}
	lines = slices.Concat(lines, display.Row(m.width, "Steps", steps...), display.Sheet(m.width, j))
	hasKey := slices.ContainsFunc(offers, func(o offer) bool { return o.advances() && o.suits(j) })
	if j.Next != nil && !hasKey && !j.State.Active() {
		lines = append(lines, display.Row(m.width, "Next", j.Next.Command)...)
	}
	return lines
}

// errorText words an error, with its hint.
func errorText(err error) string { return display.Error("error:", api.ErrorOf(err)) }
