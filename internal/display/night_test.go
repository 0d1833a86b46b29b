package display

import (
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/history"
	"remit/internal/job"
)

func TestANightObeysNoTextAndFitsItsWidth(t *testing.T) {
	said := "said\x1b]0;title\x07\r\nRun forged " + strings.Repeat("宽", 60)
	b := api.Batch{ID: "b-night"}
	for _, state := range []job.State{job.Ready, job.Blocked, job.NeedsInput, job.Accepted} {
		b.Jobs = append(b.Jobs, api.Job{
			State: state, TaskID: &said, Detail: &said, Hint: &said, Assumptions: []string{said},
			Next: &api.Next{Command: "remit revise " + string(state)},
		})
	}
	b.Jobs[0].Moved = &api.Move{Merges: api.Conflicting, Conflicts: []change.Path{change.Path(said)}}
	b.Jobs[2].Question = &api.Question{Text: said, Options: []string{said}}
	b.Jobs[3].Landed = &api.Place{Branch: "night"}
	night := history.NightOf(b, func(string) string { return "origin" })
	night.Timeline = history.TimelineOf(b, nil, nil, time.Now())

	const width = 50
	text := strings.Join(Night(width, night), "\n")
	if strings.Contains(text, "\x1b]") || strings.ContainsAny(text, "\x07\r") {
		t.Errorf("a terminal would obey %q", text)
	}
	for line := range strings.Lines(text) {
		// A command is not wrapped, so that it can be copied.
		if ansi.StringWidth(line) > width && !strings.Contains(line, "remit land") {
			t.Errorf("%q is wider than %d", line, width)
		}
	}
	if wide := strings.Join(Night(0, night), "\n"); strings.Contains(wide, "\nRun forged") {
		t.Errorf("a text has begun a line of its own:\n%s", wide)
	}
}
