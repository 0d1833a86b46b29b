package job

import (
	"fmt"
	"slices"

	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
)

// warnOfDrift says how the owner's file differs from j's frozen policy, if it does.
func (j *Job) warnOfDrift(d contract.Drift) {
	message := ""
	if len(d.Differences) > 0 {
		message = fmt.Sprintf("the policy is frozen, so the job does not follow .remit.toml, where now %s; "+
			"the owner can have it do so with %s, and remit review or remit revise then goes on with its work",
			lists.Brief(d.Differences), j.reloadCommand())
	}
	j.notice(WarnPolicyFrozen, message)
}

// noteDrift warns of d, and records the checks that the owner's edit has superseded. Those are the checks that it
// replaces and, if it changes the environment, the checks that failed on the base.
func (j *Job) noteDrift(d contract.Drift) {
	j.warnOfDrift(d)
	j.Superseded = slices.Clone(d.Replaced)
	for _, result := range j.Evidence().LastResults() {
		if d.Environment && result.FailsOnBase && !slices.Contains(j.Superseded, result.Name) {
			j.Superseded = append(j.Superseded, result.Name)
		}
	}
}

// blockedByDrift returns the ending of a job with a superseded check that fails on both the base and the change. Calling a
// model about such a failure would be a waste.
func (j *Job) blockedByDrift() (Ending, bool) {
	results := j.Evidence().CheckResults()
	i := slices.IndexFunc(results, func(r evidence.CheckResult) bool {
		return r.FailsOnBase && slices.Contains(j.Superseded, r.Name)
	})
	if i < 0 {
		return Ending{}, false
	}
	return Ending{
		State: Blocked, Reason: PolicyFrozen,
		Detail: fmt.Sprintf("check %s does not pass on the base or on the change, and .remit.toml was edited since "+
			"the mission froze it", results[i].Name),
		Hint: fmt.Sprintf("the owner can take the file with %s; then remit review %s", j.reloadCommand(), j.ID),
	}, true
}

func (j *Job) reloadCommand() string {
	return fmt.Sprintf("remit mission amend %s --reload", j.Contract.Mission)
}
