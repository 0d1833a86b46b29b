package cli

import (
	"fmt"
	"slices"
	"strings"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/display"
	"remit/internal/lists"
	"remit/internal/redact"
)

// previewLines is how many lines of a task or a contract a preview shows.
const previewLines = 6

// printPreview prints what a submit of p would start, or why it would not.
func (a *app) printPreview(p api.Plan) {
	a.stdout.Println(strong.Render(plain(p.File)) + "  " + count(len(p.Tasks), "task"))
	a.row("Contract", excerpt(p.Contract)...)
	if p.Joint {
		a.row("Review", "each task on its own, then all together against the contract")
	}
	if p.Integrate {
		a.row("Union", "will be tested: no task is ready until it has passed together with the others")
	} else if len(p.Tasks) > 1 {
		a.row("Union", "will not be tested before remit land; integrate = true does that")
	}
	if p.BudgetUSD != nil {
		a.row("Budget", fmt.Sprintf("$%.2f for all the tasks together", *p.BudgetUSD))
	}
	if slices.ContainsFunc(p.Tasks, func(t api.Task) bool { return t.Patience == 0 }) {
		a.row("Patience", `without it, a rate limit fails a task; with patience = "8h" under [defaults], tasks wait that out`)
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
	a.row("Issues", lists.Map(p.Issues, describeIssue)...)
	a.stdout.Println()
	a.stdout.Println(bad.Render(count(len(p.Issues), "issue")+".") + " The batch cannot start as it is.")
}

func (a *app) printPlannedTask(t api.Task) {
	a.stdout.Println(strong.Render(plain(t.ID)) + "  " + faint.Render("lane "+string(t.Lane)))
	a.row("Title", excerpt(t.Title)...)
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
	a.stdout.printLines(display.MayChange(a.stdout.width(), t.MayChangeTests))
	a.row("Setup", lines(t.Setup, mostListed, func(c contract.Command) string { return plain(string(c)) })...)
	a.row("Checks", lines(t.AllChecks, mostListed, describeCheck)...)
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
	if t.Patience > 0 {
		a.row("Patience", t.Patience.String())
	}
	if t.Questions == contract.Decide {
		a.row("Questions", "none: the builder decides, and lists its assumptions")
	}
}

// excerpt returns the first lines of text.
func excerpt(text string) []string {
	if text == "" {
		return nil
	}
	return lines(strings.Split(redact.Printable(text), "\n"), previewLines, plain)
}

func describeBase(t api.Task) string {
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

func describeOverlap(o api.Overlap) string {
	return plain(fmt.Sprintf("%s (%s) and %s (%s)", o.Tasks[0], o.Patterns[0], o.Tasks[1], o.Patterns[1]))
}

func describeIssue(issue api.Issue) string {
	where := fmt.Sprint("line ", issue.Line)
	if issue.Task != "" {
		where += ", task " + issue.Task
	}
	return fmt.Sprintf("%s %s: %s\n  %s",
		bad.Render(string(issue.Code)), where, plain(issue.Message), faint.Render("hint: "+plain(issue.Hint)))
}
