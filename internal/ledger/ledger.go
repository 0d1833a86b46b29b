// Package ledger writes a job's readable record, which only the host touches
// and anyone may read while the job runs:
//
//	spec.md                      what was asked
//	job.log                      every step, with its output
//	round-N/coder.log            a timed line per step of the builder
//	round-N/coder-response.json  the builder's last reply
//	round-N/diff.patch           the whole change at the end of the round
//	round-N/delta.patch          what the round added to it
//	round-N/evidence.md          what the host found
//	round-N/verdict.json         what the deciding reviewer said; others have
//	                             outside-verdict.json and joint-verdict.json
//
// Callers hand it redacted text.
package ledger

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"remit/internal/atomicfile"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/protocol"
	"remit/internal/redact"
	"remit/internal/review"
	"remit/internal/suite"
)

// A Ledger is the path of a job's record.
type Ledger string

// A File names one of the files of a round.
type File string

// The files of a round.
const (
	CoderLog       File = "coder.log"
	CoderResponse  File = "coder-response.json"
	Diff           File = "diff.patch"
	Delta          File = "delta.patch"
	Evidence       File = "evidence.md"
	Verdict        File = "verdict.json"
	OutsideVerdict File = "outside-verdict.json"
	JointVerdict   File = "joint-verdict.json"
)

// Path returns the path of a round's file.
func (l Ledger) Path(round int, f File) string {
	return filepath.Join(string(l), "round-"+strconv.Itoa(round), string(f))
}

// LogPath returns the path of the job's log.
func (l Ledger) LogPath() string { return filepath.Join(string(l), "job.log") }

// WriteSpec records what j was asked.
func (l Ledger) WriteSpec(j *job.Job, brief job.Brief) error {
	spec, err := protocol.Prompt{Subject: protocol.SubjectOf(j, brief)}.Spec()
	if err != nil {
		return err
	}
	return replace(filepath.Join(string(l), "spec.md"), func(w io.Writer) error {
		_, err := io.WriteString(w, spec)
		return err
	})
}

// Write replaces a round's file with what fill writes.
func (l Ledger) Write(round int, f File, fill func(io.Writer) error) error {
	return replace(l.Path(round, f), fill)
}

// WriteResponse records a builder's reply.
func (l Ledger) WriteResponse(round int, turn job.TurnID, r job.Reply) error {
	return l.Write(round, CoderResponse, asJSON(struct {
		Turn job.TurnID `json:"turn"`
		*job.Delivery
		Question *job.Question `json:"question,omitempty"`
		Problem  string        `json:"problem,omitempty"`
		Text     string        `json:"text,omitempty"`
	}{turn, r.Delivery, r.Question, r.Problem, r.Text}))
}

// WriteVerdict records a verdict on j's latest snapshot. The verdict must have been applied to j already.
// Except for a joint verdict, the file lists all of j's findings in their current state.
func (l Ledger) WriteVerdict(j *job.Job, v job.WriteVerdict) error {
	file := Verdict
	switch {
	case v.Source == review.Joint:
		return l.Write(v.Round, JointVerdict, asJSON(struct {
			Trees map[job.ID]change.Tree `json:"trees"`
			review.Verdict
		}{v.Trees, v.Verdict}))
	case !v.Deciding:
		file = OutsideVerdict // It must not overwrite the deciding verdict.
	}
	v.Verdict.Findings = append([]review.Finding{}, j.Review().Findings...)
	return l.Write(v.Round, file, asJSON(struct {
		Tree     change.Tree `json:"tree"`
		Reviewer string      `json:"reviewer"`
		review.Verdict
	}{j.Tree(), v.Holder, v.Verdict}))
}

func asJSON[T any](value T) func(io.Writer) error {
	return func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
}

// replace writes a file so that a reader sees the old one or the new one.
func replace(path string, fill func(io.Writer) error) error {
	if err := atomicfile.Write(path, fill); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

//go:embed evidence.md
var evidenceText string

var evidenceTemplate = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{"quote": protocol.Quote, "names": names}
	return template.Must(template.New("evidence").Funcs(funcs).Parse(evidenceText))
})

// names returns a paragraph that quotes the name of each test on a line, or "" if there are none.
func names(label string, tests suite.List) string {
	if tests.Total == 0 {
		return ""
	}
	var lines strings.Builder
	for _, t := range tests.First {
		lines.WriteString(strings.ReplaceAll(redact.Printable(t.String()), "\n", " ") + "\n")
	}
	count := strconv.Itoa(tests.Total)
	if tests.Cut() {
		count = fmt.Sprintf("the first %d of %d", len(tests.First), tests.Total)
	}
	return fmt.Sprintf("\n\n%s (%s):\n\n%s", label, count, protocol.Quote(lines.String()))
}

// An evidencePage is what the template gets of a job.
type evidencePage struct {
	protocol.Subject
	Base         change.Tree
	Sandbox      contract.Confinement
	Changes      []change.File
	Verification evidence.CheckStatus
	ProbeTests   bool
	OnBase       []evidence.CheckResult
	// ProofResults gives the checks that have failed with a finding's proof.
	ProofResults func(review.FindingID) []evidence.CheckResult
}

// RenderEvidence writes, as Markdown, what the host has found out about j's
// latest snapshot, beside what the builder claims.
func RenderEvidence(w io.Writer, j *job.Job) error {
	c := j.Evidence()
	return evidenceTemplate().Execute(w, evidencePage{
		Subject: protocol.SubjectOf(j, job.Brief{}), Base: j.Base.Tree, Sandbox: j.Worker.Sandbox,
		Changes:      c.Work().Changes,
		Verification: c.Verification(), ProbeTests: j.Contract.Policy.Review.ProbeTests,
		OnBase: c.Results(evidence.OnBase), ProofResults: c.ProofResults,
	})
}

// WriteEvidence records [RenderEvidence] for a round.
func (l Ledger) WriteEvidence(round int, j *job.Job) error {
	return l.Write(round, Evidence, func(w io.Writer) error { return RenderEvidence(w, j) })
}
