package history

import (
	"time"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/store"
)

// An Activity is what a job spends time on: a phase of its work, or a way of not working.
type Activity string

// The activities.
const (
	Queued    Activity = "queued"  // for a slot, its parents or its batch
	Waiting   Activity = "waiting" // for its provider
	Preparing          = Activity(job.Preparing)
	Building           = Activity(job.Building)
	Checking           = Activity(job.Checking)
	Reviewing          = Activity(job.Reviewing)
	Resting   Activity = "resting" // until someone acts

	// betweenSteps is running time that no step claims. It counts for the step before.
	betweenSteps Activity = ""
)

// Activities lists them in the order in which a job meets them.
func Activities() []Activity {
	return []Activity{Queued, Waiting, Preparing, Building, Checking, Reviewing, Resting}
}

// Works reports whether a is running time.
func (a Activity) Works() bool { return a != Queued && a != Waiting && a != Resting }

// Label names a for a legend.
func (a Activity) Label() string {
	if a == Waiting {
		return "waiting for the provider"
	}
	return string(a)
}

// A Span is an unbroken time of one activity.
type Span struct {
	Activity Activity
	From, To time.Time
	round    int
}

// Time returns how long s took. A clock that was set back makes that 0.
func (s Span) Time() time.Duration { return max(0, s.To.Sub(s.From)) }

// spans divides j's time into activities, from its audit events. A turn is audited when it begins, but a run
// of the checks only when it ends.
func spans(j *job.Job, events []api.Event, now time.Time) (all []Span) {
	if len(events) == 0 {
		return nil
	}
	doing, since := Queued, events[0].At
	for _, e := range events {
		s := Span{Activity: doing, From: since, To: e.At, round: e.Detail.Round}
		turn := e.Kind == store.JobTurn && e.Detail.Turn != nil
		switch {
		case !doing.Works():
		case e.Detail.State == job.Lost:
			s.To = since // Nobody saw when its supervisor died.
		case e.Kind == store.JobChecked, e.Kind == store.JobUnion:
			s.Activity = Checking
		case turn && doing == betweenSteps:
			s.Activity = activityOf(e.Detail.Turn.Agent)
		}
		all = append(all, s)
		since = e.At
		switch {
		case e.Kind == store.JobState:
			doing = activityIn(e.Detail.State, e.Detail.Reason)
		case !doing.Works():
		case turn:
			doing = activityOf(e.Detail.Turn.Agent)
		case e.Kind == store.JobSnapshot, e.Kind == store.JobChecked, e.Kind == store.JobVerdict:
			doing = betweenSteps
		}
	}
	switch {
	case j.State == job.Running && doing.Works():
		all = append(all, Span{Activity(j.Phase()), since, now, j.Round.Number})
	case j.Moving():
		all = append(all, Span{activityIn(j.State, j.Reason), since, now, j.Round.Number})
	}
	return all
}

func activityOf(agent job.Agent) Activity {
	if agent == job.Reviewer {
		return Reviewing
	}
	return Building
}

// activityIn returns what a job does first in a state.
func activityIn(state job.State, reason job.Reason) Activity {
	switch {
	case state == job.Running:
		return Preparing
	case state != job.Queued:
		return Resting
	case reason == job.RateLimited:
		return Waiting
	}
	return Queued
}

// A Track is one task's line in a timeline.
type Track struct {
	api.Job
	// Spans are in order, and end with the last thing that the task did or waited for.
	Spans []Span
}

// add appends spans, and joins those of one activity that touch.
func (t *Track) add(spans []Span) {
	for _, s := range spans {
		last := len(t.Spans) - 1
		switch {
		case s.Time() == 0:
		case last >= 0 && t.Spans[last].To.Equal(s.From) && (s.Activity == betweenSteps || s.Activity == t.Spans[last].Activity):
			t.Spans[last].To = s.To
		case s.Activity != betweenSteps:
			t.Spans = append(t.Spans, s)
		}
	}
	// Drop a final rest, so that accepting a job hours later does not stretch the timeline.
	if last := len(t.Spans) - 1; last >= 0 && t.Spans[last].Activity == Resting {
		t.Spans = t.Spans[:last]
	}
}

// Spent returns the time that t's task has spent on a.
func (t Track) Spent(a Activity) (total time.Duration) {
	for _, s := range t.Spans {
		if s.Activity == a {
			total += s.Time()
		}
	}
	return total
}

// Began returns when t's task first ran, or the zero time.
func (t Track) Began() time.Time {
	for _, s := range t.Spans {
		if s.Activity.Works() {
			return s.From
		}
	}
	return time.Time{}
}

// Rested returns when t's task came to rest, or the zero time if it has not.
func (t Track) Rested() time.Time {
	if len(t.Spans) == 0 || t.State.Active() {
		return time.Time{}
	}
	return t.Spans[len(t.Spans)-1].To
}

// A Timeline has the tasks of a batch on one axis.
type Timeline struct {
	From, To time.Time
	Tracks   []Track
}

// TimelineOf builds the timeline of b from each job's audit events. ever holds all the jobs that b has had,
// superseded ones too. A task's track begins with the jobs that its current job has superseded.
func TimelineOf(b api.Batch, ever []*job.Job, events map[job.ID][]api.Event, now time.Time) Timeline {
	byID := map[job.ID]*job.Job{}
	for _, j := range ever {
		byID[j.ID] = j
	}
	var retell func(t *Track, j *job.Job)
	retell = func(t *Track, j *job.Job) {
		if j != nil {
			retell(t, byID[j.Supersedes])
			t.add(spans(j, events[j.ID], now))
		}
	}
	line := Timeline{From: b.Jobs[0].CreatedAt, To: b.Jobs[0].CreatedAt}
	for _, v := range b.Jobs {
		t := Track{Job: v}
		retell(&t, byID[v.ID])
		for _, s := range t.Spans {
			if s.From.Before(line.From) {
				line.From = s.From
			}
			if s.To.After(line.To) {
				line.To = s.To
			}
		}
		line.Tracks = append(line.Tracks, t)
	}
	return line
}

// Length returns the time from t's beginning to its end.
func (t Timeline) Length() time.Duration { return t.To.Sub(t.From) }

// Clock words a moment of t in local time, as exactly as t's length calls for. The zero time is empty.
func (t Timeline) Clock(at time.Time) string {
	switch {
	case at.IsZero():
		return ""
	case t.Length() < 10*time.Minute:
		return at.Local().Format(time.TimeOnly)
	case t.Length() < 24*time.Hour:
		return at.Local().Format("15:04")
	}
	return at.Local().Format("Jan 2 15:04")
}
