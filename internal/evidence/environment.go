package evidence

import (
	"fmt"

	"remit/internal/lists"
)

// The warnings that a result may say more about a job's environment than about its change.
const (
	// WarnWithheld means that a check also fails on the base, or the setup or a service fails. The cause may be a
	// variable, a file or a path that you have and the job lacks.
	// Way out: If the builder may have it too, make the edits that the message gives. See
	// [Troubleshooting](troubleshooting.md).
	WarnWithheld WarningCode = "withheld_from_job"
	// WarnInstalledCopy means that a check may have tested your checkout or an installed copy of the project,
	// instead of the change.
	// Way out: Do as the message says, and have the change checked again. See [Troubleshooting](troubleshooting.md).
	WarnInstalledCopy WarningCode = "installed_copy"
)

// Withheld is what the owner has and a job lacks, where that may be why a command did
// not pass. It holds names, and never a variable's value or a file's content.
type Withheld struct {
	// What names the thing that was withheld, and Grant says how the owner can provide it.
	What  string `json:"what"`
	Grant string `json:"grant"`
	// EditsPolicy is true if Grant changes what a mission has frozen.
	EditsPolicy bool `json:"edits_policy,omitempty"`
}

// A Retry is the commands with which a job goes on after a grant.
type Retry struct{ Reload, Resume string }

// Advice says how to grant w, and how the job then goes on.
func (w Withheld) Advice(r Retry) string {
	if w.EditsPolicy {
		r.Resume = r.Reload + " && " + r.Resume
	}
	return fmt.Sprintf("to give the job %s: %s; then %s", w.What, w.Grant, r.Resume)
}

// Warning says that the command named label may have failed because it lacked w.
func (w Withheld) Warning(label string, r Retry) Warning {
	return Warn(WarnWithheld, "%s may fail because of what Remit withheld; %s", label, w.Advice(r))
}

// MayLackGrant returns the checks that fail without the change too, and that something withheld may explain.
func (c Case) MayLackGrant() []CheckResult {
	return lists.Filter(c.CheckResults(), func(r CheckResult) bool {
		return r.Withheld != Withheld{} && (r.FailsOnBase || c.Tree == c.Base)
	})
}

func warnOfCopies(c Case) (warnings []Warning) {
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

// Copies returns the distinct copies in results. The What of each is a sentence that names the checks concerned.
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
