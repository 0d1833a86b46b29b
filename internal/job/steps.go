package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/lists"
	"remit/internal/review"
)

func (e Seated) apply(j *Job, s Surroundings) {
	if e.Remote.Machine != j.Remote.Machine {
		// Only the machine that had the job last holds its workspace and its session.
		j.HasWorkspace, j.Worker.Session = false, ""
	}
	e.Remote.Placements = j.Remote.Placements
	j.Remote = e.Remote
	j.Dispatch.Seated, j.Dispatch.Since, j.Dispatch.Sandbox = true, s.Now, e.Sandbox
	j.Worker.Model, j.Worker.ReviewModel = e.Model, e.ReviewModel
	j.Worker.Sandbox = j.Worker.Sandbox.Weaker(e.Sandbox)
	j.place(StepPrepare)
	j.expect(e.Outlook)
}

func (Paused) apply(j *Job, s Surroundings) {
	j.Usage.Time = contract.Duration(j.Elapsed(s.Now))
	j.Dispatch.Paused = true
}

func (Unpaused) apply(j *Job, s Surroundings) {
	j.Usage.Time = contract.Duration(j.Elapsed(s.Now))
	j.Dispatch.Paused, j.Dispatch.Since = false, s.Now
}

func (e SessionOpened) apply(j *Job, _ Surroundings) {
	turn := &j.Turns[len(j.Turns)-1]
	turn.Session = e.Session
	if turn.Agent != Reviewer {
		j.Worker.Session = e.Session
	}
}

func (SessionLost) apply(j *Job, s Surroundings) {
	j.Worker.Session = ""
	j.refundTurn()
	j.proceed(s)
}

func (e ModelStepped) apply(j *Job, _ Surroundings) {
	j.Usage.Steps++
	j.Usage.Tokens += e.Tokens.Total
	j.Cooldown = Cooldown{}
	j.Usage.CostUSD += e.CostUSD
	if n := len(j.Turns); n > 0 {
		turn := &j.Turns[n-1]
		turn.Steps++
		turn.Tokens = turn.Tokens.Plus(e.Tokens)
		turn.CostUSD += e.CostUSD
	}
	j.Usage.Priced = j.Usage.Priced && e.Tokens.Total > 0 || j.Usage.CostUSD > 0
	if e.Tokens.Total == 0 && e.CostUSD == 0 {
		j.notice(WarnCostUnenforced, "the provider reported no usage for a step, so the cost cap may not be enforced; "+
			"the limits on time, turns and steps are")
	}
}

func (e Snapshotted) apply(j *Job, _ Surroundings) {
	j.inspected(e.Work)
	j.Written = j.Tree()
	j.notice(WarnTooLarge, "")
	j.notice(WarnUnsaved, "")
}

func (e SnapshotFailed) apply(j *Job, _ Surroundings) {
	code := WarnUnsaved
	if e.Why.Code == fault.TooLarge {
		code = WarnTooLarge
	}
	j.notice(code, "the builder's latest work is only in its workspace: "+e.Why.Message)
}

func (e Checked) apply(j *Job, s Surroundings) {
	j.note(e.Run)
	fails := func(r evidence.Requirement) bool { return r.Gate == evidence.ChecksFailed }
	if e.Run.Trial == evidence.OnSnapshot && !slices.ContainsFunc(j.Evidence().Gates(), fails) {
		if j.Round.Idle && j.Evidence().Reviewed() {
			j.note(evidence.Recheck{ReviewOnly: true}) // Its reviewer saw a failure, and not what the pass shows.
		}
		j.Round.Idle = false // The builder was right to change nothing.
	}
	j.proceed(s)
}

// apply records the verdict. The reviewer is asked once more if it gave no valid verdict, or if it approved without
// ruling on the host's findings, which would otherwise cost the builder a round.
func (e Reviewed) apply(j *Job, s Surroundings) {
	var unruled []string
	if v := e.Reply.Verdict; v != nil && v.Decision == review.Approve {
		unruled = j.Review().Unruled(*v)
	}
	switch {
	case len(unruled) > 0 && j.Round.Reasked == "" &&
		!slices.ContainsFunc(e.Reply.Verdict.Findings, review.Finding.Serious):
		j.Round.Reasked = "its prior_findings had no ruling on " + lists.Brief(unruled)
	case e.Reply.Verdict != nil:
		j.note(j.Evidence().Weigh(*e.Reply.Verdict, j.hostReviewer()))
		if j.Joint && j.passedOwnGates() {
			j.note(evidence.JointRequest{})
		}
	case j.Round.Reasked != "":
		j.rest(Ending{State: NeedsReview, Detail: "the reviewer gave no valid verdict, twice: " + e.Reply.Problem}, s.Now)
		return
	default:
		j.Round.Reasked = e.Reply.Problem
	}
	j.proceed(s)
}

func (j *Job) hostReviewer() review.Origin {
	return review.Origin{Source: review.Host, Holder: j.Holder(Reviewer), Round: j.Round.Number, Deciding: true}
}

func (e Unreviewed) apply(j *Job, s Surroundings) {
	j.rest(Ending{State: NeedsReview, Reason: e.Reason, Detail: e.Detail, Hint: e.Hint}, s.Now)
}

func (e CutOff) apply(j *Job, _ Surroundings) {
	j.Disposal, j.Remote.StopsBy = Uncertain, e.StopsBy
	j.HasWorkspace, j.Worker.Session = false, ""
}

// MachineLost returns the events that end a job whose machine is gone. stopsBy
// is zero if the machine is known to have stopped the job's processes.
func (j *Job) MachineLost(why string, stopsBy, at time.Time) []Event {
	end := Ending{State: Lost, Detail: why}
	if stopsBy.IsZero() {
		end.Hint = fmt.Sprintf("remit revise %s goes on from where it stopped, on any machine", j.ID)
		return []Event{Interrupted{end, at}}
	}
	end.Hint = fmt.Sprintf("%s stops its own processes by %s; after that, remit revise %s goes on from the last snapshot",
		j.Remote.Label, stopsBy.UTC().Format(time.RFC3339), j.ID)
	return []Event{CutOff{stopsBy}, Interrupted{end, at}}
}

func (e Interrupted) apply(j *Job, s Surroundings) { j.rest(e.Ending, cmp.Or(e.At, s.Now)) }

// apply makes the edit the latest snapshot. No evidence has to be voided: the edit has another key, and undoing the
// edit brings the evidence back.
func (e Edited) apply(j *Job, s Surroundings) {
	j.Snapshot = e.Work.Tree
	for key, known := range evidence.Each[evidence.Work](j.Facts) {
		// Earlier findings about this tree are kept, since this inspection may know fewer credentials.
		if key == j.FactKey() {
			known.Withheld = e.Work.Withheld
			e.Work = known
		}
	}
	j.inspected(e.Work)
	j.reconsider(s)
}

func (WorkspaceGone) apply(j *Job, _ Surroundings) { j.HasWorkspace = false }

// apply also drops the session, which remembers the paths of the old workspace.
func (e Moved) apply(j *Job, _ Surroundings) {
	j.Repo, j.Base.History, j.Worker.Session = e.Repo, e.Relocate(j.Base.History), ""
	if j.Onto != nil {
		j.Onto = new(*j.Onto)
		j.Onto.Base.History = e.Relocate(j.Onto.Base.History)
	}
}

func (e Warned) apply(j *Job, _ Surroundings) { j.notice(e.Warning.Code, e.Warning.Message) }
