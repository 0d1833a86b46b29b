package job

import (
	"strings"

	"remit/internal/fault"
)

func (e Correct) refusal(j *Job, s Surroundings) error {
	switch {
	case strings.TrimSpace(e.Text) == "":
		return fault.New(fault.InvalidArgument, "an interruption needs the text to go on with").
			WithHint(`remit revise %s "…" --interrupt, or remit stop %[1]s`, j.ID)
	case j.State.Active() && j.Dispatch.Format == 0:
		return fault.New(fault.WrongState, "job %s runs under an earlier release, which cannot be interrupted", j.ID).
			WithHint("remit stop %s, and then revise it", j.ID)
	}
	return e.Request.refusal(j, s)
}

// apply records the revision. If the job is running, its supervisor ends the current step and then reports
// [Redirected].
func (e Correct) apply(j *Job, s Surroundings) {
	switch {
	case j.AwaitsProvider() && e.Model != "":
		LimitEnded{}.apply(j, s)
	case j.AwaitsProvider(), j.State == Running:
		// Whether the time so far counts depends on the step, so it is added up before the step changes.
		j.stopClocks(s.Now)
		j.Dispatch.Since = s.Now
	}
	e.Credentials = j.Credentials
	j.resume(VerbRevise, e.Request)
	j.askFor(e.Text)
	j.Round.Idle = false
	j.Dispatch.Step = j.firstStep()
	j.Dispatch.Corrected = j.State == Running && j.Dispatch.Prepared
	if w := j.Dispatch.Awaits; w == ForUnion || w == ForJointReview {
		j.Dispatch.Awaits = ""
	}
}

// apply keeps the job's place in the line, so it has its slot again at once.
func (Redirected) apply(j *Job, s Surroundings) {
	j.Dispatch.Resumed = true
	j.hold("", s)
}
