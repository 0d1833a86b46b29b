package report

import (
	"fmt"
	"slices"
	"time"

	"remit/internal/history"
	"remit/internal/lists"
)

// A tick is a round time on the axis of a timeline, placed in percent of its length.
type tick struct{ X, Label string }

// steps are the round distances between ticks, below a day.
var steps = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

// ticks returns a few round times within t.
func ticks(t history.Timeline) (all []tick) {
	const most, day = 7, 24 * time.Hour
	step := (t.Length()/most + day).Truncate(day)
	if i := slices.IndexFunc(steps, func(d time.Duration) bool { return d*most >= t.Length() }); i >= 0 {
		step = steps[i]
	}
	// Truncate counts in UTC, which is not a whole number of steps from every zone.
	_, seconds := t.From.Local().Zone()
	offset := time.Duration(seconds) * time.Second
	for at := t.From.Add(offset).Truncate(step).Add(step - offset); at.Before(t.To); at = at.Add(step) {
		all = append(all, tick{percent(at.Sub(t.From), t.Length()), t.Clock(at)})
	}
	return all
}

// A block is a span of a track, placed in percent of the timeline's length.
type block struct {
	Activity        history.Activity
	X, Width, Title string
}

// Blocks places the spans of a track.
func (p batchPage) Blocks(track history.Track) []block {
	t := p.Timeline
	return lists.Map(track.Spans, func(s history.Span) block {
		// A minute's work in a long night is still to be seen.
		width := max(s.Time(), t.Length()/500)
		title := fmt.Sprintf("%s from %s, for %s", s.Activity.Label(), t.Clock(s.From), duration(s.Time()))
		return block{s.Activity, percent(s.From.Sub(t.From), t.Length()), percent(width, t.Length()), title}
	})
}

// Legend lists the activities that the timeline draws.
func (p batchPage) Legend() []history.Activity {
	return lists.Filter(history.Activities(), func(a history.Activity) bool {
		return a != history.Resting && slices.ContainsFunc(p.Timeline.Tracks, func(t history.Track) bool { return t.Spent(a) > 0 })
	})
}
