package service

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/redact"
	"remit/internal/supervisor"
)

// A History is a job together with how it came to be as it is.
// Pass its texts through [History.Public] before they leave this machine.
type History struct {
	api.Job
	// Request and Acceptance are the requester's words.
	Request    string
	Acceptance []string
	// ContractVersion and ContractHash identify what the job was last bound to.
	ContractVersion int
	ContractHash    string
	// Standing is the state with its reason.
	Standing string
	// Commit is the commit that the base was taken at, if there was one.
	Commit   string
	Rounds   []Round
	Findings []Finding
	// Secrets lists the files that are not shown, as they gain a credential.
	Secrets []change.Path
	// Models lists the models that each agent has used.
	Models map[job.Agent][]job.Model
	// AuditWhole says whether the audit chain is whole, for all jobs.
	AuditWhole bool

	redactor redact.Redactor
	places   []place
}

// A Finding is a reviewer's finding with the code that it points to.
type Finding struct {
	api.Finding
	// Tree is the snapshot that was reviewed.
	Tree change.Tree
	// Code is empty if the finding names no line that can be shown.
	Code []CodeLine
}

// A CodeLine is one line of a file, without its line end.
type CodeLine struct {
	Number int
	Text   string
}

// History returns the history of a job in any state, and writes its change to
// patch as [Service.Diff] does, but with key shapes masked too.
func (s *Service) History(ctx context.Context, ref string, patch io.Writer) (History, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return History{}, err
	}
	redactor := h.Redactor(j)
	if j.State != job.Discarded {
		masked := redactor.Writer(patch)
		_, err := s.Diff(ctx, masked, string(j.ID), DiffRequest{})
		if err = errors.Join(err, masked.Close()); err != nil {
			return History{}, err
		}
		// Diff takes in any edit that was made by hand.
		if j, err = h.Store.Job(ctx, j.ID); err != nil {
			return History{}, err
		}
	}
	audit, err := s.Audit(ctx, string(j.ID), "")
	if err != nil {
		return History{}, err
	}
	brief, err := h.Store.Brief(ctx, j.ID)
	if err != nil {
		return History{}, err
	}
	v, err := view(ctx, h, j)
	if err != nil {
		return History{}, err
	}
	history := History{
		Job: v, Request: brief.Task, Acceptance: brief.Acceptance,
		ContractVersion: j.Contract.Version, ContractHash: j.Contract.Hash,
		Standing: j.Standing(), Commit: j.Base.Commit, Secrets: j.Work.Secrets, AuditWhole: audit.Whole,
		Rounds: rounds(j, audit.Events, h.Ledger(j.ID)), Findings: findings(ctx, h, j, v.Review, redactor), Models: map[job.Agent][]job.Model{},
		redactor: redactor, places: s.places(j.Repo),
	}
	for _, turn := range j.Turns {
		if used := history.Models[turn.Agent]; !slices.Contains(used, turn.Model) {
			history.Models[turn.Agent] = append(used, turn.Model)
		}
	}
	return history, nil
}

func findings(ctx context.Context, h *supervisor.Host, j *job.Job, r *api.Review, redactor redact.Redactor) []Finding {
	if r == nil {
		return nil
	}
	return lists.Map(r.Findings, func(raised api.Finding) Finding {
		f, path := Finding{Finding: raised}, change.Path(raised.File)
		if i := slices.IndexFunc(j.Verdicts, func(v job.Verdict) bool { return slices.Contains(v.Raised, f.ID) }); i >= 0 {
			f.Tree = j.Verdicts[i].Tree
		}
		if f.Tree == "" || f.Line < 1 || j.State == job.Discarded || slices.Contains(j.Work.Secrets, path) {
			return f
		}
		// The path is a reviewer's word. A finding is worth showing without its code.
		if file, err := h.Project(j.Repo).ReadFile(ctx, f.Tree, path); err == nil && !file.Link {
			f.Code = excerpt(file.Data, f.Line, redactor)
		}
		return f
	})
}

// excerpt returns the lines around one line of a text file, if it has that line.
func excerpt(file []byte, line int, redactor redact.Redactor) []CodeLine {
	const around, largest = 4, 4 << 20
	if len(file) > largest || bytes.IndexByte(file, 0) >= 0 {
		return nil
	}
	// The whole file, since a private key may begin above the excerpt.
	masked := redactor.String(string(file))
	lines := slices.Collect(strings.Lines(masked))
	if renumbered := strings.Count(masked, "\n") != bytes.Count(file, []byte("\n")); renumbered || line > len(lines) {
		return nil
	}
	var code []CodeLine
	for n := max(1, line-around); n <= min(len(lines), line+around); n++ {
		code = append(code, CodeLine{n, strings.Clone(strings.TrimRight(lines[n-1], "\r\n"))})
	}
	return code
}
