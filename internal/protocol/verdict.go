package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/review"
)

type verdictBlock struct {
	Verdict  text `json:"verdict"`
	Summary  text `json:"summary"`
	Findings list[struct {
		Severity   text `json:"severity"`
		Category   text `json:"category"`
		Repo       text `json:"repo"`
		File       text `json:"file"`
		Line       text `json:"line"`
		Title      text `json:"title"`
		Detail     text `json:"detail"`
		Suggestion text `json:"suggestion"`
	}] `json:"findings"`
	Prior list[struct {
		ID     text `json:"id"`
		Status text `json:"status"`
		Note   text `json:"note"`
	}] `json:"prior_findings"`
}

// ParseVerdict reads an outside reviewer's verdict: the JSON of a
// remit-verdict block, which names a tree in place of a job and a turn.
// Every string of the result has passed through clean.
func ParseVerdict(source string, clean func(string) string) (review.Verdict, change.Tree, error) {
	data := []byte(source)
	if blocks := findBlocks(source); len(blocks) > 0 && !strings.HasPrefix(strings.TrimSpace(source), "{") {
		data = blocks[len(blocks)-1].body
	}
	data = cleanJSON(data, clean)
	named, treeErr := decode[struct {
		Tree text `json:"tree"`
	}](data)
	verdict, err := readVerdict(data)
	if err = cmp.Or(treeErr, err); err != nil {
		return review.Verdict{}, "", fault.New(fault.InvalidArgument, "the verdict is not valid: %w", err).
			WithHint(`write {"tree": "…", "verdict": "approve" or "request_changes", "summary": "…", "findings": [{"severity": "high", "title": "…"}]}`)
	}
	return *verdict, change.Tree(named.Tree), nil
}

func readVerdict(data []byte) (*review.Verdict, error) {
	b, err := decode[verdictBlock](data)
	if err != nil {
		return nil, err
	}
	v := &review.Verdict{Summary: string(b.Summary), Findings: []review.Finding{}, Prior: []review.Ruling{}}
	if v.Decision, err = enum("verdict", b.Verdict, review.Approve, review.RequestChanges); err != nil {
		return nil, err
	}
	if v.Summary == "" {
		return nil, errors.New("it has no summary")
	}
	for i, f := range b.Findings {
		severity, err := enum("severity", f.Severity, review.Critical, review.High, review.Medium, review.Low)
		if err != nil {
			return nil, fmt.Errorf("finding %d: %w", i+1, err)
		}
		title, _, _ := strings.Cut(string(cmp.Or(f.Title, f.Detail)), "\n")
		if title == "" {
			return nil, fmt.Errorf("finding %d has no title", i+1)
		}
		v.Findings = append(v.Findings, review.Finding{
			Severity: severity, Category: string(f.Category), Repo: string(f.Repo), File: string(f.File), Line: f.Line.line(),
			Title: title, Detail: string(f.Detail), Suggestion: string(f.Suggestion),
		})
	}
	for _, p := range b.Prior {
		const stillOpen review.Status = "still_open"
		status, err := enum("status", p.Status, review.Resolved, stillOpen, review.Withdrawn, review.Open)
		if err != nil {
			return nil, fmt.Errorf("prior finding %s: %w", p.ID, err)
		}
		if status == stillOpen {
			status = review.Open
		}
		v.Prior = append(v.Prior, review.Ruling{ID: review.FindingID(p.ID), Status: status, Note: string(p.Note)})
	}
	return v, nil
}
