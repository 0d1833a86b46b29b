package job

import (
	"slices"
	"testing"
	"time"

	"remit/internal/contract"
)

func patientWorld(t *testing.T, patience time.Duration) *world {
	t.Helper()
	return newWorld(t, func(p *contract.Policy) { p.Limits.Patience = contract.Duration(patience) })
}

// refuse has a job in line meet f in a turn, and reports whether it waits.
func (w *world) refuse(j *Job, f ProviderFault) bool {
	w.t.Helper()
	w.begin(j)
	w.must(j, turn(Builder))
	e, waits := j.WaitOut("login", f, w.now)
	if waits {
		w.must(j, e)
	}
	return waits
}

func TestWhatPatienceWaitsFor(t *testing.T) {
	const never = -1
	for _, tt := range []struct {
		kind                  FaultKind
		reset, patience, want time.Duration
	}{
		{RateLimit, time.Hour, 8 * time.Hour, time.Hour},
		{RateLimit, time.Hour, time.Hour, time.Hour},
		{RateLimit, time.Hour, time.Minute, never},
		{RateLimit, time.Hour, 0, never},
		{RateLimit, 0, time.Hour, 30 * time.Second},
		{RateLimit, -time.Second, time.Hour, 30 * time.Second},
		{Overload, 0, 5 * time.Second, 5 * time.Second},
		{Overload, 0, 0, never},
		{Quota, 0, time.Hour, never},
		{BadLogin, 0, time.Hour, never},
		{BadRequest, 0, time.Hour, never},
		{Unreachable, 0, time.Hour, never},
	} {
		w := patientWorld(t, tt.patience)
		j, f, got := w.start(nil), ProviderFault{Kind: tt.kind}, time.Duration(never)
		if tt.reset != 0 {
			f.ResumeAt = w.now.Add(tt.reset)
		}
		if w.refuse(j, f) {
			got = j.Cooldown.Until.Sub(w.now)
		}
		if got != tt.want || got != never && (j.InLine() || !j.Moving() || j.Reason != RateLimited || j.Usage.Turns != 0) {
			t.Errorf("%+v: it waits %s, as %s, after %d turns", tt, got, j.Standing(), j.Usage.Turns)
		}
	}
}

func TestBackoffGrowsUntilPatienceIsSpent(t *testing.T) {
	w := patientWorld(t, time.Hour)
	j := w.start(nil)
	for _, seconds := range []int{30, 60, 120, 240, 480, 900, 900, 870} {
		want := w.now.Add(time.Duration(seconds) * time.Second)
		if !w.refuse(j, ProviderFault{Kind: Overload}) || !j.Cooldown.Until.Equal(want) || j.AfterWait(w.jobs, want.Add(-time.Second)) != nil {
			t.Fatalf("it waits until %s, want %s", j.Cooldown.Until, want)
		}
		w.now = want.Add(9 * time.Hour) // The laptop sleeps.
		w.must(j, j.AfterWait(w.jobs, w.now))
	}
	if w.refuse(j, ProviderFault{Kind: Overload}) || j.Waited(w.now) != time.Hour || j.Elapsed(w.now) != 0 {
		t.Errorf("it is %s, has waited %s, and has run %s", j.Standing(), j.Waited(w.now), j.Elapsed(w.now))
	}
}

func TestCorrectingAJobDoesNotChargeItForAUnion(t *testing.T) {
	w := patientWorld(t, 0)
	j := w.start(nil)
	w.begin(j)
	j.Dispatch.Step = StepUnion
	w.now = w.now.Add(24 * time.Hour)
	Correct{Request{Text: "Again."}}.apply(j, Surroundings{Now: w.now})
	if j.Elapsed(w.now) != 0 || j.Step() != StepBuild {
		t.Errorf("it has run %s, and is at step %s", j.Elapsed(w.now), j.Step())
	}
}

func TestOneJobAsksForAllOnItsLogin(t *testing.T) {
	w := patientWorld(t, time.Hour)
	first, second, follower := w.start(nil), w.start(nil), w.start(nil)
	overload := ProviderFault{Kind: Overload}
	w.refuse(first, overload)
	w.refuse(second, overload)
	w.must(follower, SlotGiven{})
	if _, waits := follower.SharedWait("another", w.jobs, w.now); waits {
		t.Error("a job waits for another login")
	}
	e, _ := follower.SharedWait("login", w.jobs, w.now)
	w.must(follower, e)

	// wake looks at each job when the wait ends, and returns those that go on.
	wake := func(want ID) {
		t.Helper()
		w.now = first.Cooldown.Until
		var got []ID
		for _, j := range []*Job{follower, first, second} {
			if e := j.AfterWait(w.jobs, w.now); e != nil {
				w.must(j, e)
			}
			if j.InLine() {
				got = append(got, j.ID)
			}
		}
		if !slices.Equal(got, []ID{want}) {
			w.fatalf("%q go on, want %q", got, want)
		}
	}
	wake("a")
	w.refuse(first, overload)
	wake("a")
	w.begin(first)
	w.must(first, turn(Builder), ModelStepped{})
	w.must(second, second.AfterWait(w.jobs, w.now))
	if follower.AfterWait(w.jobs, w.now) != nil || follower.AfterWait(w.jobs, w.now.Add(longestProbe)) == nil {
		t.Error("a job should wait for one that asks, but not for ever")
	}
}
