package job

import (
	"remit/internal/change"
	"remit/internal/review"
)

// A Verdict is what a job remembers of one review, after later ones too.
// That of a joint review holds only this job's findings, and no decision.
type Verdict struct {
	Round    int             `json:"round"`
	Tree     change.Tree     `json:"tree"`
	Source   review.Source   `json:"source"`
	Decision review.Decision `json:"decision"`
	Summary  string          `json:"summary"`
	// Raised names its new findings, whose lines are those of Tree.
	Raised []review.FindingID `json:"raised,omitempty"`
}

// enter adds a verdict to j's record.
func (j *Job) enter(v review.Verdict, from review.Origin) {
	earlier := len(j.Review.Findings)
	j.Review.Enter(v, from)
	entry := Verdict{Round: from.Round, Tree: from.Tree, Source: from.Source, Decision: v.Decision, Summary: v.Summary}
	for _, f := range j.Review.Findings[earlier:] {
		entry.Raised = append(entry.Raised, f.ID)
	}
	j.Verdicts = append(j.Verdicts, entry)
}
