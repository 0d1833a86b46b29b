package report

import (
	_ "embed"
	"errors"
	"fmt"
	"html"
	"html/template"
	"maps"
	"slices"
	"strings"
	"time"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/display"
	"remit/internal/history"
	"remit/internal/job"
	"remit/internal/lists"
)

// A Batch is all that is shown of a batch.
type Batch struct {
	history.Night
	// Reports has one for each job, in their order.
	Reports []Report
}

// public returns a function that applies [history.History.Public] for every task of b. Jobs of one repository
// hide the same things, so it uses one job of each.
func (b Batch) public() func(string) string {
	var each []Report
	for _, r := range b.Reports {
		if !slices.ContainsFunc(each, func(other Report) bool { return other.Repo == r.Repo }) {
			each = append(each, r)
		}
	}
	return func(text string) string {
		for _, r := range each {
			text = r.Public(text)
		}
		return text
	}
}

// Period says when the batch ran, in local time.
func (b Batch) Period() string {
	t := b.Timeline
	return t.From.Local().Format("Mon 2 Jan 2006, 15:04") + " to " + t.To.Local().Format("Mon 15:04 MST")
}

// A Task is a job as the top of a batch's report lists it.
type Task struct {
	api.Job
	// Assumed are the latest of its assumptions, and Earlier counts the rest.
	Assumed []string
	Earlier int
	// Conflicts names the files in which it conflicts with the work tree.
	Conflicts string
	// Cautions are the codes of the warnings about its work.
	Cautions string
}

// Notable reports whether there is something to know before t lands.
func (t Task) Notable() bool { return len(t.Assumed) > 0 || t.Conflicts != "" || t.Cautions != "" }

// A Listing is a list of tasks, split into those that are shown and those that are folded away.
type Listing struct{ Shown, Folded []Task }

// List returns jobs with the notable ones first.
func (Batch) List(jobs []api.Job) Listing {
	const mostAssumed, mostPlain = 8, 12
	var notable, plain []Task
	for _, j := range jobs {
		t := Task{Job: j, Earlier: max(0, len(j.Assumptions)-mostAssumed), Cautions: strings.Join(display.WorkWarnings(j), ", ")}
		t.Assumed = j.Assumptions[t.Earlier:]
		if history.Conflicts(j) {
			t.Conflicts = change.Brief(j.Moved.Conflicts)
		}
		if t.Notable() {
			notable = append(notable, t)
		} else {
			plain = append(plain, t)
		}
	}
	if len(plain) > mostPlain {
		return Listing{Shown: notable, Folded: plain}
	}
	return Listing{Shown: append(notable, plain...)}
}

// A Share is one row of the table of costs.
type Share struct {
	Name string
	api.RoleUsage
}

// Shares returns each role's usage and then the total, or nothing if the split is unknown.
func (b Batch) Shares() (shares []Share) {
	u := b.Usage
	if len(u.ByRole) == 0 {
		return nil
	}
	for _, role := range slices.Sorted(maps.Keys(u.ByRole)) {
		shares = append(shares, Share{string(role), u.ByRole[role]})
	}
	return append(shares, Share{"total", api.RoleUsage{
		Turns: u.Turns, Input: *u.Input, Output: *u.Output, CacheRead: *u.CacheRead, CacheWrite: *u.CacheWrite, CostUSD: u.CostUSD,
	}})
}

// Spent formats the time that t has spent on the given activities. It returns "" if that is negligible.
func (Batch) Spent(t history.Track, activities ...history.Activity) string {
	var total time.Duration
	for _, a := range activities {
		total += t.Spent(a)
	}
	if total < 50*time.Millisecond {
		return ""
	}
	return duration(total.Round(100 * time.Millisecond))
}

//go:embed batch.md
var batchMarkdownText string

// Markdown returns b as GitHub's Markdown, in at most [MaxMarkdown] bytes. The evidence has the room that the rest leaves.
func (b Batch) Markdown() (string, error) {
	const reserved = 1000 // for the evidence to say that it has no room
	// Texts are cut before lists, since a task that is missing is worse than one that is brief.
	for _, each := range []limit{{2000, 1000}, {300, 1000}, {100, 300}, {100, 100}, {100, 30}, {100, 8}, {100, 1}} {
		top, err := fill(batchMarkdownText, "report", markdownFuncs(b.public(), each), b, MaxMarkdown-reserved)
		if errors.Is(err, errTooLong) {
			continue
		}
		if err != nil {
			return "", err
		}
		evidence, err := b.evidence(MaxMarkdown - len(top))
		return top + evidence, err
	}
	return "", errTooLong
}

// evidence returns each job's own report, folded, or else a line for each, in at most size bytes.
func (b Batch) evidence(size int) (string, error) {
	fold := func(r Report, text string) string {
		// The summary is HTML, and within code GitHub finds no mention.
		const longest = 80
		name := html.EscapeString(head(display.Plain(r.Public(*r.TaskID)), longest))
		return fmt.Sprintf("<details><summary><code>%s</code>: %s</summary>\n\n%s\n</details>\n", name, r.Status(), text)
	}
	room := size
	for _, r := range b.Reports {
		room -= len(fold(r, ""))
	}
	parts, err := shared(b.Reports, "report", room)
	if !errors.Is(err, errTooLong) {
		for i := range parts {
			parts[i] = fold(b.Reports[i], parts[i])
		}
		return strings.Join(parts, "\n"), err
	}
	note := fmt.Sprintf("There is no room for all of it here: see `remit report JOB`, or `remit report %s --html`.\n\n", b.ID)
	parts, err = shared(b.Reports, "brief", size-len(note))
	if errors.Is(err, errTooLong) {
		return note, nil
	}
	return note + strings.Join(lists.Map(parts, func(line string) string { return line + "\n" }), ""), err
}

// A batchPage is what the template of a batch's page is given.
type batchPage struct {
	Batch
	Evidence map[job.ID]template.HTML
	Ticks    []tick
}

// HTML returns b as a page that stands alone.
func (b Batch) HTML() (string, error) {
	p := newPage(b.Reports[0])
	data := batchPage{Batch: b, Evidence: map[job.ID]template.HTML{}, Ticks: ticks(b.Timeline)}
	for _, r := range b.Reports {
		p.job, p.public, p.prefix = r, r.Public, string(r.ID)+"-"
		markup, err := p.render("folded", r)
		if err != nil {
			return "", err
		}
		data.Evidence[r.ID] = template.HTML(markup) // A template has escaped it.
	}
	p.public = b.public()
	return p.render("batch", data)
}
