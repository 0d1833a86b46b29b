package cli

import (
	"fmt"
	"strings"

	"remit/internal/batch"
	"remit/internal/contract"
	"remit/internal/redact"
)

// previewLines is how much of a task or a contract a preview shows.
const previewLines = 6

// printPreview prints what a submit of p would start, or why it would not.
func (a *app) printPreview(p batch.Plan) {
	a.stdout.Println(strong.Render(plain(p.File)) + "  " + count(len(p.Tasks), "task"))
	a.row("Contract", excerpt(p.Contract)...)
	if p.Joint {
		a.row("Review", "each task on its own, then all together against the contract")
	}
	for _, t := range p.Tasks {
		a.stdout.Println()
		a.printPlannedTask(t)
	}
	if p.DAG.Graph != "" {
		a.stdout.Println()
		a.row("Order", strings.Split(p.DAG.Graph, "\n")...)
	}
	if len(p.Overlaps) > 0 || p.MoreOverlaps {
		a.stdout.Println()
		a.row("Overlaps", lines(p.Overlaps, mostListed, describeOverlap)...)
		if p.MoreOverlaps {
			a.row("", faint.Render("there may be others; the search ended early"))
		}
	}
	a.stdout.Println()
	if len(p.Issues) == 0 {
		a.stdout.Println(good.Render("No issues.") + " This was a preview: nothing has started.")
		return
	}
	a.row("Issues", lines(p.Issues, len(p.Issues), describeIssue)...)
	a.stdout.Println()
	a.stdout.Println(bad.Render(count(len(p.Issues), "issue")+".") + " The batch cannot start as it is.")
}

func (a *app) printPlannedTask(t batch.Task) {
	a.stdout.Println(strong.Render(plain(t.ID)) + "  " + faint.Render("lane "+string(t.Lane)))
	a.row("Task", excerpt(t.Text)...)
	if t.Repo != "" {
		a.row("Repo", plain(t.Repo))
		a.row("Base", describeBase(t))
	}
	if len(t.DependsOn) > 0 {
		a.row("After", plain(strings.Join(t.DependsOn, ", ")))
	}
	if len(t.Scope) > 0 {
		a.row("Scope", plain(t.Scope.String()))
	}
	a.row("Setup", lines(t.Setup, mostListed, func(c contract.Command) string { return plain(string(c)) })...)
	a.row("Checks", lines(t.AllChecks, mostListed, func(c contract.Check) string { return plain(c.Name + ": " + string(c.Run)) })...)
	a.row("Acceptance", lines(t.Acceptance, mostListed, plain)...)
	if t.On == contract.Fleet {
		a.row("On", "the fleet")
	}
	if t.Model != "" {
		a.row("Model", plain(t.Model))
	}
	if t.Timeout > 0 {
		a.row("Timeout", t.Timeout.String())
	}
}

// excerpt returns the first lines of text.
func excerpt(text string) []string {
	if text == "" {
		return nil
	}
	return lines(strings.Split(redact.Printable(text), "\n"), previewLines, plain)
}

func describeBase(t batch.Task) string {
	base := "the work tree"
	if t.Base != "" {
		base = plain(t.Base)
	} else if t.Inherits {
		base = "the results of earlier tasks"
	}
	if t.BaseCommit != nil {
		base += fmt.Sprintf(", on commit %.12s", *t.BaseCommit)
	}
	return base
}

func describeOverlap(o batch.Overlap) string {
	return plain(fmt.Sprintf("%s (%s) and %s (%s)", o.Tasks[0], o.Patterns[0], o.Tasks[1], o.Patterns[1]))
}

func describeIssue(issue batch.Issue) string {
	where := fmt.Sprint("line ", issue.Line)
	if issue.Task != "" {
		where += ", task " + issue.Task
	}
	return fmt.Sprintf("%s %s: %s\n  %s", bad.Render(string(issue.Code)), where, plain(issue.Message), faint.Render("hint: "+plain(issue.Hint)))
}
