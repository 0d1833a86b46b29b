package evidence

import (
	"slices"

	"remit/internal/lists"
	"remit/internal/review"
)

// The gates on the review.
const (
	// ReviewMissing means that no verdict counts for this snapshot, or the batch's joint review has not approved it.
	// Way out: Run `remit review JOB`. Under `review.by = "outside"`, record an [outside verdict](review.md).
	// Waiver: No.
	ReviewMissing Gate = "review_missing"
	// StaleReview means that the snapshot has changed since the verdict. After a joint review, another task's change
	// counts too.
	// Way out: Run `remit review JOB`.
	// Waiver: No.
	StaleReview Gate = "stale_review"
	// FindingsOpen means that a finding of severity `medium` or higher is still open, or that the reviewer
	// has refused the change for `low` findings alone.
	// Way out: Run `remit revise JOB`.
	// Waiver: By the finding's id.
	FindingsOpen Gate = "findings_open"
	// ReviewRefused means that the deciding reviewer refused this snapshot, and no open finding explains why.
	// Way out: Run `remit review JOB`.
	// Waiver: By the gate's name.
	ReviewRefused Gate = "review_refused"
)

var (
	reviewKind   = kind{facts: []Body{Verdict{}}, unmet: unmetReview}
	findingsKind = kind{facts: []Body{Responses{}}, unmet: unmetFindings}
)

// A Verdict is one reviewer's judgement of a snapshot. A joint verdict holds only this job's findings, and no
// decision.
type Verdict struct {
	review.Entry
	Joint *JointOutcome `json:"joint,omitempty"`
}

// Type implements [Body].
func (Verdict) Type() Type { return "verdict" }

// Responses are a builder's answers to findings. They close none.
type Responses []review.Response

// Type implements [Body].
func (Responses) Type() Type { return "responses" }

func deciding(_ Key, v Verdict) bool { return v.Deciding }

// Record returns what all verdicts and responses add up to. Findings are about
// the job, and outlast the snapshot in which they were found.
func (c Case) Record() (r review.Record) {
	for _, f := range c.Facts {
		switch body := f.Body.(type) {
		case Verdict:
			r.Enter(body.Entry)
			if body.Deciding {
				r.Tree, r.LastSeen, r.Carried = "", "", false
			}
			if body.Deciding && f.Base == c.Base {
				r.LastSeen = f.Tree
			}
			if body.Deciding && f.Base == c.Base && f.Contract == c.Contract {
				r.Tree = f.Tree
			}
			if body.faults() {
				r.Decision = review.RequestChanges
			}
		case Carried:
			if f.Base == c.Base && f.Contract == c.Contract {
				r.Tree, r.LastSeen, r.Carried = f.Tree, f.Tree, true
			}
		case Responses:
			r.Respond(body)
		case Raised:
			r.Findings = append(r.Findings, body.Findings...)
		case Run:
			if finding := r.Find(body.Finding); finding != nil {
				finding.Proof.Status, finding.Proof.Why = body.Proves()
			}
		case Recheck:
			r.Tree = ""
		}
	}
	return r
}

// Reviewed reports whether the deciding reviewer has judged the latest snapshot,
// and nothing has happened since that calls for another look.
func (c Case) Reviewed() bool { return len(unmetReview(c)) == 0 }

func unmetReview(c Case) []Requirement {
	_, verdict := last(c.Facts, deciding)
	_, delivery := last[Delivery](c.Facts, nil)
	switch tree := c.Record().Tree; {
	case tree == "":
		return []Requirement{{Gate: ReviewMissing, Why: "no reviewer has judged it", Remedy: Review}}
	case tree != c.Tree:
		return []Requirement{{Gate: StaleReview, Why: "it changed after its last review", Remedy: Review}}
	case delivery > verdict:
		return []Requirement{{Gate: StaleReview, Why: "it was delivered again after its last review", Remedy: Review}}
	}
	return nil
}

func unmetFindings(c Case) (unmet []Requirement) {
	record := c.Record()
	open := lists.Filter(record.Blocking(), func(f review.Finding) bool { return !c.waived(FindingsOpen, string(f.ID)) })
	if len(open) > 0 {
		unmet = append(unmet, Requirement{
			Gate: FindingsOpen, Remedy: Address,
			Why:      "it is not approved, with open findings: " + lists.Brief(lists.Map(open, review.Finding.Label)),
			Waivable: lists.Map(open, func(f review.Finding) string { return string(f.ID) }),
		})
	}
	if record.Tree == c.Tree && !c.explained(record) {
		const why = "its reviewer refused it, and no open finding explains that"
		unmet = append(unmet, c.unlessWaived(Requirement{Gate: ReviewRefused, Why: why, Remedy: Review})...)
	}
	return unmet
}

// explained reports whether the deciding verdict approves, or else a finding
// that its reviewer knew of still blocks.
func (c Case) explained(now review.Record) bool {
	verdict, i := last(c.Facts, deciding)
	if verdict.Decision != review.RequestChanges {
		return true
	}
	c.Facts = c.Facts[:i+1]
	then := c.Record()
	return slices.ContainsFunc(now.Blocking(), func(f review.Finding) bool { return then.Find(f.ID) != nil })
}
