package ledger

import (
	_ "embed"
	"io"
	"sync"
	"text/template"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/protocol"
)

//go:embed evidence.md
var evidenceText string

var evidenceTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("evidence").Funcs(template.FuncMap{"quote": protocol.Quote}).Parse(evidenceText))
})

// An evidencePage is what the template gets of a job.
type evidencePage struct {
	protocol.Subject
	Base             change.Tree
	Sandbox          contract.Confinement
	Changes          []change.File
	IgnoredPaths     []change.Path
	Verification     evidence.CheckStatus
	ProbeTests       bool
	OnBase, NewTests []evidence.CheckResult
}

// RenderEvidence writes, as Markdown, what the host has found out about j's
// latest snapshot, beside what the builder claims.
func RenderEvidence(w io.Writer, j *job.Job) error {
	c := j.Evidence()
	return evidenceTemplate().Execute(w, evidencePage{
		Subject: protocol.SubjectOf(j, job.Brief{}), Base: j.Base.Tree, Sandbox: j.Worker.Sandbox,
		Changes: c.Work().Changes, IgnoredPaths: c.Work().Ignored,
		Verification: c.Verification(), ProbeTests: j.Contract.Policy.Review.ProbeTests,
		OnBase: c.Results(evidence.OnBase), NewTests: c.Results(evidence.NewTests),
	})
}

// WriteEvidence records [RenderEvidence] for a round.
func (l Ledger) WriteEvidence(round int, j *job.Job) error {
	return l.Write(round, Evidence, func(w io.Writer) error { return RenderEvidence(w, j) })
}
