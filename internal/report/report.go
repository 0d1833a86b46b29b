// Package report renders the history of a job or a batch for people who were not there: as
// Markdown for a pull request, or as one static HTML page.
//
// Whatever a requester or a worker wrote is shown as text and never as markup.
// Both forms are bounded, and mark what they cut.
package report

import (
	"cmp"
	"fmt"
	"strings"
	"text/template"
	"time"

	"github.com/dustin/go-humanize"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/display"
	"remit/internal/evidence"
	"remit/internal/history"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/patch"
	"remit/internal/review"
)

// A Report is all that is shown of a job.
type Report struct {
	history.History
	// Patch is one that [NewPatch] has made.
	Patch *patch.Patch
	// Version is Remit's.
	Version string
}

// NewPatch returns the writer that takes a job's change for its report.
func NewPatch() *patch.Patch { return &patch.Patch{Show: source} }

// NewPatchAmong is [NewPatch] for one of so many jobs that share a page.
func NewPatchAmong(jobs int) *patch.Patch {
	const pageLines, leastLines = 20_000, 50
	return &patch.Patch{Show: source, MaxLines: max(leastLines, pageLines/jobs)}
}

// Coding reports whether the job has a change, checks and a review at all.
func (r Report) Coding() bool { return r.Lane == contract.Coding }

// Status returns where the job stands, in words.
func (r Report) Status() string {
	switch {
	case r.Phase != nil:
		return fmt.Sprintf("running (%s)", *r.Phase)
	case r.State == job.Accepted && len(r.Waivers) > 0:
		return "accepted with " + display.Count(len(r.Waivers), "waiver")
	}
	return words(r.Standing)
}

// LeftOut names the first few paths that ignore rules keep out, and counts the rest.
func (r Report) LeftOut() string {
	return lists.BriefOf(lists.Map(r.Ignored, change.Path.Display), r.IgnoredTotal)
}

// BaseBesides names the first few paths at which the base held uncommitted work, and counts the rest.
func (r Report) BaseBesides() string { return change.Brief(r.Uncommitted) }

// Carried reports whether the verdict was given for the same patch on an earlier base.
func (r Report) Carried() bool { return r.Review != nil && r.Review.Carried }

// CheckTally sums up the checks on the latest snapshot.
func (r Report) CheckTally() string {
	passed := lists.Filter(r.Checks, func(c api.CheckResult) bool { return c.Status == evidence.Passed })
	switch {
	case len(r.Checks) == 0:
		return "none"
	case r.Verification == evidence.NotRun:
		return "not run"
	}
	return fmt.Sprintf("%d of %d passed", len(passed), len(r.Checks))
}

// Verdict returns the deciding reviewer's word on the latest snapshot.
// A verdict on any other tree is "stale".
func (r Report) Verdict() string {
	switch {
	case r.Review == nil || r.Review.Verdict == nil:
		return "none"
	case r.Tree == nil || *r.Review.Tree != *r.Tree:
		return "stale"
	}
	return decision(*r.Review.Verdict)
}

// FindingTally sums up the findings.
func (r Report) FindingTally() string {
	open := lists.Filter(r.Findings, func(f history.Finding) bool { return f.Status == review.Open })
	if len(r.Findings) == 0 {
		return "no findings"
	}
	return fmt.Sprintf("%s, %d open", display.Count(len(r.Findings), "finding"), len(open))
}

// Time returns the job's running time.
func (r Report) Time() time.Duration { return display.Seconds(r.Usage.Seconds) }

// Task returns the task, unless the title says it all.
func (r Report) Task() string {
	if task := strings.TrimSpace(r.Request); task != r.Title {
		return task
	}
	return ""
}

// A Fact is one line of the provenance.
type Fact struct{ Name, Value string }

// Provenance lists what identifies the work, and what it was done with.
func (r Report) Provenance() []Fact {
	facts := []Fact{
		{"Job", string(r.ID)},
		{"Started", r.CreatedAt.UTC().Format("2006-01-02 15:04 UTC")},
		{"Base commit", r.Commit},
		{"Uncommitted in the base", r.BaseBesides()},
		{"Builds on", lists.Brief(lists.Map(r.DependsOn, func(id job.ID) string { return string(id) }))},
		{"Base tree", text(r.Base)},
		{"Supersedes", text(r.Supersedes)},
		{"Superseded by", text(r.SupersededBy)},
	}
	add := func(name, value string) { facts = append(facts, Fact{name, value}) }
	if r.Coding() {
		add("Snapshot tree", text(r.Tree))
	}
	if r.Review != nil {
		add("Reviewed tree", text(r.Review.Tree))
		add("Reviewer", r.Review.Reviewer)
	}
	add("Passed with its batch as", text(r.Union))
	if r.Landed != nil {
		add("Landed", r.Landed.Commit+" on "+string(r.Landed.Branch))
	}
	add("Contract", fmt.Sprintf("mission %s, version %d, criterion %s", r.Mission, r.ContractVersion, r.Criterion))
	add("Contract hash", r.ContractHash)
	for _, agent := range []job.Agent{job.Builder, job.Researcher, job.Reviewer} {
		for _, model := range r.Models[agent] {
			add("Model of the "+string(agent), string(model))
		}
	}
	if i := r.Instructions; i != nil {
		add("Instructions", i.Name+" "+i.Version)
		add("Instructions hash", i.SHA256)
	}
	add("Sandbox", text(r.Sandbox))
	add("Network", text(r.Network))
	add("Hosts reached", lists.Brief(lists.Map(r.Hosts.Reached, func(h contract.Host) string { return string(h) })))
	add("Credentials held by", text(r.Credentials))
	if r.AuditWhole {
		add("Audit chain", "whole")
	} else {
		add("Audit chain", "broken")
	}
	add("Remit", r.Version)
	return lists.Filter(facts, func(f Fact) bool { return f.Value != "" })
}

func text[T ~string](value *T) string { return string(*cmp.Or(value, new(T))) }

// wording has the functions that both templates use.
var wording = template.FuncMap{
	"words": words, "plural": display.Count, "decision": decision, "cost": cost, "duration": duration,
	"answer": answer, "number": humanize.Comma, "seconds": display.Seconds, "status": status, "names": display.TaskNames,
	"testCounts": display.Counts, "testLists": display.TestLists, "proofStatus": display.ProofStatus,
}

// words turns a code such as "needs_input" into words.
func words(code string) string { return strings.ReplaceAll(code, "_", " ") }

func status(j api.Job) string { return words(display.Status(j)) }

func decision(d review.Decision) string {
	switch d {
	case review.Approve:
		return "approved"
	case review.RequestChanges:
		return "changes requested"
	}
	return "reviewed with its batch"
}

// answer words a builder's action as the claim that it is.
func answer(a review.Action) string {
	return map[review.Action]string{
		review.Fix: "says it is fixed", review.Partial: "says it is partly fixed", review.Dispute: "disputes it", review.Defer: "defers it",
	}[a]
}

func cost(usd *float64) string {
	if usd != nil && *usd > 0 && *usd < 0.1 {
		return fmt.Sprintf("$%.3f", *usd)
	}
	return display.Cost(api.Usage{Totals: api.Totals{CostUSD: usd}})
}

func duration(d time.Duration) string {
	switch {
	case d == 0:
		return "0s"
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return contract.Duration(d.Round(time.Second)).String()
}

const cutMark = "…"

// head returns the first bytes of text, and marks a cut.
func head(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + cutMark
}

// tail is [head] for the last bytes.
func tail(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return cutMark + strings.ToValidUTF8(text[len(text)-most:], "")
}
