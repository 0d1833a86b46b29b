package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/store"
)

func TestATrackRetellsTheNight(t *testing.T) {
	dusk := time.Date(2026, 3, 2, 22, 0, 0, 0, time.UTC)
	at := func(minute int, kind store.EventKind, d api.Detail) api.Event {
		return api.Event{At: dusk.Add(time.Duration(minute) * time.Minute), Kind: kind, Detail: d}
	}
	state := func(minute int, s job.State, r job.Reason) api.Event {
		return at(minute, store.JobState, api.Detail{State: s, Reason: r})
	}
	turn := func(minute int, agent job.Agent) api.Event {
		return at(minute, store.JobTurn, api.Detail{Turn: &api.Turn{Agent: agent}})
	}
	first := &job.Job{ID: "first", State: job.Accepted}
	second := &job.Job{ID: "second", State: job.Accepted, Supersedes: first.ID}
	events := map[job.ID][]api.Event{
		first.ID: {
			at(0, store.JobStarted, api.Detail{}), state(5, job.Running, ""), turn(6, job.Builder),
			state(10, job.Queued, job.RateLimited), state(70, job.Queued, ""), state(130, job.Running, ""), turn(130, job.Builder),
			at(140, store.JobSnapshot, api.Detail{}), at(143, store.JobChecked, api.Detail{}), turn(143, job.Reviewer),
			at(150, store.JobVerdict, api.Detail{}), state(151, job.Ready, ""), state(600, job.Accepted, ""),
		},
		second.ID: {
			state(610, job.Running, ""), at(612, store.JobChecked, api.Detail{}),
			state(612, job.Ready, ""), state(900, job.Accepted, ""),
		},
	}
	b := api.Batch{Jobs: []api.Job{{ID: second.ID, CreatedAt: dusk.Add(610 * time.Minute)}}}
	line := TimelineOf(b, []*job.Job{first, second}, events, dusk.Add(48*time.Hour))

	got := lists.Map(line.Tracks[0].Spans, func(s Span) string { return fmt.Sprint(s.Activity, " ", s.Time().Minutes()) })
	const want = "queued 5, preparing 1, building 4, waiting 60, queued 60, building 10, checking 3, reviewing 8, checking 2"
	if strings.Join(got, ", ") != want || line.Length() != 612*time.Minute {
		t.Errorf("in %s it spent %q, want %s", line.Length(), got, want)
	}
}
