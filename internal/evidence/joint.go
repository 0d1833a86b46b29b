package evidence

import (
	"maps"

	"remit/internal/change"
	"remit/internal/contract"
)

var jointKind = kind{unmet: unmetJoint}

// A JointOutcome is what a joint review made of all sides together.
type JointOutcome struct {
	Approved bool `json:"approved"`
	// Trees holds the snapshot of every side that it saw.
	Trees map[contract.JobID]change.Tree `json:"trees,omitempty"`
}

// faults reports whether v is a joint refusal that this job must answer.
func (v Verdict) faults() bool { return v.Joint != nil && !v.Joint.Approved && len(v.Findings) > 0 }

// unmetJoint asks that the latest joint verdict approves, follows the job's own
// review, and names every side as it is now.
func unmetJoint(c Case) []Requirement {
	if !c.Joint || !c.Reviewed() {
		return nil
	}
	_, own := last(c.Facts, deciding)
	v, i := last(c.Facts, func(_ Key, v Verdict) bool { return v.Joint != nil })
	switch {
	case i < own || !v.Joint.Approved || v.Joint.Trees[c.Job] != c.Tree:
		return []Requirement{{Gate: ReviewMissing, Why: "no joint review has approved it", Remedy: ReviewJointly}}
	case c.Sides != nil && !maps.Equal(v.Joint.Trees, c.Sides):
		const why = "another side has changed since the joint review"
		return []Requirement{{Gate: StaleReview, Why: why, Remedy: ReviewJointly}}
	}
	return nil
}
