package job

import (
	"remit/internal/contract"
	"remit/internal/fault"
)

// TakesShell returns a [fault.WrongState] error unless the owner can open a shell in j. The shell is in a clean copy
// if checks is true, and otherwise in the builder's workspace.
func (j *Job) TakesShell(checks bool) error {
	const cannot = "cannot open a shell in job %s: "
	switch {
	case j.State == Declined, j.State == Discarded, j.Worker.Executor == contract.ExecutorSelf:
		return fault.New(fault.WrongState, cannot+"it is %s, and has no workspace to show", j.ID, j.State).
			WithHint("remit doctor --setup tries the recipe and the checks without a job")
	case j.State.Active() && !checks:
		return fault.New(fault.WrongState, cannot+"it is %s, and the workspace is its builder's", j.ID, j.State).
			WithHint("remit shell %s --checks opens a copy; or remit wait %[1]s, or remit stop %[1]s", j.ID)
	}
	return nil
}

// Uneditable says why no edit by hand could become a part of j's change, or is "" if one could.
func (j *Job) Uneditable() string {
	switch {
	case j.Lane != contract.Coding:
		return "it changes no files"
	case j.State.Final():
		return "it is " + string(j.State)
	case j.OnFleet():
		return "its workspace is on another machine"
	case j.Disposal == Uncertain, j.Abandoned:
		return "some of its processes may still be running"
	}
	return ""
}

func (WorkspaceRebuilt) apply(j *Job, _ Surroundings) { j.HasWorkspace = true }
