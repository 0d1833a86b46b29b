package contract

import (
	"slices"

	"remit/internal/fault"
)

// A Confinement is the level of a sandbox: the means by which it confines.
type Confinement string

// The levels. An unconfined command still gets its private home, its reduced
// environment and its keeper.
const (
	Bubblewrap Confinement = "bubblewrap"
	Landlock   Confinement = "landlock"
	Seatbelt   Confinement = "seatbelt"
	Unconfined Confinement = "none"
)

// Weaker returns the weaker of two levels. An empty c is no level yet.
func (c Confinement) Weaker(other Confinement) Confinement {
	if c == "" || c == Bubblewrap || other == Unconfined {
		return other
	}
	return c
}

// Admit returns an error unless the checks may run at level c:
// only the owner's commands run outside a sandbox.
func (c Confinement) Admit(checks []Check) error {
	if c == Unconfined && slices.ContainsFunc(checks, func(check Check) bool { return check.ByAgent }) {
		return fault.New(fault.InvalidArgument, "checks from an agent are refused where there is no sandbox").
			WithHint("leave them out, or ask the owner to add them to .remit.toml or to install bubblewrap")
	}
	return nil
}
