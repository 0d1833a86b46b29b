package display

import (
	"cmp"
	"math"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"remit/internal/history"
)

// marks tell the activities apart with or without colours.
var marks = map[history.Activity]struct {
	glyph string
	style lipgloss.Style
}{
	history.Queued: {"·", Faint}, history.Waiting: {"~", Caution}, history.Preparing: {"-", Faint},
	history.Building:  {"█", lipgloss.NewStyle().Foreground(lipgloss.Blue)},
	history.Checking:  {"▒", Busy},
	history.Reviewing: {"░", lipgloss.NewStyle().Foreground(lipgloss.Magenta)},
}

// Timeline draws a bar for each task. For more than [MostListed] tasks it draws a row for each activity
// instead, which shows how many tasks were at it.
func Timeline(width int, t history.Timeline) []string {
	const widest, longestName = 100, 20
	labels := LabelWidth
	many := len(t.Tracks) > MostListed
	if !many {
		for _, track := range t.Tracks {
			labels = max(labels, min(longestName, ansi.StringWidth(Plain(*track.TaskID)))+1)
		}
	}
	c := chart{Timeline: t, labels: labels, cells: max(10, min(cmp.Or(width, 80), widest)-labels)}
	from, to := t.Clock(t.From), t.Clock(t.To)
	axis := from + " " + strings.Repeat("─", max(0, c.cells-len(from)-len(to)-2)) + " " + to
	out := []string{Fit(width, Faint.Render(c.label("Timeline")+axis))}
	if many {
		return append(out, c.activityRows()...)
	}
	for _, track := range t.Tracks {
		out = append(out, strings.TrimRight(c.label(Plain(*track.TaskID))+c.bar(track), " "))
	}
	var legend []string
	for _, a := range history.Activities() {
		if mark, drawn := marks[a]; drawn {
			// A no-break space keeps each mark with its word.
			legend = append(legend, mark.style.Render(mark.glyph)+"\u00a0"+Faint.Render(string(a)))
		}
	}
	return append(out, Wrap(width, c.label("")+strings.Join(legend, " "))...)
}

// A chart is a timeline cut into cells of equal time.
type chart struct {
	history.Timeline
	labels, cells int
}

func (c chart) label(text string) string {
	text = Fit(c.labels-1, text)
	return text + strings.Repeat(" ", c.labels-ansi.StringWidth(text))
}

// within returns how much of one cell's time a track has spent on a.
func (c chart) within(cell int, track history.Track, a history.Activity) (total time.Duration) {
	each := c.Length() / time.Duration(c.cells)
	from := each * time.Duration(cell)
	for _, s := range track.Spans {
		if s.Activity == a {
			total += max(0, min(s.To.Sub(c.From), from+each)-max(s.From.Sub(c.From), from))
		}
	}
	return total
}

// bar marks each cell with the activity that took most of its time. Work takes precedence over waiting, or a
// short job in a long night would not show.
func (c chart) bar(track history.Track) string {
	var bar strings.Builder
	for cell := range c.cells {
		best, most := history.Resting, time.Duration(0)
		for _, a := range history.Activities() {
			spent := c.within(cell, track, a)
			if spent > 0 && a != history.Resting && (spent > most || a.Works() && !best.Works()) {
				best, most = a, spent
			}
		}
		if mark, drawn := marks[best]; drawn {
			bar.WriteString(mark.style.Render(mark.glyph))
		} else {
			bar.WriteByte(' ')
		}
	}
	return bar.String()
}

// activityRows returns a row for each activity that occurs, scaled to its own peak.
func (c chart) activityRows() (rows []string) {
	levels := []rune(" ▁▂▃▄▅▆▇")
	for _, a := range history.Activities() {
		spent, peak := make([]time.Duration, c.cells), time.Duration(0)
		for cell := range spent {
			for _, track := range c.Tracks {
				spent[cell] += c.within(cell, track, a)
			}
			peak = max(peak, spent[cell])
		}
		mark, drawn := marks[a]
		if peak == 0 || !drawn {
			continue
		}
		var row []rune
		for _, d := range spent {
			row = append(row, levels[int(math.Ceil(float64(d)/float64(peak)*float64(len(levels)-1)))])
		}
		rows = append(rows, c.label(string(a))+mark.style.Render(strings.TrimRight(string(row), " ")))
	}
	return rows
}
