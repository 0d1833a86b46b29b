package evidence

import (
	"fmt"

	"remit/internal/contract"
	"remit/internal/lists"
)

// The gates on the world around a job.
const (
	// ContractChanged means that the job's mission was amended.
	// Way out: Run `remit review JOB` or `remit revise JOB`, which goes on under the new terms.
	// Waiver: No.
	ContractChanged Gate = "contract_changed"
	// ParentUnaccepted means that a job that this one [depends on](batches.md) is not accepted yet.
	// Way out: Accept that job first. `remit accept BATCH` goes in order.
	// Waiver: No.
	ParentUnaccepted Gate = "parent_unaccepted"
	// ParentChanged means that a job that this one builds on has changed since.
	// Way out: Run `remit revise BATCH`, which rebases the job onto its parents.
	// Waiver: No.
	ParentChanged Gate = "parent_changed"
)

var contextKind = kind{unmet: unmetContext}

// A Parent is a job that the one in question comes after.
type Parent struct {
	ID       contract.JobID
	Accepted bool
	// Changed is true if its snapshot is no longer the one that was built on.
	Changed bool
}

// Outdated reports whether what the job was judged under has changed,
// so that it has to be judged again.
func (r Requirement) Outdated() bool { return r.Gate == ContractChanged || r.Gate == ParentChanged }

func unmetContext(c Case) (unmet []Requirement) {
	if c.MissionVersion != 0 && c.MissionVersion != c.Contract {
		why := fmt.Sprintf("its mission was amended, from version %d to %d", c.Contract, c.MissionVersion)
		unmet = append(unmet, Requirement{Gate: ContractChanged, Why: why, Remedy: Elsewhere})
	}
	add := func(gate Gate, why string, lacks func(Parent) bool) {
		ids := lists.Map(lists.Filter(c.Parents, lacks), func(p Parent) string { return string(p.ID) })
		if len(ids) > 0 {
			unmet = append(unmet, Requirement{
				Gate: gate, Why: why + lists.Brief(ids), Remedy: Elsewhere, Other: contract.JobID(ids[0]),
			})
		}
	}
	add(ParentUnaccepted, "it comes after jobs that are not accepted yet: ", func(p Parent) bool { return !p.Accepted })
	add(ParentChanged, "jobs that it builds on have changed since: ", func(p Parent) bool { return p.Changed })
	return unmet
}
