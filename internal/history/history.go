// Package history retells how a job came to be as it is, for a report.
package history

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/redact"
	"remit/internal/review"
	"remit/internal/sandbox"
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

// Of returns the history of j, which users see as v, from its audit events.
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
	for _, turn := range j.Turns {
		if used := history.Models[turn.Agent]; !slices.Contains(used, turn.Model) {
			history.Models[turn.Agent] = append(used, turn.Model)
		}
	}
	return history, nil
}

func findings(ctx context.Context, h *host.Host, j *job.Job, r *api.Review, redactor redact.Redactor) []Finding {
	if r == nil {
		return nil
	}
	return lists.Map(r.Findings, func(raised api.Finding) Finding {
		f, path := Finding{Finding: raised}, change.Path(raised.File)
		for key, v := range evidence.Each[evidence.Verdict](j.Facts) {
			if slices.ContainsFunc(v.Findings, func(other review.Finding) bool { return other.ID == f.ID }) {
				f.Tree = key.Tree
			}
		}
		if f.Tree == "" || f.Line < 1 || j.State == job.Discarded || slices.Contains(j.Work().Secrets, path) {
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

// A place is a directory of this machine, with what stands for it elsewhere.
type place struct {
	// path matches the directory, and in its groups any name that touches it.
	path *regexp.Regexp
	name string
}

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
