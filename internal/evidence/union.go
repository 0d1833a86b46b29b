package evidence

import "remit/internal/change"

// The gates on a batch's union. The owner can waive each by its name.
const (
	// UnionUntested means that the job's batch has `integrate = true`, and the change has not been tested
	// [with the others](batches.md) since its last review.
	// Way out: Wait for the batch, or run `remit review JOB`.
	// Waiver: By the gate's name.
	UnionUntested Gate = "union_untested"
	// UnionFailed means that the change did not pass together with the rest of its batch, and another round would
	// not help.
	// Way out: Fix what `detail` names, and run `remit review JOB`.
	// Waiver: By the gate's name.
	UnionFailed Gate = "union_failed"
)

var unionKind = kind{facts: []Body{Union{}}, unmet: unmetUnion}

// A Union is what came of testing a snapshot together with those of its batch.
type Union struct {
	// Tree is the union that has passed. If the snapshot was left out of it, Tree is empty and Why gives the cause.
	Tree change.Tree `json:"tree,omitempty"`
	Why  string      `json:"why,omitempty"`
}

// Type implements [Body].
func (Union) Type() Type { return "union" }

// Union returns the latest union of the snapshot. It reports false if the job has been at work since, because the
// other jobs may have been tested without it meanwhile.
func (c Case) Union() (Union, bool) {
	u, i := last(c.Facts, func(k Key, _ Union) bool { return k == c.Key })
	_, looked := last[Work](c.Facts, nil)
	_, rechecked := last[Recheck](c.Facts, nil)
	if i < 0 || i < max(looked, rechecked) {
		return Union{}, false
	}
	return u, true
}

func unmetUnion(c Case) []Requirement {
	if !c.Integrate || !c.Reviewed() {
		return nil
	}
	switch u, tested := c.Union(); {
	case !tested:
		const why = "it has not been tested together with the rest of its batch"
		return c.unlessWaived(Requirement{Gate: UnionUntested, Why: why, Remedy: Integrate})
	case u.Why != "":
		return c.unlessWaived(Requirement{Gate: UnionFailed, Why: "together with its batch, " + u.Why, Remedy: Decide})
	}
	return nil
}
