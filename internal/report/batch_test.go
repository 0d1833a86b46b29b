package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"remit/internal/api"
	"remit/internal/history"
	"remit/internal/job"
	"remit/internal/lists"
)

// filledBatch returns a batch of n jobs with said in every text. They are ready, blocked and landed in turn.
func filledBatch(said string, n int) Batch {
	b := api.Batch{ID: "b-night"}
	var reports []Report
	for i := range n {
		r := filled(said, 2)
		r.ID, r.Hint = job.ID(fmt.Sprint("job", i)), &said
		r.State = []job.State{job.Ready, job.Blocked, job.Accepted}[i%3]
		r.Next = &api.Next{Command: "remit revise " + string(r.ID)}
		if r.State == job.Accepted {
			r.Landed = &api.Place{Branch: "night"}
		}
		b.Jobs, reports = append(b.Jobs, r.Job), append(reports, r)
	}
	night := history.NightOf(b, func(string) string { return "origin" })
	night.Timeline = history.TimelineOf(b, nil, nil, time.Now())
	return Batch{Night: night, Reports: reports}
}

func TestNoTextChangesTheStructureOfABatch(t *testing.T) {
	expectOneStructure(t, func(said string) (string, error) { return filledBatch(said, 3).Markdown() })
}

func TestABatchOfAnySizeFitsAPullRequest(t *testing.T) {
	for n, timed := range map[int]int{1: 1, 12: 12, 100: 100, 1000: 30} {
		markdown, err := filledBatch(strings.Repeat("word ", 8), n).Markdown()
		if err != nil || len(markdown) > MaxMarkdown {
			t.Fatalf("the report of %d jobs has %d bytes: %v", n, len(markdown), err)
		}
		if !strings.Contains(markdown, "\nremit land b-night") || !strings.Contains(markdown, "## Evidence\n\n") {
			t.Errorf("the report of %d jobs lacks its first command or its last section", n)
		}
		_, timeline, _ := strings.Cut(markdown, "## Timeline")
		timeline, _, _ = strings.Cut(timeline, "## Cost")
		if rows := strings.Count(timeline, "\n| `"); rows < timed {
			t.Errorf("the timeline of %d jobs has %d rows", n, rows)
		}
	}
}

func TestTicksAreRoundAndFew(t *testing.T) {
	from := time.Date(2026, 3, 2, 22, 47, 13, 0, time.Local)
	for length, want := range map[time.Duration]string{
		0:                "",
		20 * time.Second: "22:47:15 22:47:20 22:47:25 22:47:30",
		50 * time.Minute: "22:50 23:00 23:10 23:20 23:30",
		8 * time.Hour:    "00:00 02:00 04:00 06:00",
		20 * time.Hour:   "00:00 03:00 06:00 09:00 12:00 15:00 18:00",
		96 * time.Hour:   "Mar 3 00:00 Mar 4 00:00 Mar 5 00:00 Mar 6 00:00",
	} {
		all := ticks(history.Timeline{From: from, To: from.Add(length)})
		if got := strings.Join(lists.Map(all, func(t tick) string { return t.Label }), " "); got != want {
			t.Errorf("%s has the ticks %q, want %q", length, got, want)
		}
	}
}
