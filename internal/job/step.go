package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/review"
)

// A Step is one thing for a supervisor to do.
type Step string

// The steps, each with the method that takes its outcome.
const (
	StepNone     Step = ""         // the job rests
	StepPrepare  Step = "prepare"  // [Job.Prepared]
	StepBuild    Step = "build"    // [Job.Snapshotted], then [Job.Built]
	StepResearch Step = "research" // [Job.Researched]
	StepCheck    Step = "check"    // [Job.Checked], for the trial that [Job.NextTrial] gives
	StepReview   Step = "review"   // [Job.Reviewed]
	StepJoint    Step = "joint"    // [Sides.Reviewed]
	stepJudge    Step = "judge"    // no work: the rules decide from the snapshot
)

// FirstStep returns the step with which work on j begins.
func (j *Job) FirstStep() Step {
	if j.Lane == contract.Other {
		return StepResearch
	}
	return StepBuild
}

// Phase returns what j is doing, or "" unless it is running.
func (j *Job) Phase() Phase {
	switch {
	case j.State != Running:
		return ""
	case !j.Dispatch.Prepared:
		return Preparing
	case j.Dispatch.Step == StepBuild, j.Dispatch.Step == StepResearch:
		return Building
	case j.Dispatch.Step == StepReview, j.Dispatch.Step == StepJoint:
		return Reviewing
	}
	return Checking
}

// Next returns the step that a running job takes now. If its budget does not
// cover that step, or none is left, the job comes to rest.
func (j *Job) Next(now time.Time) Step {
	if j.State == Running && !j.Dispatch.Prepared {
		return StepPrepare
	}
	if j.Dispatch.Step == stepJudge {
		j.judge(now)
	}
	if j.State != Running {
		return StepNone
	}
	if end, out := j.outOfTurns(); out && j.Dispatch.Step != StepCheck {
		j.Rest(end, now)
	}
	return j.Dispatch.Step
}

// Prepared records that j's workspaces are ready.
func (j *Job) Prepared() {
	j.Dispatch.Prepared, j.HasWorkspace = true, j.Lane == contract.Coding
	if !j.MendsSetup() {
		j.Setup = nil
	}
}

// Snapshotted records what the builder wrote, however its turn ended.
func (j *Job) Snapshotted(w Work) {
	j.Work, j.Written = w, w.Tree
	j.Notice(WarnTooLarge, "")
	j.Notice(WarnUnsaved, "")
}

// Unsaved records why the workspace holds work that is in no snapshot.
func (j *Job) Unsaved(why *fault.Error) {
	code := WarnUnsaved
	if why.Code == fault.TooLarge {
		code = WarnTooLarge
	}
	j.Notice(code, "the builder's latest work is only in its workspace: "+why.Message)
}

// HasUnsavedWork reports whether [Job.Unsaved] was called since the last snapshot.
func (j *Job) HasUnsavedWork() bool { return slices.ContainsFunc(j.Notices, Warning.Unsaved) }

// Built takes the reply of a finished builder turn.
func (j *Job) Built(r Reply, now time.Time) {
	j.Dispatch.Resumed, j.Setup = false, nil
	j.Notice(WarnNoDelivery, r.complaint())
	if r.Question != nil {
		j.Question = r.Question
		j.Rest(Ending{State: NeedsInput}, now)
		return
	}
	if j.Delivery = r.Delivery; r.Delivery != nil {
		j.takeClaims(*r.Delivery)
		if j.unfinished(*r.Delivery, now) {
			return
		}
	}
	if j.Round.StartJudged && j.Tree() == j.Round.Start && !j.Review.Contested(j.Round.Number) {
		j.Rest(j.stuck(NoProgress, "the builder changed nothing in this round, and disputed nothing"), now)
		return
	}
	j.Dispatch.Step = stepJudge
}

// unfinished acts on a delivery that is not completed, and reports whether d is one.
func (j *Job) unfinished(d Delivery, now time.Time) bool {
	switch d.Status {
	case DeliveryBlocked:
		j.Rest(Ending{State: Blocked, Reason: WorkerBlocked, Detail: "the worker handed the task back: " + d.Summary}, now)
	case DeliveryFailed:
		j.Rest(Ending{State: Failed, Reason: WorkerFailed, Detail: "the worker gave up: " + d.Summary}, now)
	case DeliveryWorking: // The same step is next.
	case DeliveryCompleted:
		return false
	}
	return true
}

// Researched takes the reply of a finished researcher turn.
func (j *Job) Researched(r Reply, now time.Time) {
	j.Notice(WarnNoDelivery, r.Problem)
	if r.Question != nil {
		j.Question = r.Question
		j.Rest(Ending{State: NeedsInput}, now)
		return
	}
	j.Answer, j.Delivery = r.Text, r.Delivery
	if r.Delivery != nil {
		j.Answer = cmp.Or(r.Text, r.Delivery.Summary)
		if j.unfinished(*r.Delivery, now) {
			return
		}
	}
	if j.Answer == "" {
		j.Rest(Ending{State: Failed, Reason: WorkerFailed, Detail: "the researcher gave no answer"}, now)
		return
	}
	j.Rest(Ending{State: Done}, now)
}

// judge decides what a snapshot needs before a reviewer may see it.
func (j *Job) judge(now time.Time) {
	_, trialDue := j.NextTrial()
	switch {
	case j.Tree() == j.Base.Tree:
		detail := "the builder changed nothing"
		if ignored := j.IgnoredSample(); ignored != "" {
			detail += " but what the repository ignores: " + ignored
		}
		j.Rest(Ending{State: Blocked, Reason: NoChange, Detail: detail}, now)
	case j.trespasses():
		j.sendBack(now)
	case trialDue:
		j.Dispatch.Step = StepCheck
	case slices.ContainsFunc(j.Checks(), CheckResult.regressed):
		j.sendBack(now)
	case j.Contract.Policy.Review.By == contract.ByOutside:
		j.Review.Tree = ""
		j.Rest(Ending{
			State: NeedsReview, Detail: "it waits for the verdict of an outside reviewer",
			Hint: "someone other than its requester gives that, under a reviewer's lease and over a connection of their own",
		}, now)
	default:
		j.Dispatch.Step, j.Round.Reasked = StepReview, ""
	}
}

// trespasses reports whether the snapshot has a fault that no waiver covers.
func (j *Job) trespasses() bool { return len(j.Work.OutOfScope) > 0 || len(j.Work.Secrets) > 0 }

// Reviewed takes the reply of the host's reviewer.
// One who gave no valid verdict is asked once more.
func (j *Job) Reviewed(r Reply, now time.Time) {
	switch {
	case r.Verdict != nil:
		j.enter(*r.Verdict, review.Origin{Source: review.Host, Holder: j.Holder(Reviewer), Tree: j.Tree(), Round: j.Round.Number, Deciding: true})
		switch end, settled := j.conclusion(); {
		case !settled:
			j.sendBack(now)
		case end.State == Ready && j.Joint != nil:
			j.Joint.Approved = nil
			j.Hold(ForJointReview, now)
		default:
			j.Rest(end, now)
		}
	case j.Round.Reasked != "":
		j.Rest(Ending{State: NeedsReview, Detail: "the reviewer gave no valid verdict, twice: " + r.Problem}, now)
	default:
		j.Round.Reasked = r.Problem
	}
}

// conclusion returns where a reviewed snapshot rests,
// unless it leaves the builder something to mend.
func (j *Job) conclusion() (Ending, bool) {
	checks := j.Checks()
	if len(j.Review.Blocking()) > 0 || slices.ContainsFunc(checks, CheckResult.failed) {
		return Ending{}, false
	}
	if i := slices.IndexFunc(checks, func(c CheckResult) bool { return c.Status != Passed }); i >= 0 {
		return Ending{
			State: Blocked, Reason: Environment,
			Detail: fmt.Sprintf("check %s cannot run here: %s", checks[i].Name, lastLine(checks[i].Output)),
			Hint:   fmt.Sprintf("install what it needs, then remit review %s", j.ID),
		}, true
	}
	return Ending{State: Ready}, true
}

// sendBack gives the builder another round, unless it has had its last.
func (j *Job) sendBack(now time.Time) {
	if j.Round.Number >= j.Allowance.Rounds {
		j.Rest(j.atRoundCap(), now)
		return
	}
	j.openRound()
	j.Dispatch.Step = StepBuild
}

func (j *Job) atRoundCap() Ending {
	return j.stuck(RoundCap, fmt.Sprintf("round %d was its last", j.Round.Number))
}

// stuck returns the ending of a loop that did not converge, with what is open.
func (j *Job) stuck(reason Reason, why string) Ending {
	end := Ending{State: Blocked, Reason: reason, Detail: why}
	if objections := j.Objections(); objections != "" {
		end.Detail = objections + "; " + why
	}
	if names := j.Waivable(); len(names) > 0 {
		end.Hint = fmt.Sprintf(`the owner can take it as it is: remit accept %s --waive %s --reason "…"`, j.ID, strings.Join(names, " --waive "))
	}
	return end
}

func (j *Job) openRound() {
	checks := j.Checks()
	judged := j.trespasses() || slices.ContainsFunc(checks, CheckResult.regressed) ||
		j.Review.Tree == j.Tree() && !slices.ContainsFunc(checks, CheckResult.inconclusive)
	j.Round = Round{Number: j.Round.Number + 1, Start: j.Tree(), StartJudged: judged}
}
