package job

import (
	"fmt"

	"remit/internal/evidence"
	"remit/internal/lists"
)

// retry returns the commands with which j goes on after a grant. It advises a review only if the builder's work is
// there to check.
func (j *Job) retry() evidence.Retry {
	verb := VerbReview
	if j.Setup != nil || j.Tree() == j.Base.Tree {
		verb = VerbRevise
	}
	return evidence.Retry{Reload: j.reloadCommand(), Resume: fmt.Sprintf("remit %s %s", verb, j.ID)}
}

// deprived returns the failures that something withheld may explain: of the recipe, a service or the checks.
func (j *Job) deprived() []evidence.CheckResult {
	checks := j.Evidence().MayLackGrant()
	for i := range checks {
		checks[i].Name = "check " + checks[i].Name
	}
	if j.Setup != nil && j.Setup.Withheld != (evidence.Withheld{}) {
		return append([]evidence.CheckResult{*j.Setup}, checks...)
	}
	return checks
}

// lacksAGrant reports whether j's only problem is failing checks that something withheld may explain. That is only a
// guess, so it is false in the first round, and the builder gets one chance to mend them.
func (j *Job) lacksAGrant() bool {
	c := j.Evidence()
	failing := lists.Filter(c.CheckResults(), func(r evidence.CheckResult) bool { return r.Status != evidence.Passed })
	own := lists.Filter(c.Gates(), func(r evidence.Requirement) bool { return r.Remedy < evidence.Integrate })
	return j.Round.Number > 1 && len(own) == 1 && len(failing) > 0 && len(c.MayLackGrant()) == len(failing)
}

// withGrant prefixes hint with how to grant what a failing command may have lacked, if anything.
func (j *Job) withGrant(hint string) string {
	if deprived := j.deprived(); len(deprived) > 0 {
		return fmt.Sprintf("%s. Otherwise, %s", deprived[0].Withheld.Advice(j.retry()), hint)
	}
	return hint
}

func (j *Job) warnOfWithheld(ws *warnings) {
	for _, r := range j.deprived() {
		*ws = append(*ws, r.Withheld.Warning(r.Name, j.retry()))
	}
}

// equipHint says how to go on when a check's program is missing.
func (j *Job) equipHint() string {
	r := j.retry()
	if deprived := j.deprived(); len(deprived) > 0 {
		return deprived[0].Withheld.Advice(r)
	}
	return fmt.Sprintf("install it, then %s; if you correct .remit.toml instead, first %s", r.Resume, r.Reload)
}
