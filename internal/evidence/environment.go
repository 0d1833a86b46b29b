package evidence

import (
	"fmt"

	"remit/internal/lists"
)

// The warnings that a result may say more about a job's environment than about its change.
const (
	WarnWithheld      WarningCode = "withheld_from_job"
	WarnInstalledCopy WarningCode = "installed_copy"
)

// Withheld is what the owner has and a job lacks, where that may be why a command did
// not pass. It holds names, and never a variable's value or a file's content.
type Withheld struct {
	// What names it, and Grant says how the owner can provide it.
	What  string `json:"what"`
	Grant string `json:"grant"`
	// EditsPolicy is true if Grant changes what a mission has frozen.
	EditsPolicy bool `json:"edits_policy,omitempty"`
}

// Advice says how to grant it and go on. The command next does so, if the job can.
func (w Withheld) Advice(next string) string {
	if w.EditsPolicy {
		next = "start a new job in a new mission, since a mission keeps the policy that it began with"
	}
	return fmt.Sprintf("to give the job %s: %s; then %s", w.What, w.Grant, next)
}

// Warning says that what label names may have failed for the lack of it.
func (w Withheld) Warning(label, next string) Warning {
	return Warn(WarnWithheld, "%s may fail because of what Remit withheld; %s", label, w.Advice(next))
}

// Deprived returns the checks that fail without the change too, and that something withheld may explain.
func (c Case) Deprived() []CheckResult {
	return lists.Filter(c.CheckResults(), func(r CheckResult) bool {
		return r.Withheld != Withheld{} && (r.FailsOnBase || c.Tree == c.Base)
	})
}

// Retry returns the command that has a resting job try its checks again.
func (c Case) Retry() string {
	if c.Tree == c.Base {
		return fmt.Sprint("remit revise ", c.Job) // No builder has been at work.
	}
	return fmt.Sprint("remit review ", c.Job)
}

func warnOfEnvironment(c Case) (warnings []Warning) {
	for _, r := range c.Deprived() {
		warnings = append(warnings, r.Withheld.Warning("check "+r.Name, c.Retry()))
	}
	for _, other := range Copies(c.CheckResults()) {
		warnings = append(warnings, Warn(WarnInstalledCopy, "%s; %s", other.What, other.Fix))
	}
	return warnings
}

// A Copy is the owner's checkout or an installed copy of the project, which a check may have tested.
type Copy struct {
	What string `json:"what"`
	Fix  string `json:"fix"`
}

// Copies returns each copy of results once, with What as a sentence that names its checks.
func Copies(results []CheckResult) []Copy {
	var copies []Copy
	checks := map[Copy][]string{}
	for _, r := range results {
		for _, other := range r.Copies {
			if checks[other] == nil {
				copies = append(copies, other)
			}
			checks[other] = append(checks[other], "check "+r.Name)
		}
	}
	return lists.Map(copies, func(other Copy) Copy {
		return Copy{lists.Brief(checks[other]) + " may have passed against " + other.What, other.Fix}
	})
}
