package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/display"
	"remit/internal/lists"
	"remit/internal/redact"
)

func (a *app) batchCommand() *cobra.Command {
	var preview bool
	cmd := &cobra.Command{
		Use:   "batch FILE",
		Short: "Start the tasks of a TOML file in the background",
		Long: `Start the tasks of a TOML file in the background, and print the batch's id. If any task
has a mistake, none starts.

You can give that id to show, wait, report, diff, stop, revise, rebase, accept, apply,
land and verify.`,
		Example: "  remit batch tasks.toml --preview\n  remit batch tasks.toml",
		RunE: a.action(func(ctx context.Context, args []string) error {
			if !preview {
				return a.presentBatch(a.service.Submit(ctx, a.caller(), args[0]))
			}
			plan, err := a.service.Preview(ctx, a.caller(), args[0])
			if issues := plan.Err(); issues != nil {
				a.status = StatusOfCode(issues.Code)
			}
			return present(a, plan.Public(), err, a.printPreview)
		}),
	}
	cmd.Flags().BoolVar(&preview, "preview", false, "show what would run, and every problem, without writing anything")
	return with(cmd, a.holderFlag)
}

func (a *app) presentBatch(b api.Batch, err error) error { return present(a, b, err, a.printBatch) }

func (a *app) printBatch(b api.Batch) {
	a.stdout.Println(fmt.Sprintf("Batch %s, with %s", strong.Render(string(b.ID)), count(len(b.Jobs), "task")))
	a.stdout.Println()
	a.printTasks(b)
	a.stdout.Println()
	a.row("Used", display.BatchUsed(b))
	if len(b.Jobs) > 1 && slices.ContainsFunc(b.Jobs, func(j api.Job) bool { return j.Next != nil && j.Landable() }) && !b.Moving {
		a.row("To land", "remit land "+string(b.ID)+faint.Render(" tests them together on HEAD, and commits them on a branch"))
	}
	a.printNext(b.Next)
}

// showBatch prints all that the owner of a batch needs in the morning.
func (a *app) showBatch(ctx context.Context, ref string) error {
	if a.json {
		return a.presentBatch(a.service.ShowBatch(ctx, ref))
	}
	night, err := a.service.Night(ctx, ref)
	if err != nil {
		return err
	}
	a.stdout.printLines(display.Night(a.stdout.width(), night))
	a.stdout.Println()
	a.printTasks(night.Batch)
	// A long table has pushed the first command off the screen.
	if command := night.FirstCommand(); command != "" {
		a.printNext(&api.Next{Command: command})
	}
	return nil
}

func (a *app) printTasks(b api.Batch) {
	var rows [][]string
	for _, j := range b.Jobs {
		about := j.Title
		if j.Detail != nil {
			about = plain(*j.Detail)
		} else if j.Moved.NeedsRebase() {
			about = caution.Render("[moved: "+string(j.Moved.Merges)+"]") + " " + about
		}
		status := stateStyle(j.State).Render(jobStatus(j))
		rows = append(rows, []string{plain(*j.TaskID), string(j.ID), status, fmt.Sprint(j.Round), about})
	}
	a.table([]string{"TASK", "JOB", "STATE", "ROUND", ""}, rows)
	if warnings := display.BatchWarnings(a.stdout.width(), b); len(warnings) > 0 {
		a.stdout.Println()
		a.stdout.printLines(warnings)
	}
}

// waitBatch reports each change of a task's status until the batch rests,
// and exits as its worst job would.
func (a *app) waitBatch(ctx context.Context, ref string, timeout time.Duration) error {
	b, err := a.service.WaitBatch(ctx, ref, timeout, a.batchProgress())
	if ctx.Err() != nil {
		a.leave("Batch", ref)
		return a.presentBatch(a.service.ShowBatch(context.WithoutCancel(ctx), ref))
	}
	a.status = statusOfBatch(b)
	return a.presentBatch(b, err)
}

// batchProgress returns a function that prints each change of a task's status.
func (a *app) batchProgress() func(api.Batch) {
	last := map[string]string{}
	return func(b api.Batch) {
		for _, j := range b.Jobs {
			if now := jobStatus(j); b.Moving && last[*j.TaskID] != now {
				last[*j.TaskID] = now
				a.stderr.Println(faint.Render(time.Now().Format(time.TimeOnly)), plain(*j.TaskID)+":", stateStyle(j.State).Render(now))
			}
		}
	}
}

func statusOfBatch(b api.Batch) int {
	if b.Moving {
		return exitOutOfTime
	}
	for _, status := range []int{exitFailure, exitRefused, exitNeedsYou} {
		if slices.ContainsFunc(b.Jobs, func(j api.Job) bool { return statusOfState(j.State) == status }) {
			return status
		}
	}
	return exitOK
}

// previewLines is how much of a task or a contract a preview shows.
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
	return fmt.Sprintf("%s %s: %s\n  %s", bad.Render(string(issue.Code)), where, plain(issue.Message), faint.Render("hint: "+plain(issue.Hint)))
}
