package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"remit/internal/change"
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

func (Prepared) apply(j *Job, s Surroundings) {
	j.Dispatch.Prepared = true
	j.HasWorkspace, j.Abandoned = j.Lane == contract.Coding, false
	if !j.MendsSetup() {
		j.Setup = nil
	}
	if j.LooksForPrograms() != nil && j.Evidence().Results(evidence.OnSnapshot) != nil {
		j.note(evidence.Recheck{}) // What was missing has been found.
	}
	j.proceed(s)
}

// LooksForPrograms returns the checks whose programs must be there before j's builder
// starts. Once there is a change, running them tells more.
func (j *Job) LooksForPrograms() []contract.Check {
	if j.Dispatch.Step != StepBuild || j.Tree() != j.Base.Tree {
		return nil
	}
	return j.Contract.Checks
}

func (e Unequipped) apply(j *Job, s Surroundings) {
	results := evidence.Unrun(j.Contract.Checks, j.Tree(), "")
	var causes []string
	for i, unrun := range results {
		for _, r := range lists.Filter(e.Results, func(r evidence.CheckResult) bool { return r.Name == unrun.Name }) {
			r.Tree, r.Status = j.Tree(), evidence.EnvironmentBlocked
			results[i] = r
			causes = append(causes, cannotRun(r))
		}
	}
	j.note(evidence.Run{Trial: evidence.OnSnapshot, Results: results})
	j.HasWorkspace, j.Abandoned, j.Setup = true, false, nil
	j.rest(Ending{
		State: Blocked, Reason: Environment, Detail: lists.Brief(causes) + "; no model was called",
		Hint: j.equipHint(),
	}, s.Now)
	j.Round.Concluded = false // The round has not begun.
}

// cannotRun says in a line why a check cannot run on this machine.
func cannotRun(r evidence.CheckResult) string {
	return fmt.Sprintf("check %s cannot run here: %s", r.Name, r.LastLine())
}

// unequipped reports whether j rests because of [Unequipped].
func (j *Job) unequipped() bool { return j.Reason == Environment && j.Tree() == j.Base.Tree }

// SetupFailure says in a line how a command of the recipe, or a service, failed.
func SetupFailure(r evidence.CheckResult) string {
	cause := fmt.Sprintf("the setup command %q %s", r.Command, r.Status.Phrase())
	if r.Name != contract.RecipeLabel {
		cause = r.Name + " did not come up"
	}
	if r.Output != "" {
		cause += ": " + r.LastLine()
	}
	return cause
}

func (e SetupBroke) apply(j *Job, s Surroundings) {
	j.Setup = &e.Result
	if e.Stopped {
		return // It rests for the reason that it was stopped.
	}
	end := Ending{
		State: Failed, Reason: SetupFailed, Detail: SetupFailure(e.Result),
		Hint: fmt.Sprintf("remit doctor --setup tries the recipe; after an edit, %s takes it", j.reloadCommand()),
	}
	if e.Result.Status == evidence.TimedOut {
		end.Reason = SetupTimeout
	}
	if e.Result.Name != contract.RecipeLabel {
		end.Hint = fmt.Sprintf("remit doctor --setup tries the services; then remit revise %s, and after an edit first %s",
			j.ID, j.reloadCommand())
	} else if j.changesSetupInputs() {
		end.Hint = fmt.Sprintf("the change edits the recipe's inputs; remit revise %s has the builder mend them", j.ID)
	}
	end.Hint = j.withGrant(end.Hint)
	j.rest(end, s.Now)
}

// MendsSetup reports whether the builder goes next without the recipe having
// run, because it was the builder's own change that broke it.
func (j *Job) MendsSetup() bool {
	broke := j.Setup != nil && j.Setup.Name == contract.RecipeLabel && j.Setup.Status != evidence.NotRun
	return broke && j.Dispatch.Step == StepBuild && j.changesSetupInputs()
}

func (j *Job) changesSetupInputs() bool {
	return slices.ContainsFunc(change.Paths(j.Work().Changes), j.Contract.Policy.Setup.DependsOn)
}

func (e ProcessStarted) apply(j *Job, _ Surroundings) {
	j.Process, j.Disposal = &e.Process, ""
	j.Worker.WasOpen = j.Worker.WasOpen || j.Contract.Policy.Network.At(j.Dispatch.Sandbox) == contract.OpenNetwork
	if e.Turn != nil {
		j.Turns = append(j.Turns, *e.Turn)
		j.Usage.Turns++
	}
}

func (e ProcessEnded) apply(j *Job, _ Surroundings) {
	if e.Gone {
		j.Process = nil
	}
	j.dispose(e.Gone)
}

func (e ServiceStarted) apply(j *Job, _ Surroundings) {
	j.Services = append(slices.Clip(j.Services), e.Process)
	j.Disposal = ""
}

func (e ServicesEnded) apply(j *Job, _ Surroundings) {
	if e.Gone {
		j.Services = nil
	}
	j.dispose(e.Gone)
}

// dispose updates j's disposal after a process has ended. If the process was not seen gone, its record stays, so that
// it can be looked for later.
func (j *Job) dispose(gone bool) {
	if !gone {
		j.Disposal = Uncertain
	} else if len(j.Processes()) == 0 {
		j.Disposal, j.Remote.StopsBy = Observed, time.Time{}
	}
}

// AllEnded returns the events that say whether all of j's processes were seen gone.
func AllEnded(gone bool) []Event { return []Event{ServicesEnded{gone}, ProcessEnded{gone}} }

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

func (e Replied) apply(j *Job, s Surroundings) {
	r, building := e.Reply, j.Dispatch.Step == StepBuild
	if building {
		j.Dispatch.Resumed, j.Setup = false, nil
		j.notice(WarnNoDelivery, r.complaint())
	} else {
		j.notice(WarnNoDelivery, r.Problem) // Its prose is its answer.
	}
	if r.Question != nil && j.Questions == contract.Decide {
		answer := Message{Round: j.Round.Number, Question: r.Question.Text, Text: hostAnswer}
		j.Messages = append(slices.Clip(j.Messages), answer)
		j.assume("It asked this, and was told to decide: " + r.Question.Text)
		j.proceed(s)
		return
	}
	if r.Question != nil {
		j.rest(Ending{State: NeedsInput}, s.Now)
		j.Question = r.Question
		return
	}
	j.Delivery = r.Delivery
	d := cmp.Or(r.Delivery, &Delivery{Status: DeliveryCompleted})
	j.assume(d.Assumptions...)
	if !building {
		j.Answer = cmp.Or(r.Text, d.Summary)
	} else if r.Delivery != nil {
		j.takeClaims(*d)
	}
	switch {
	case d.Status == DeliveryBlocked:
		detail := "the worker handed the task back: " + d.Summary
		j.rest(Ending{State: Blocked, Reason: WorkerBlocked, Detail: detail, Hint: j.silencedHint()}, s.Now)
	case d.Status == DeliveryFailed:
		j.rest(Ending{State: Failed, Reason: WorkerFailed, Detail: "the worker gave up: " + d.Summary}, s.Now)
	case d.Status == DeliveryWorking:
		j.proceed(s)
	case !building && j.Answer == "":
		j.rest(Ending{State: Failed, Reason: WorkerFailed, Detail: "the researcher gave no answer"}, s.Now)
	case !building:
		j.rest(Ending{State: Done}, s.Now)
	default:
		j.handIn(s)
	}
}

// hostAnswer is the answer to every question of a job whose setting is [contract.Decide].
const hostAnswer = "Nobody is there to answer. " +
	"Choose what serves the task best, go on, and put your choice in the delivery's assumptions."

// maxAssumptions is how many assumptions a job keeps. The oldest are dropped first.
const maxAssumptions = 50

func (j *Job) assume(assumptions ...string) {
	earlier := lists.Filter(j.Assumptions, func(a string) bool { return !slices.Contains(assumptions, a) })
	all := slices.Concat(earlier, assumptions)
	j.Assumptions = all[max(0, len(all)-maxAssumptions):]
}

// handIn sends the snapshot that the builder has finished on to be judged, unless the round made no progress.
func (j *Job) handIn(s Surroundings) {
	j.Round.Idle = j.Round.StartJudged && j.Tree() == j.Round.Start && !j.Review().Contested(j.Round.Number)
	switch {
	case !j.Round.Idle:
		j.note(evidence.Delivery{})
	case j.Evidence().WorthAnotherLook():
		j.note(evidence.Insisted{})
	default:
		j.rest(j.noProgress(), s.Now)
		return
	}
	j.Dispatch.Step = StepJudge
	j.proceed(s)
}

// takeClaims records what a delivery says about files and findings.
func (j *Job) takeClaims(d Delivery) {
	for _, p := range d.ChangedFiles {
		if !slices.Contains(j.Claimed, p) {
			j.Claimed = append(j.Claimed, p)
		}
	}
	j.TestChangeReason = cmp.Or(d.TestChangeReason, j.TestChangeReason)
	j.Commit = cmp.Or(d.Commit, j.Commit)
	taken, refused := j.Review().Vet(d.Responses, j.Round.Number, j.Round.MayDefer)
	if len(taken) > 0 {
		j.note(evidence.Responses(taken))
	}
	j.notice(WarnResponseRefused, lists.Brief(refused))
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
