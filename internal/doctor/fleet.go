package doctor

import (
	"context"
	"slices"

	"remit/internal/contract"
)

// localChecks are about what a machine of the fleet brings along itself.
var localChecks = []string{"opencode", "ponytail", "model", "login", "sandbox", "rg", "programs"}

// fleet looks for the fleet, if the user has one. What only the other venue
// than the user's default lacks is no failure.
func (e *exam) fleet(ctx context.Context) {
	status := Warn
	if e.user.On == contract.Fleet {
		status = Fail
		for i, c := range e.checks {
			if c.Status == Fail && slices.Contains(localChecks, c.Name) {
				e.checks[i] = Check{c.Name, Warn, c.Message, "for jobs that run on this machine, " + c.Fix}
			}
		}
	} else if e.user.Fleet.Temporal == "" && e.user.Fleet.Bucket == "" {
		return
	}
	if err := e.machine.ReachFleet(ctx); err != nil {
		e.problem("fleet", status, err)
		return
	}
	e.ok("fleet", "the server at %s and the bucket answer, and a worker is up", e.user.Fleet.Temporal)
}
