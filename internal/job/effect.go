package job

import (
	"fmt"
	"strings"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/review"
)

// An Effect is something to do outside the store because of an event. It is
// carried out after the commit, and its failure undoes nothing.
type Effect interface{ effect() }

// The effects.
type (
	// WriteEvidence records what is known at the end of a step of a round.
	WriteEvidence struct{ Round int }
	// WriteVerdict records a verdict. Trees is set only for the verdict of a joint review.
	WriteVerdict struct {
		review.Origin
		Verdict review.Verdict
		Trees   map[ID]change.Tree
	}
	// Log adds a line to the job's log.
	Log struct{ Text string }
	// DropSession deletes what a final job no longer needs.
	DropSession struct{}
	// Notify tells the owner of the job, or of its batch.
	Notify struct{ Of Occasion }
)

// An Occasion is the subject of a notification: the state in which a job has come to rest, or one of the constants
// below.
type Occasion string

// The occasions that are no state.
const (
	BeganToWait          = Occasion(RateLimited)
	BatchRested Occasion = "batch_rested"
)

func (WriteEvidence) effect() {}
func (WriteVerdict) effect()  {}
func (Log) effect()           {}
func (DropSession) effect()   {}
func (Notify) effect()        {}

// effectsOf returns the effects of e, which has changed a job from before to j.
func effectsOf(e Event, before, j *Job) (effects []Effect) {
	round := before.Round.Number
	rested := before.State == Running && j.State != Running
	stepEnded := rested
	switch e := e.(type) {
	case Prepared, Unequipped, Replied, Checked:
		stepEnded = true
	case Reviewed:
		stepEnded = true
		if v := e.Reply.Verdict; v != nil {
			effects = append(effects, WriteVerdict{Origin: before.hostReviewer(), Verdict: *v})
		}
	case Judge:
		line := fmt.Sprintf("verdict of %s: %s: %s", e.Reviewer.Holder, e.Verdict.Decision, e.Verdict.Summary)
		effects = append(effects, WriteVerdict{Origin: e.origin(before), Verdict: e.Verdict}, Log{line})
	case Correct:
		effects = append(effects, Log{"its requester interrupts it, with a revision"})
	case LimitEnded:
		effects = append(effects, Log{"its wait for the provider is over"})
	case SentBack:
		effects = append(effects, Log{"it moves on top of the rest of its batch: " + e.Why})
	case JudgedJointly:
		effects = append(effects, WriteVerdict{before.jointReviewer(), e.Verdict, e.Outcome.Trees})
	}
	if _, replied := e.(Replied); replied && len(j.Messages) > len(before.Messages) {
		effects = append(effects, Log{"the host answers: " + hostAnswer})
	}
	for _, f := range j.Facts[len(before.Facts):] {
		if line := logLine(f); line != "" {
			effects = append(effects, Log{line})
		}
	}
	if stepEnded && j.HasWorkspace && j.Begun() {
		effects = append(effects, WriteEvidence{round})
	}
	switch {
	case rested && !j.InLine(), j.State == Lost && before.State != Lost, j.Cooldown.Until.After(before.Cooldown.Until):
		effects = append(effects, Log{strings.TrimSuffix(j.Standing()+": "+j.Explanation(), ": ")})
	case j.State == Running && j.Round.Number > round:
		effects = append(effects, Log{fmt.Sprintf("round %d goes back to the builder: %s", round, j.objections())})
	}
	if j.State.Final() && !before.State.Final() {
		effects = append(effects, DropSession{})
	}
	if occasion := occasionOf(before, j); occasion != "" {
		effects = append(effects, Notify{occasion})
	}
	return effects
}

// occasionOf returns what to tell the owner about a job that has changed from before to j, or "". A job in a batch
// notifies only of its questions.
func occasionOf(before, j *Job) Occasion {
	switch {
	case j.Batch != "" && j.State != NeedsInput:
	case before.State.Active() && !j.State.Active():
		return Occasion(j.State)
	case j.AwaitsProvider() && before.Cooldown.Until.IsZero():
		return BeganToWait
	}
	return ""
}

// logLine returns what the log says of a new fact, if anything.
func logLine(f evidence.Fact) string {
	switch body := f.Body.(type) {
	case evidence.Rebase:
		return fmt.Sprintf("the change has moved from base %s to %s", body.From.Base.Short(), f.Base.Short())
	case evidence.Carried:
		return "the patch is the same and its checks pass, so its approval carries over"
	case evidence.Union:
		if body.Why == "" {
			return "it has passed together with its batch, as tree " + body.Tree.Short()
		}
	}
	return ""
}
