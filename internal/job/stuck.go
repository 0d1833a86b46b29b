package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
)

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

// mentionWithheld adds to detail the builder's files that were withheld from the change, if there are any.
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
	otherwise := "if you correct .remit.toml instead, first " + j.reloadCommand()
	if !slices.ContainsFunc(j.Contract.Policy.Checks, func(c contract.Check) bool { return c.Name == check.Name }) {
		otherwise = "if the command itself is wrong, start again with remit run --check"
	}
	return Ending{
		State: Blocked, Reason: Environment,
		Detail: cannotRun(check),
		Hint:   j.withGrant(fmt.Sprintf("install what it needs, then remit review %s; %s", j.ID, otherwise)),
	}
}

func (j *Job) noProgress() Ending {
	return j.stuck(NoProgress, "the builder changed nothing in this round, and disputed nothing")
}

func (j *Job) atRoundCap() Ending {
	return j.stuck(RoundCap, fmt.Sprintf("round %d was its last", j.Round.Number))
}

// stuck returns the ending of a job whose rounds did not converge. Its detail lists the open objections.
func (j *Job) stuck(reason Reason, why string) Ending {
	end := Ending{State: Blocked, Reason: reason, Detail: strings.Trim(j.objections()+"; "+why, "; ")}
	if names := j.Evidence().Waivable(); len(names) > 0 {
		end.Hint = j.withGrant(cmp.Or(j.silencedHint(), "the owner can take it as it is: "+j.waiveCommand(names)))
	} else {
		end.Hint = j.silencedHint()
	}
	return end
}

func (j *Job) waiveCommand(names []string) string {
	return fmt.Sprintf(`remit accept %s --waive %s --reason "…"`, j.ID, strings.Join(names, " --waive "))
}

// silencedHint returns the hint for a job that the gate on silenced tests holds back, and "" for any other job.
func (j *Job) silencedHint() string {
	c := j.Evidence()
	holds := func(r evidence.Requirement) bool { return r.Gate == evidence.TestsSilenced && r.Waivable != nil }
	if !slices.ContainsFunc(c.Gates(), holds) {
		return ""
	}
	first, names := "", c.Waivable()
	if len(names) == 0 {
		first, names = fmt.Sprintf("after remit review %s ", j.ID), []string{string(evidence.TestsSilenced)}
	}
	hint := "if the test is wrong, " + first + "the owner can take the change: " + j.waiveCommand(names)
	if len(c.AlteredTests()) > 0 { // A worker may have chosen their names, so the hint does not quote them.
		hint += "; or name those tests in a new job, with remit run --may-change-tests"
	}
	return hint
}

// objections says in a line what speaks against the latest snapshot.
// It leaves out the evidence that the snapshot did not get far enough to have.
func (j *Job) objections() string {
	var causes []string
	c := j.Evidence()
	for _, r := range c.Gates() {
		unreached := r.Gate == evidence.ReviewMissing || r.Gate == evidence.StaleReview || r.Gate == evidence.UnionUntested ||
			r.Gate == evidence.ChecksFailed && c.Work().Forbidden() ||
			r.Gate == evidence.TestsSilenced && r.Remedy == evidence.RunTrial
		if !unreached {
			causes = append(causes, r.Why)
		}
	}
	return strings.Join(causes, "; ")
}
