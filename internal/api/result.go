package api

import (
	"slices"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/patch"
	"remit/internal/store"
	"remit/internal/workspace"
)

// An Error is a failure, with a stable code and a way out.
type Error struct {
	Code    fault.Code `json:"code"`
	Message string     `json:"message"`
	Hint    string     `json:"hint"`
	// Unmet names the conditions that a refused request did not meet.
	Unmet []string `json:"unmet,omitempty"`
	// Next is the first step that the hint names, if any.
	Next *Next `json:"next"`
}

// ErrorOf returns err, which must not be nil, as users see it.
func ErrorOf(err error) *Error {
	e := fault.From(err)
	return &Error{Code: e.Code, Message: e.Message, Hint: e.Hint, Unmet: e.Unmet, Next: FullSet.afterError(e.Hint)}
}

// A Failure is all that a command or a tool says when it fails.
type Failure struct {
	Error *Error `json:"error"`
}

// A Text is a job's log or report.
type Text struct {
	Job  job.ID `json:"job"`
	Text string `json:"text"`
}

// A Diff is a job's change as a patch.
type Diff struct {
	Job     job.ID       `json:"job"`
	Text    string       `json:"text"`
	Base    *change.Tree `json:"base"`
	Tree    *change.Tree `json:"tree"`
	Changes []File       `json:"changes"`
}

// A Stat counts the lines of a diff.
type Stat struct {
	Job   job.ID     `json:"job"`
	Files []FileStat `json:"files"`
	// Notes say what the diff leaves out.
	Notes []string `json:"notes"`
}

// A FileStat counts the changed lines of one file, of which a binary has none.
type FileStat struct {
	Path    change.Path `json:"path"`
	From    change.Path `json:"from,omitempty"`
	Added   int         `json:"added"`
	Removed int         `json:"removed"`
	Binary  bool        `json:"binary"`
}

// StatOf counts the lines of a job's patch.
func StatOf(id job.ID, p *patch.Patch) Stat {
	return Stat{Job: id, Notes: lists.OrEmpty(p.Notes), Files: each(p.Files, func(f patch.File) FileStat {
		return FileStat{Path: f.Path, From: f.From, Added: f.Added, Removed: f.Removed, Binary: f.Binary}
	})}
}

// A Verification says whether a revision holds an accepted change.
type Verification struct {
	Job      job.ID      `json:"job"`
	Tree     change.Tree `json:"tree"`
	Rev      *string     `json:"rev"`
	OK       bool        `json:"ok"`
	Accepted bool        `json:"accepted"`
	Audit    bool        `json:"audit_ok"`
	Waivers  []Waiver    `json:"waivers"`
	Paths    []PathMatch `json:"paths"`
	// Error says why OK is false.
	Error *Error `json:"error,omitempty"`
}

// VerificationOf returns what the audit of j and the paths of rev show, not yet judged.
func VerificationOf(j *job.Job, rev string, audit Audit, paths []workspace.PathMatch) Verification {
	return Verification{
		Job: j.ID, Tree: j.Tree(), Rev: orNull(rev), Audit: audit.Whole, Error: audit.Error,
		Waivers: each(j.Evidence().Waivers(), waiverOf),
		Paths:   each(paths, func(p workspace.PathMatch) PathMatch { return PathMatch(p) }),
		Accepted: slices.ContainsFunc(audit.Events, func(e Event) bool {
			return e.Kind == store.VerbEvent(job.VerbAccept) && e.Detail.Tree == j.Tree()
		}),
	}
}

// A PathMatch says how a revision has one path of a change.
type PathMatch struct {
	Path   change.Path     `json:"path"`
	Status workspace.Match `json:"status"`
}

// A Collection says what gc freed.
type Collection struct {
	Workspaces int   `json:"workspaces"`
	FreedBytes int64 `json:"freed_bytes"`
	// Held names the largest of what is left.
	Held []Holding `json:"held"`
}

// A Holding is disk space that Command would free.
type Holding struct {
	Job     job.ID `json:"job,omitempty"`
	What    string `json:"what"`
	Path    string `json:"path"`
	Bytes   int64  `json:"bytes"`
	Command string `json:"command"`
}

func (h Holding) String() string { return host.Holding(h).String() }

// CollectionOf returns the outcome of gc.
func CollectionOf(workspaces int, freedBytes int64, held host.Holdings) Collection {
	return Collection{workspaces, freedBytes, each(held, func(h host.Holding) Holding { return Holding(h) })}
}

// Versions names Remit's release, and what it pins.
type Versions struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	OpenCode struct {
		Version string `json:"version"`
	} `json:"opencode"`
	Ponytail struct {
		Instructions
		License string `json:"license"`
	} `json:"ponytail"`
}
