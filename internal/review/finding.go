// Package review holds the rules for verdicts and findings: who may close a
// finding, and which ones block. It does no I/O.
package review

import (
	"strconv"
	"strings"

	"remit/internal/change"
)

// A FindingID numbers a finding within its job: F1, F2, ….
type FindingID string

// is reports whether two ids are the same in any letter case.
func (id FindingID) is(other FindingID) bool { return strings.EqualFold(string(id), string(other)) }

// A Severity says how much a finding matters.
type Severity string

// Everything above [Low] blocks.
const (
	Critical Severity = "critical"
	High     Severity = "high"
	Medium   Severity = "medium"
	Low      Severity = "low"
)

// A Status says where a finding stands.
type Status string

// Only a reviewer moves a finding out of [Open].
const (
	Open      Status = "open"
	Resolved  Status = "resolved"
	Withdrawn Status = "withdrawn"
)

// A Finding is one objection of a reviewer.
type Finding struct {
	ID       FindingID `json:"id"`
	Severity Severity  `json:"severity"`
	Status   Status    `json:"status"`

	Category   string `json:"category,omitempty"`
	Repo       string `json:"repo,omitempty"`
	File       string `json:"file,omitempty"`
	Line       int    `json:"line,omitempty"`
	Title      string `json:"title"`
	Detail     string `json:"detail,omitempty"`
	Suggestion string `json:"suggestion,omitempty"`

	// Round and Source say when and by whom it was raised.
	Round  int    `json:"round"`
	Source Source `json:"source"`
	// Response is the builder's latest answer, and Note the reviewer's.
	Response *Response `json:"response,omitempty"`
	Note     string    `json:"note,omitempty"`
	Proof    Proof     `json:"proof,omitzero"`
}

// A Proof is test files that a reviewer wrote to show a finding. The host runs them.
type Proof struct {
	Files []change.Path `json:"files"`
	// On is the snapshot that was reviewed, and Tree is On with Files added. Both are empty if the
	// host refused the files.
	Tree change.Tree `json:"tree,omitempty"`
	On   change.Tree `json:"on,omitempty"`
	// Status is empty until the tests have run. Why says in one line what the host saw.
	Status ProofStatus `json:"status,omitempty"`
	Why    string      `json:"why,omitempty"`
}

// A ProofStatus says what came of the latest run of a proof.
type ProofStatus string

// The statuses.
const (
	Reproduced    ProofStatus = "reproduced" // a named test in its files fails
	NotReproduced ProofStatus = "not_reproduced"
	PassesNow     ProofStatus = "passes_now" // it was reproduced on an earlier snapshot
)

// Phrase returns s as words for people to read.
func (s ProofStatus) Phrase() string { return strings.ReplaceAll(string(s), "_", " ") }

// An Action is what a builder did about a finding.
type Action string

// The actions.
const (
	Fix     Action = "fix"
	Dispute Action = "dispute" // needs a reason
	Partial Action = "partial"
	Defer   Action = "defer" // only a low finding, after an approval
)

// A Response is a builder's answer to a finding. It closes nothing.
type Response struct {
	ID     FindingID `json:"id"`
	Action Action    `json:"action"`
	Note   string    `json:"note,omitempty"`
	Files  []string  `json:"files,omitempty"`
	Round  int       `json:"round"`
}

// Serious reports whether f, while it is open, blocks a change whatever the verdict.
func (f Finding) Serious() bool { return f.Severity != Low }

// Place returns the file and line that f points to, or "".
func (f Finding) Place() string {
	if f.File == "" || f.Line == 0 {
		return f.File
	}
	return f.File + ":" + strconv.Itoa(f.Line)
}

// Describe returns all that the reviewer wrote in f, as plain text.
func (f Finding) Describe() string {
	lines := []string{f.Title}
	if f.File != "" {
		lines = append(lines, "At: "+f.Place())
	}
	if f.Detail != "" {
		lines = append(lines, f.Detail)
	}
	if f.Suggestion != "" {
		lines = append(lines, "Suggestion: "+f.Suggestion)
	}
	return strings.Join(lines, "\n")
}

// Label names f and its severity: "F1 (high)".
func (f Finding) Label() string { return string(f.ID) + " (" + string(f.Severity) + ")" }
