package job

import (
	"fmt"
	"slices"

	"remit/internal/contract"
	"remit/internal/evidence"
)

// Advice is the usual next thing to do with a job.
type Advice struct {
	// Verb is empty if nothing is left to do.
	Verb Verb
	// Command is the advice as a command line.
	Command string
	// Owner is true if only the owner can do it.
	Owner bool
	// Extend is true if the command goes past a limit that the job has used up.
	Extend bool
	// Batch is true if the command is for the job's whole batch.
	Batch bool
	// Other names the job that the command is for, if that is another job.
	Other ID
}

func (a *Advice) extend() {
	a.Command += " --extend"
	a.Owner, a.Extend = true, true
}

// Advice returns what to do with j, whose unmet gates are given.
func (j *Job) Advice(unmet []evidence.Requirement) Advice {
	advise := func(v Verb, rest string) Advice {
		return Advice{Verb: v, Command: fmt.Sprintf("remit %s %s%s", v, j.ID, rest)}
	}
	stale := slices.ContainsFunc(unmet, evidence.Requirement.Outdated)
	switch {
	case j.State.Active():
		return advise(VerbWait, "")
	case j.Applying != nil, j.State == Accepted && !j.HandedOver() && j.SupersededBy == "":
		return j.applyAdvice()
	case j.State.Final():
		return Advice{}
	case j.State == NeedsInput:
		return advise(VerbAnswer, ` "…"`)
	case j.State == Ready && !stale && len(unmet) > 0 && j.Batch == "":
		return Advice{Verb: VerbWait, Command: "remit wait " + string(unmet[0].Other), Other: unmet[0].Other}
	case j.State == Ready && !stale && len(unmet) > 0, j.Reason == DependencyFailed && j.Batch != "":
		// What is missing is up to another job, and the batch's command takes its jobs in order.
		verb := VerbAccept
		if j.State != Ready {
			verb = VerbRevise
		}
		return Advice{Verb: verb, Command: fmt.Sprintf("remit %s %s", verb, j.Batch), Batch: true}
	case j.State == Ready && !stale:
		return advise(VerbAccept, "")
	case j.Reason == PolicyFrozen && !stale:
		return Advice{Verb: VerbReview, Command: j.reloadCommand(), Owner: true}
	case j.AwaitsOutsideVerdict() && !stale:
		return advise(VerbReview, " --file VERDICT.json --lease REVIEWER_LEASE")
	}
	a := advise(VerbRevise, "")
	switch {
	case j.unequipped(), j.Reason == MergeConflict && j.Spent(VerbRevise) != "":
		// A revision without words is enough.
	case j.State == Ready && onlyBehind(unmet), j.Reason == DependencyFailed:
		a = advise(VerbRebase, "")
	case j.State == Ready, j.State == NeedsReview, j.Reason == Environment, j.Reason == PolicyFrozen,
		j.Reason == UnionFailed,
		j.State == Blocked && j.lacksAGrant(),
		len(unmet) == 1 && unmet[0].Gate == evidence.ReviewRefused:
		a = advise(VerbReview, "")
	case j.State == Blocked && j.Reason != RoundCap && j.Reason != RevisionOpen:
		a = advise(VerbRevise, ` "…"`)
	}
	if j.Spent(a.Verb) != "" {
		a.extend()
	}
	a.Owner = a.Owner || j.EditedByHand() || j.Disposal == Uncertain
	return a
}

// onlyBehind reports whether the job's mission is unchanged, so that only its parents can have made it stale.
func onlyBehind(unmet []evidence.Requirement) bool {
	return !slices.ContainsFunc(unmet, func(r evidence.Requirement) bool { return r.Gate == evidence.ContractChanged })
}

// RebaseAdvice returns the advice to move j onto the work tree. p is the expected result of that move.
func (j *Job) RebaseAdvice(p Prospect) Advice {
	a := Advice{Verb: VerbRebase, Command: "remit rebase " + string(j.ID)}
	if j.SpentForRebase(p) != "" {
		a.extend()
	}
	return a
}

func (j *Job) applyAdvice() Advice {
	a := Advice{Verb: VerbApply, Command: "remit apply " + string(j.ID), Owner: !j.Contract.Policy.Limits.AgentApply}
	if j.State != Accepted {
		a.Command, a.Owner = a.Command+" --unaccepted", true
	}
	return a
}

// AwaitsOutsideVerdict reports whether an outside verdict is what j needs next.
func (j *Job) AwaitsOutsideVerdict() bool {
	return j.State == NeedsReview && !j.EditedByHand() && j.decide(Surroundings{}).rest == awaitingOutside
}

// Resumption returns the verb with which j goes on when its batch is resumed,
// or "" if it has finished, or needs a decision of its own.
func (j *Job) Resumption(s Surroundings, extended bool) Verb {
	unmet := j.Unmet(s)
	stale := slices.ContainsFunc(unmet, evidence.Requirement.Outdated)
	// A parent that has just been resumed is about to change.
	stale = stale || slices.ContainsFunc(j.Parents, func(p Parent) bool { return s.Kin[p.ID].State.Active() })
	stuck := j.Reason.inherited()
	stranded := slices.ContainsFunc(j.Parents, func(p Parent) bool { return s.Kin[p.ID].State.Strands() })
	cutShort := stuck || j.Integrate && j.State.Interrupted()
	switch {
	case j.Reason == DependencyFailed && stranded:
		return "" // It would only be blocked again.
	case onlyBehind(unmet) && (j.State == Ready && stale || cutShort && j.passedOwnGates()):
		return VerbRebase // What it has passed need not be paid for again.
	case (stuck || j.State.Interrupted()) && j.Round.Concluded:
		return VerbReview // Its builder had finished.
	case stuck, j.State.Interrupted(), j.unequipped(), j.Reason == RoundCap && extended:
		return VerbRevise
	case j.State == Ready && stale, j.State == NeedsReview && !j.AwaitsOutsideVerdict(), j.Reason == UnionFailed:
		return VerbReview
	case j.State == Blocked && j.Lane == contract.Coding && j.Contract.Version < s.MissionVersion:
		return VerbReview // The new terms may be what it lacked.
	}
	return ""
}
