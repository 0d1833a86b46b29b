package job

import (
	"cmp"
	"slices"

	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
)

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
