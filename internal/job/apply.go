package job

import (
	"cmp"
	"time"

	"remit/internal/change"
)

// A Journal records an apply from before its first write until its last.
type Journal struct {
	change.Plan
	// Tree is the snapshot that is being applied.
	Tree change.Tree `json:"tree"`
}

// NextApply returns the change that the work tree needs next: the rest of an
// apply that was cut short, or else whatever of j it has not been given yet.
func (j *Job) NextApply() Journal {
	if j.Applying != nil {
		return *j.Applying
	}
	return Journal{Plan: change.Plan{Before: cmp.Or(j.Applied, j.Base.Tree), After: j.Tree()}, Tree: j.Tree()}
}

// FinishApply records that the journalled plan has been carried out.
func (j *Job) FinishApply(now time.Time) {
	j.Applied, j.AppliedAt, j.Merged = j.Applying.Tree, now, j.Applying.Merged
	j.Applying = nil
}
