package job

import (
	"fmt"
	"time"

	"remit/internal/contract"
)

// A Login tells one account at a provider from another. It holds no credential.
type Login string

// A Cooldown is a provider's limit that a job waits out. The job keeps it until the provider answers again.
type Cooldown struct {
	Login Login         `json:"login"`
	Fault ProviderFault `json:"fault"`
	Until time.Time     `json:"until"`
	// Refusals counts how often in a row the provider has refused this job. A job without refusals waits for the jobs
	// that have some.
	Refusals int `json:"refusals,omitempty"`
}

const (
	// Without a reset time, a job waits firstBackoff, and twice as long after each refusal.
	firstBackoff   = 30 * time.Second
	longestBackoff = 15 * time.Minute
	// trustedResets is how often in a row a reset time is taken at its word.
	trustedResets = 2
	// longestProbe is how long after a limit's end the other jobs wait for the job that tries the provider first.
	longestProbe = 2 * time.Minute
)

// Temporary reports whether a job may wait f out.
func (f ProviderFault) Temporary() bool { return f.Kind == RateLimit || f.Kind == Overload }

// AwaitsProvider reports whether j waits out a limit, with no slot and no worker.
func (j *Job) AwaitsProvider() bool { return j.Dispatch.Awaits == ForProvider }

// Moving reports whether j goes on by itself, whatever other jobs do.
func (j *Job) Moving() bool { return j.InLine() || j.AwaitsProvider() }

// Waited returns how much of its patience j has used. It goes by the wall clock, and
// stops at a limit's end: a laptop that sleeps through that is not charged for the rest.
func (j *Job) Waited(now time.Time) time.Duration {
	if !j.AwaitsProvider() {
		return j.Usage.Waited.Std()
	}
	since := j.Dispatch.Since.Round(0)
	return j.Usage.Waited.Std() + max(0, min(now.Sub(since), j.Cooldown.Until.Sub(since)))
}

// PatienceLeft returns how much longer j may wait for its provider.
func (j *Job) PatienceLeft(now time.Time) time.Duration {
	return max(0, j.Allowance.Patience.Std()-j.Waited(now))
}

// NextModel returns the model that j's next step calls, if it calls one.
func (j *Job) NextModel() (m Model, calls bool) {
	switch j.Dispatch.Step {
	case StepBuild, StepResearch:
		return j.Worker.Model, true
	case StepReview, StepJoint:
		return j.Worker.ReviewModel, true
	default:
		return "", false
	}
}

// WaitOut returns the event that makes j wait after f has ended its turn. It reports false if f is not temporary, or
// if the wait would outlast j's patience.
func (j *Job) WaitOut(login Login, f ProviderFault, now time.Time) (e Limited, waits bool) {
	left := j.PatienceLeft(now)
	c := Cooldown{Login: login, Fault: f, Until: f.ResumeAt, Refusals: j.Cooldown.Refusals + 1}
	if !c.Until.After(now) || c.Refusals > trustedResets {
		const doublings = 10 // enough to pass longestBackoff
		backoff := min(firstBackoff<<min(c.Refusals-1, doublings), longestBackoff, left)
		c.Until = now.Add(max(backoff, c.Until.Sub(now))).UTC()
	}
	waits = f.Temporary() && left >= time.Second && c.Until.Sub(now) <= left
	return Limited{Cooldown: c, Asked: true}, waits
}

// PatienceHint returns hint, the way out of f, extended by the reason why j does not wait for f to end.
func (j *Job) PatienceHint(f ProviderFault, hint string) string {
	switch {
	case !f.Temporary():
		return hint
	case j.Allowance.Patience == 0:
		return hint + "; with --patience 8h, or patience under [limits] in .remit.toml, a job waits for that by itself"
	}
	const tooShort = "%s; its patience of %s does not last that long, and --patience gives it more"
	return fmt.Sprintf(tooShort, hint, j.Allowance.Patience)
}

// SharedWait reports whether j should wait before it calls its provider, given the jobs that have a cooldown. Jobs
// that were refused try again one at a time, and the other jobs with the same login wait for the outcome.
func (j *Job) SharedWait(login Login, refused []*Job, now time.Time) (e Limited, waits bool) {
	var latest Cooldown
	if j.Cooldown.Login == login {
		latest = j.Cooldown
	}
	own, behind := latest.Refusals, false
	for _, other := range refused {
		if c := other.Cooldown; other.ID != j.ID && c.Login == login && other.Moving() {
			behind = behind || c.Refusals > 0 && (other.InLine() || own == 0)
			if c.Until.After(latest.Until) {
				latest = c
			}
		}
	}
	latest.Refusals = own
	ahead, left := latest.Until.Sub(now), j.PatienceLeft(now)
	limited := ahead > 0 && ahead <= left
	awaitsProbe := behind && ahead <= 0 && -ahead < longestProbe && left > 0
	return Limited{Cooldown: latest}, limited || awaitsProbe
}

// AfterWait returns what happens to a job that waits for its provider, or nil if it goes on waiting as it is.
func (j *Job) AfterWait(refused []*Job, now time.Time) Event {
	if !j.AwaitsProvider() || now.Before(j.Cooldown.Until) {
		return nil
	}
	switch e, waits := j.SharedWait(j.Cooldown.Login, refused, now); {
	case !waits:
		return LimitEnded{}
	case e.Cooldown.Until.After(j.Cooldown.Until):
		return e
	}
	return nil
}

func (e Limited) apply(j *Job, s Surroundings) {
	if e.Asked {
		j.refundTurn()
		j.Dispatch.Resumed = j.Dispatch.Resumed || j.Dispatch.Step == StepBuild
	}
	j.hold(ForProvider, s)
	j.Cooldown, j.Fault = e.Cooldown, e.Cooldown.Fault
	if j.State == Queued {
		j.Reason = RateLimited
	}
}

func (LimitEnded) apply(j *Job, s Surroundings) {
	j.Usage.Waited = contract.Duration(j.Waited(s.Now))
	j.Dispatch.Awaits, j.Dispatch.Since = "", s.Now
	j.Reason, j.Fault = "", ProviderFault{}
	if j.Cooldown.Refusals == 0 {
		j.Cooldown = Cooldown{}
	}
}

// explain says what a job waits for.
func (c Cooldown) explain() string {
	until := c.Until.UTC().Format(time.RFC3339)
	if c.Until.Equal(c.Fault.ResumeAt) {
		return c.Fault.Waiting()
	}
	c.Fault.ResumeAt = time.Time{}
	cause, _ := c.Fault.Explain()
	return cause + ", so it waits until " + until
}
