package evidence

import (
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lists"
	"remit/internal/review"
)

// RebaseConflict means that a [rebase](landing.md) dropped edits that were in conflict, and the builder has not
// made them again.
// Way out: Run `remit revise JOB`.
// Waiver: No.
const RebaseConflict Gate = "rebase_conflict"

var rebaseKind = kind{facts: []Body{Rebase{}, Carried{}}, unmet: unmetRebase}

// A Rebase says that a change was moved here from another key.
type Rebase struct {
	From Key `json:"from"`
	// Conflicts lists the paths whose edits were dropped, and Kept is the earlier tree without those.
	Conflicts []change.Path `json:"conflicts,omitempty"`
	Kept      change.Tree   `json:"kept,omitempty"`
	// Approved is true if the host's reviewer had approved a patch with the very same lines.
	Approved bool `json:"approved,omitempty"`
}

// Type implements [Body].
func (Rebase) Type() Type { return "rebase" }

// Carried says that the latest verdict holds for this snapshot too.
type Carried struct{}

// Type implements [Body].
func (Carried) Type() Type { return "carried" }

// Rebases lists the rebases since the builder last delivered, oldest first.
func (c Case) Rebases() []Rebase {
	_, delivery := last[Delivery](c.Facts, nil)
	return rebasesIn(c.Facts[delivery+1:])
}

func rebasesIn(facts Facts) (rebases []Rebase) {
	for _, r := range Each[Rebase](facts) {
		rebases = append(rebases, r)
	}
	return rebases
}

func conflictsOf(rebases []Rebase) (paths []change.Path) {
	for _, r := range rebases {
		paths = append(paths, r.Conflicts...)
	}
	return distinct(paths)
}

// Redone lists the paths whose edits a rebase has dropped since the deciding reviewer last looked.
func (c Case) Redone() []change.Path {
	_, verdict := last(c.Facts, deciding)
	return conflictsOf(rebasesIn(c.Facts[verdict+1:]))
}

func unmetRebase(c Case) []Requirement {
	conflicts := conflictsOf(c.Rebases())
	if len(conflicts) == 0 {
		return nil
	}
	why := "its edits to " + change.Brief(conflicts) + " conflicted with its new base, and must be made again"
	return []Requirement{{Gate: RebaseConflict, Why: why, Remedy: Mend}}
}

// Approved reports whether an approval of the host's reviewer holds for the latest
// snapshot, or will once the checks have passed on it.
func (c Case) Approved() bool {
	verdict, _ := last(c.Facts, deciding)
	stands := verdict.Source == review.Host && verdict.Decision == review.Approve && len(c.Record().Blocking()) == 0
	return stands && c.Policy.By == contract.ByWorker && (c.Reviewed() || c.awaitsCarry())
}

// awaitsCarry reports whether an approved patch was moved here, and nothing has called for another look since.
func (c Case) awaitsCarry() bool {
	rebase, i := last[Rebase](c.Facts, nil)
	if i < 0 || c.Facts[i].Key != c.Key || !rebase.Approved {
		return false
	}
	return lists.All(c.Facts[i+1:], func(f Fact) bool {
		switch body := f.Body.(type) {
		case Run:
			return body.Trial != OnSnapshot || lists.All(body.Results, passed)
		case Verdict:
			return !body.Deciding
		case Recheck, Delivery, Revision, Carried:
			return false
		}
		return true
	})
}

// Carries reports whether an earlier approval carries over now, which it does once a review is all that the snapshot
// itself still lacks.
func (c Case) Carries() bool {
	comesFirst := func(r Requirement) bool { return r.Remedy != Review && r.Remedy < Integrate }
	return c.awaitsCarry() && !c.Reviewed() && c.Approved() && !slices.ContainsFunc(c.Gates(), comesFirst)
}
