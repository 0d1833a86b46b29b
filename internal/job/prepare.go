package job

import (
	"fmt"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
)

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
