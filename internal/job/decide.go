package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
)

// Surroundings are what the rules need to know of the world around a job.
type Surroundings struct {
	Now time.Time
	// MissionVersion is the current version of the job's mission.
	MissionVersion int
	// Lapse says why the lease or the mission of an active job no longer holds.
	Lapse error
	// Kin holds its parents and, in a joint review, all the sides.
	Kin map[ID]Kin
}

// Kin is what a job's rules need to know of another job.
type Kin struct {
	State State
	Tree  change.Tree
	Joint bool
}

// within returns the case for j's latest snapshot, with the world around it.
func (j *Job) within(s Surroundings) evidence.Case {
	c := j.Evidence()
	c.MissionVersion = s.MissionVersion
	for _, p := range j.Parents {
		if kin, known := s.Kin[p.ID]; known {
			accepted := kin.State == Accepted || kin.State == Done
			c.Parents = append(c.Parents, evidence.Parent{ID: p.ID, Accepted: accepted, Changed: p.Tree != "" && p.Tree != kin.Tree})
		}
	}
	if j.Joint && s.Kin != nil {
		c.Sides = map[ID]change.Tree{}
		for id, kin := range s.Kin {
			if kin.Joint && kin.State != Discarded {
				c.Sides[id] = kin.Tree
			}
		}
		c.Sides[j.ID] = j.Tree() // An event may just have changed it.
	}
	return c
}

// Unmet lists the gates that keep j from being accepted.
func (j *Job) Unmet(s Surroundings) []evidence.Requirement {
	if j.Lane != contract.Coding || j.State.Final() {
		return nil
	}
	return j.within(s).Gates()
}

// A plan is what is due for a job. Exactly one of its fields is set.
type plan struct {
	step Step
	// round is true if the builder gets another.
	round bool
	wait  Wait
	rest  Ending
}

// decide says what is due for j. It is the only place that finds a job ready,
// and it does so when no requirement is unmet.
func (j *Job) decide(s Surroundings) plan {
	if step := j.Dispatch.Step; step == StepBuild || step == StepResearch {
		return plan{step: step} // The worker has not finished.
	}
	due, unmet := j.within(s).Due()
	if !unmet {
		return plan{rest: Ending{State: Ready}}
	}
	if j.Round.Idle && (due.Remedy == evidence.Mend || due.Remedy == evidence.Address) {
		return plan{rest: j.noProgress()}
	}
	if end, futile := j.frozenOut(); futile && due.Remedy >= evidence.Review {
		return plan{rest: end}
	}
	if due.Remedy == evidence.Address && j.lacksAGrant() {
		return plan{rest: j.stuck(Environment, "it fails without the change too")}
	}
	switch due.Remedy {
	case evidence.Restart:
		return plan{rest: j.unchanged()}
	case evidence.Mend, evidence.Address:
		if j.Round.Number >= j.Allowance.Rounds {
			return plan{rest: j.atRoundCap()}
		}
		return plan{round: true}
	case evidence.RunTrial:
		return plan{step: StepCheck}
	case evidence.Review:
		if j.Contract.Policy.Review.By == contract.ByOutside {
			return plan{rest: awaitingOutside}
		}
		return plan{step: StepReview}
	case evidence.Install:
		return plan{rest: j.uncheckable()}
	case evidence.ReviewJointly:
		if j.Dispatch.Step == StepJoint {
			return plan{step: StepJoint}
		}
		return plan{wait: ForJointReview}
	default:
		return plan{rest: j.stuck(Reason(due.Gate), "")}
	}
}

// proceed has a running job do what is due, unless it has to stop first.
// What it has finished counts even then.
func (j *Job) proceed(s Surroundings) {
	p := j.decide(s)
	if p.round {
		j.openRound()
		j.Dispatch.Step, p = StepBuild, plan{step: StepBuild}
	}
	interruption, interrupted := j.Interruption(s)
	overspent, out := j.outOfTurns()
	switch {
	case p.rest == awaitingOutside:
		j.note(evidence.Recheck{ReviewOnly: true})
		j.rest(p.rest, s.Now)
	case p.rest.State != "":
		j.rest(p.rest, s.Now)
	case p.wait != "":
		j.hold(p.wait, s)
	case interrupted:
		j.rest(interruption, s.Now)
	case out && p.step != StepCheck:
		j.rest(overspent, s.Now)
	default:
		if p.step == StepReview && j.Dispatch.Step != StepReview {
			j.Round.Reasked = ""
		}
		if p.step == StepReview {
			j.raiseConcerns()
		}
		j.Dispatch.Step = p.step
		j.place(p.step)
	}
}

// raiseConcerns opens the host's own findings, for its reviewer to rule on.
func (j *Job) raiseConcerns() {
	if raised, news := j.Evidence().Raise(j.Round.Number); news {
		j.note(raised)
	}
}

// reconsider makes a resting job ready if nothing is unmet, and no longer ready
// if something is.
func (j *Job) reconsider(s Surroundings) {
	if !j.misjudged(s) {
		return
	}
	switch due, unmet := j.within(s).Due(); {
	case !unmet:
		j.rest(Ending{State: Ready}, s.Now)
	case j.EditedByHand():
		j.rest(Ending{State: NeedsReview, Detail: "its workspace was edited after the review"}, s.Now)
	case due.Gate == evidence.ReviewRefused:
		j.rest(j.stuck(ReviewRefused, ""), s.Now)
	default:
		j.rest(Ending{State: NeedsReview, Detail: due.Why}, s.Now)
	}
}

// misjudged reports whether a resting job's state disagrees with its gates.
func (j *Job) misjudged(s Surroundings) bool {
	if !slices.Contains(judged, j.State) || j.Lane != contract.Coding || j.Reason.inherited() {
		return false
	}
	return (j.State == Ready) != (j.decide(s).rest.State == Ready)
}

func (j *Job) openRound() {
	c := j.Evidence()
	checks := c.CheckResults()
	conclusive := c.Work().Trespasses() || len(c.Silenced()) > 0 ||
		slices.ContainsFunc(checks, evidence.CheckResult.Regressed) ||
		c.Reviewed() && !slices.ContainsFunc(checks, evidence.CheckResult.Inconclusive)
	j.Round = Round{Number: j.Round.Number + 1, Start: j.Tree(), StartJudged: conclusive}
}

var awaitingOutside = Ending{
	State: NeedsReview, Detail: "it waits for the verdict of an outside reviewer",
	Hint: "someone other than its requester gives that, under a reviewer's lease and over a connection of their own",
}

func (j *Job) unchanged() Ending {
	detail := "the builder changed nothing"
	if work := j.Work(); len(work.Ignored) > 0 {
		detail += " but what the repository ignores: " + work.BriefIgnored()
	}
	return Ending{State: Blocked, Reason: NoChange, Detail: detail}
}

// mentionWithheld adds to why j is blocked the builder's files that its change lacks.
func (j *Job) mentionWithheld(detail string) string {
	withheld := j.Work().Withheld
	if len(withheld) == 0 {
		return detail
	}
	const note = "%s; withheld for a secret-like name: %s " +
		"([secrets] allow in .remit.toml admits that, in a new or reloaded mission)"
	return strings.TrimPrefix(fmt.Sprintf(note, detail, change.Brief(withheld)), "; ")
}

func (j *Job) uncheckable() Ending {
	check := lists.Filter(j.Evidence().CheckResults(), evidence.CheckResult.Inconclusive)[0]
	return Ending{
		State: Blocked, Reason: Environment,
		Detail: fmt.Sprintf("check %s cannot run here: %s", check.Name, check.LastLine()),
		Hint: j.withGrant(fmt.Sprintf("install what it needs, then remit review %s; if you correct .remit.toml instead, first %s",
			j.ID, j.reloadCommand())),
	}
}

func (j *Job) noProgress() Ending {
	return j.stuck(NoProgress, "the builder changed nothing in this round, and disputed nothing")
}

func (j *Job) atRoundCap() Ending {
	return j.stuck(RoundCap, fmt.Sprintf("round %d was its last", j.Round.Number))
}

// stuck returns the ending of a loop that did not converge, with what is open.
func (j *Job) stuck(reason Reason, why string) Ending {
	end := Ending{State: Blocked, Reason: reason, Detail: strings.Trim(j.objections()+"; "+why, "; ")}
	if names := j.Evidence().Waivable(); len(names) > 0 {
		end.Hint = fmt.Sprintf(`the owner can take it as it is: remit accept %s --waive %s --reason "…"`,
			j.ID, strings.Join(names, " --waive "))
		end.Hint = j.withGrant(end.Hint)
	}
	end.Hint = cmp.Or(j.pastSilence(), end.Hint)
	return end
}

// pastSilence returns the ways on for a job that is held by the gate on silenced tests, if it is.
func (j *Job) pastSilence() string {
	c := j.Evidence()
	if !slices.ContainsFunc(c.Gates(), func(r evidence.Requirement) bool { return r.Gate == evidence.TestsSilenced && r.Waivable != nil }) {
		return ""
	}
	first, names := "", c.Waivable()
	if len(names) == 0 {
		first, names = fmt.Sprintf("after remit review %s ", j.ID), []string{string(evidence.TestsSilenced)}
	}
	hint := fmt.Sprintf(`if the test is wrong, %sthe owner can take the change: remit accept %s --waive %s --reason "…"`,
		first, j.ID, strings.Join(names, " --waive "))
	if altered := c.AlteredTests(); len(altered) > 0 {
		hint += "; or start a new job with --may-change-tests for " + change.Brief(altered)
	}
	return hint
}

// handedBack returns the ending of a job whose worker will not do the task.
func (j *Job) handedBack(why string) Ending {
	end := Ending{State: Blocked, Reason: WorkerBlocked, Detail: "the worker handed the task back: " + why, Hint: j.pastSilence()}
	if end.Hint == "" && len(j.Contract.Checks) > 0 && strings.Contains(strings.ToLower(why), "test") {
		end.Hint = "if a test that fails on the base is wrong, start a new job with --may-change-tests for its file"
	}
	return end
}

// objections says in a line what speaks against the latest snapshot.
// It leaves out the evidence that the snapshot did not get far enough to have.
func (j *Job) objections() string {
	var causes []string
	c := j.Evidence()
	for _, r := range c.Gates() {
		unreached := r.Gate == evidence.ReviewMissing || r.Gate == evidence.StaleReview ||
			r.Gate == evidence.ChecksFailed && c.Work().Trespasses() ||
			r.Gate == evidence.TestsSilenced && r.Remedy == evidence.RunTrial
		if !unreached {
			causes = append(causes, r.Why)
		}
	}
	return strings.Join(causes, "; ")
}
