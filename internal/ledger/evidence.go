package ledger

import (
	_ "embed"
	"io"
	"sync"
	"text/template"

	"remit/internal/job"
	"remit/internal/protocol"
)

//go:embed evidence.md
var evidenceText string

var evidenceTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("evidence").Funcs(template.FuncMap{"quote": protocol.Quote}).Parse(evidenceText))
})

// RenderEvidence writes, as Markdown, what the host has found out about j's
// latest snapshot, beside what the builder claims.
func RenderEvidence(w io.Writer, j *job.Job) error { return evidenceTemplate().Execute(w, j) }

// WriteEvidence records [RenderEvidence] for a round.
func (l Ledger) WriteEvidence(round int, j *job.Job) error {
	return l.Write(round, Evidence, func(w io.Writer) error { return RenderEvidence(w, j) })
}
