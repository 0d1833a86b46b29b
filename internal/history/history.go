// Package history retells how a job or a batch came to be as it is, for a report.
package history

import (
	"bytes"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lazy"
	"remit/internal/redact"
	"remit/internal/review"
	"remit/internal/sandbox"
	"remit/internal/workspace"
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
	// Standing is the job's state, with its reason.
	Standing string
	// Commit is the commit that the base was taken at, if there was one. Uncommitted lists the paths at which
	// the base also held uncommitted work.
	Commit      string
	Uncommitted []change.Path
	// Message is the commit message for the change.
	Message  change.Message
	Rounds   []Round
	Findings []Finding
	// Secrets lists the files that are not shown, as they gain a credential.
	Secrets []change.Path
	// Models lists the models that each agent has used.
	Models map[job.Agent][]job.Model
	// AuditWhole says whether the audit chain is whole, for all jobs.
	AuditWhole bool
	// Unreadable says why the change cannot be shown, in the report of a batch.
	Unreadable string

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

// Of builds the history of j from its audit events. v is the public view of j.
func Of(ctx context.Context, h *host.Host, home string, j *job.Job, v api.Job, audit api.Audit) (History, error) {
	brief, err := h.Store.Brief(ctx, j.ID)
	if err != nil {
		return History{}, err
	}
	redactor := h.Redactor(j)
	history := History{
		Job: v, Request: brief.Task, Acceptance: brief.Acceptance,
		ContractVersion: j.Contract.Version, ContractHash: j.Contract.Hash,
		Standing: j.Standing(), Commit: j.Base.Commit, Secrets: j.Work().Secrets, AuditWhole: audit.Whole,
		Rounds: rounds(j, audit.Events, h.Ledger(j.ID)), Findings: findings(ctx, h, j, v.Review, redactor),
		Models: map[job.Agent][]job.Model{}, redactor: redactor, places: places(h, j.Repo, home),
	}
	history.Message = j.Message()
	history.Uncommitted = h.Uncommitted(ctx, j)
	// A successor's change is also the work of those before it.
	for {
		history.credit(j)
		if j.Supersedes == "" {
			return history, nil
		}
		if j, err = h.Store.Job(ctx, j.Supersedes); err != nil {
			return History{}, err
		}
	}
}

// credit adds the models and the instructions that j's turns have used.
func (h *History) credit(j *job.Job) {
	for _, turn := range j.Turns {
		if used := h.Models[turn.Agent]; !slices.Contains(used, turn.Model) {
			h.Models[turn.Agent] = append(used, turn.Model)
		}
	}
	if turn := j.LastTurn(job.Builder); turn != nil && h.Instructions == nil {
		h.Instructions = (*api.Instructions)(turn.Instructions)
	}
}

func findings(ctx context.Context, h *host.Host, j *job.Job, r *api.Review, redactor redact.Redactor) []Finding {
	if r == nil {
		return nil
	}
	reviewed := map[review.FindingID]change.Tree{}
	for key, v := range evidence.Each[evidence.Verdict](j.Facts) {
		for _, f := range v.Findings {
			reviewed[f.ID] = key.Tree
		}
	}
	all, secrets := make([]Finding, len(r.Findings)), j.Work().Secrets
	inFile := map[workspace.FileAt][]*Finding{}
	for i, raised := range r.Findings {
		all[i] = Finding{Finding: raised, Tree: reviewed[raised.ID]}
		file := workspace.FileAt{Tree: all[i].Tree, Path: change.Path(raised.File)}
		if file.Tree != "" && raised.Line > 0 && j.State != job.Discarded && !slices.Contains(secrets, file.Path) {
			inFile[file] = append(inFile[file], &all[i])
		}
	}
	const largest = 4 << 20
	// A reviewer chose these paths, so they may not exist. A finding is worth showing without its code.
	_ = h.Project(j.Repo).ReadFiles(ctx, maps.Keys(inFile), largest, func(file workspace.FileAt, data []byte) {
		lines := maskedLines(data, redactor)
		for _, f := range inFile[file] {
			f.Code = excerpt(lines, f.Line)
		}
	})
	return all
}

// maskedLines returns the lines of a file with its credentials masked. It returns nil if the file is binary,
// or if masking would change the line numbers.
func maskedLines(file []byte, redactor redact.Redactor) []string {
	if bytes.IndexByte(file, 0) >= 0 {
		return nil
	}
	// Mask the whole file, since a private key may begin above an excerpt.
	masked := redactor.String(string(file))
	if strings.Count(masked, "\n") != bytes.Count(file, []byte("\n")) {
		return nil
	}
	return slices.Collect(strings.Lines(masked))
}

// excerpt returns the lines around one of lines, if there is such a line.
func excerpt(lines []string, line int) []CodeLine {
	const around = 4
	if line > len(lines) {
		return nil
	}
	var code []CodeLine
	for n := max(1, line-around); n <= min(len(lines), line+around); n++ {
		code = append(code, CodeLine{n, strings.Clone(strings.TrimRight(lines[n-1], "\r\n"))})
	}
	return code
}

// A place is a directory of this machine, with the name that replaces it in a report.
type place struct {
	// path matches the directory, and in its groups any name that touches it.
	path *regexp.Regexp
	name string
}

var standInPath = lazy.Regexp(`(\w?)(?:/[\w.@+-]+)+/fleet/repos/[0-9a-f]{16}([\w-]?)`)

// places lists the directories that a job's texts may name, the inner first.
func places(h *host.Host, repo, home string) []place {
	var places []place
	add := func(dir, below, name string) {
		if dir = strings.TrimRight(dir, "/"); dir != "" {
			pattern := regexp.QuoteMeta(strings.ToValidUTF8(dir, "\uFFFD")) + below
			places = append(places, place{regexp.MustCompile(`(\w?)` + pattern + `([\w-]?)`), name})
		}
	}
	add(sandbox.FixedWorkspace, "", ".")
	add(h.Data.Project(repo), `/workspaces/[\w-]+`, ".")
	add(repo, "", ".")
	// On a machine of the fleet the repository has a stand-in, in a data directory that is not known here.
	places = append(places, place{standInPath(), "."})
	add(h.Runner.Dirs.Cache, "", "[cache]")
	add(h.Runner.Dirs.Data, "", "[data]")
	add(home, "", "~")
	return places
}

// hide replaces p in text, but not as a part of another path: with /root as
// the home, cmd/root/a.go and /rootfs stay.
func (p place) hide(text string) string {
	return p.path.ReplaceAllStringFunc(text, func(match string) string {
		if parts := p.path.FindStringSubmatch(match); parts[1] != "" || parts[2] != "" {
			return match
		}
		return p.name
	})
}

// Public returns text without credentials and control characters, and without
// the paths of the repository, of Remit's own files and of the user's home.
func (h History) Public(text string) string {
	text = h.redactor.String(redact.Printable(text))
	for _, p := range h.places {
		text = p.hide(text)
	}
	return text
}
