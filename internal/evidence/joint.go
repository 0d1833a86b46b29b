package evidence

import (
	"maps"

	"remit/internal/change"
	"remit/internal/contract"
)

var jointKind = kind{facts: []Body{JointRequest{}}, unmet: unmetJoint}

// A JointRequest says that a side has passed its own review again, and so needs another joint review. A blocked side
// makes no request, and keeps its joint approval in case the owner waives what blocks it.
type JointRequest struct{}

// Type implements [Body].
func (JointRequest) Type() Type { return "joint_request" }

// A JointOutcome is what a joint review made of all sides together.
type JointOutcome struct {
	Approved bool `json:"approved"`
	// Trees holds the snapshot of every side that it saw.
	Trees map[contract.JobID]change.Tree `json:"trees,omitempty"`
}

// faults reports whether v is a joint refusal that this job must answer.
func (v Verdict) faults() bool { return v.Joint != nil && !v.Joint.Approved && len(v.Findings) > 0 }

// JointlyApproved returns the trees that the latest joint verdict approved,
// unless another has been asked for since.
func (c Case) JointlyApproved() map[contract.JobID]change.Tree {
	_, asked := last[JointRequest](c.Facts, nil)
	v, i := last(c.Facts, func(_ Key, v Verdict) bool { return v.Joint != nil })
	if i <= asked || !v.Joint.Approved {
		return nil
	}
	return v.Joint.Trees
}

func unmetJoint(c Case) []Requirement {
	if !c.Joint || !c.Reviewed() {
		return nil
	}
	switch approved := c.JointlyApproved(); {
	case approved[c.Job] != c.Tree:
		return []Requirement{{Gate: ReviewMissing, Why: "no joint review has approved it", Remedy: ReviewJointly}}
	case c.Sides != nil && !maps.Equal(approved, c.Sides):
		const why = "another side has changed since the joint review"
		return []Requirement{{Gate: StaleReview, Why: why, Remedy: ReviewJointly}}
	}
	return nil
}
