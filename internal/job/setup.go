package job

import (
	"fmt"
	"slices"

	"remit/internal/change"
)

// SetupFailure returns the ending of a job whose recipe did not pass.
func (j *Job) SetupFailure() Ending {
	c := j.Setup
	end := Ending{
		State: Failed, Reason: SetupFailed,
		Detail: fmt.Sprintf("the setup command %q %s", c.Command, c.Status.phrase()),
		Hint:   "remit doctor --setup tries the recipe; a job keeps its mission's, so after editing it start a new one",
	}
	if c.Output != "" {
		end.Detail += ": " + lastLine(c.Output)
	}
	if c.Status == TimedOut {
		end.Reason = SetupTimeout
	}
	if j.changesSetupInputs() {
		end.Hint = fmt.Sprintf("the change edits the recipe's inputs; remit revise %s has the builder mend them", j.ID)
	}
	return end
}

// MendsSetup reports whether the builder goes next without the recipe having
// run, because it was the builder's own change that broke it.
func (j *Job) MendsSetup() bool {
	return j.Setup != nil && j.Setup.Status != NotRun && j.Dispatch.Step == StepBuild && j.changesSetupInputs()
}

func (j *Job) changesSetupInputs() bool {
	return slices.ContainsFunc(change.Paths(j.Work.Changes), j.Contract.Policy.Setup.DependsOn)
}
