package job

import (
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
)

// Surroundings are what the rules need to know of the world around a job.
type Surroundings struct {
	Now time.Time
	// MissionVersion is the current version of the job's mission.
	MissionVersion int
	// Lapse says why the lease or the mission of an active job no longer holds.
	Lapse error
	// Kin holds the job's parents and, in a joint review, all the sides.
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
			changed := p.Tree != "" && p.Tree != kin.Tree
			c.Parents = append(c.Parents, evidence.Parent{ID: p.ID, Accepted: accepted, Changed: changed})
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

// CutShort reports whether j was interrupted before it had a change, and so never came to its gates.
func (j *Job) CutShort() bool { return j.State.Interrupted() && len(j.Work().Changes) == 0 }

// A plan is what is due for a job. Exactly one of its fields is set.
type plan struct {
	step Step
	// round is true if the builder gets another round.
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
	if end, futile := j.blockedByDrift(); futile && due.Remedy >= evidence.Review {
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
	case evidence.Integrate:
		if j.Dispatch.Step == StepUnion {
			return plan{step: StepUnion}
		}
		return plan{wait: ForUnion}
	case evidence.ReviewJointly:
		if j.Dispatch.Step == StepJoint {
			return plan{step: StepJoint}
		}
		return plan{wait: ForJointReview}
	default:
		return plan{rest: j.stuck(Reason(due.Gate), "")}
	}
}

// proceed moves a running job on to what is due. If the job has to stop, it takes no further step, but it still comes
// to rest as its finished work warrants.
func (j *Job) proceed(s Surroundings) {
	if j.Evidence().Carries() {
		j.note(evidence.Carried{})
	}
	p := j.decide(s)
	if p.round {
		j.openRound()
		j.Dispatch.Step = StepBuild
		p = plan{step: StepBuild}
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
	case out && p.step != StepCheck && p.step != StepUnion:
		j.rest(overspent, s.Now)
	default:
		if p.step == StepReview {
			if j.Dispatch.Step != StepReview {
				j.Round.Reasked = ""
			}
			j.raiseConcerns()
		}
		j.Dispatch.Step = p.step
		j.place(p.step)
	}
}

// raiseConcerns opens the host's own findings, for its reviewer to rule on.
func (j *Job) raiseConcerns() {
	if raised, changed := j.Evidence().Raise(j.Round.Number); changed {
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

// openRound begins the next round from the latest snapshot.
func (j *Job) openRound() {
	c := j.Evidence()
	checks := c.CheckResults()
	conclusive := c.Work().Forbidden() || len(c.Silenced()) > 0 ||
		slices.ContainsFunc(checks, evidence.CheckResult.Regressed) ||
		c.Reviewed() && !slices.ContainsFunc(checks, evidence.CheckResult.Inconclusive)
	j.Round = Round{Number: j.Round.Number + 1, Start: j.Tree(), StartJudged: conclusive}
}
