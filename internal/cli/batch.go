package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/display"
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
	canLand := func(j api.Job) bool { return j.Next != nil && j.Landable() }
	next, land := b.Next, "remit land "+string(b.ID)
	switch {
	case len(b.Jobs) < 2 || b.Moving || !slices.ContainsFunc(b.Jobs, canLand):
	case next != nil && next.Command == "remit accept "+string(b.ID):
		// Only the owner can land, so b.Next, which agents read too, never says so.
		a.row("Or", next.Command+faint.Render(" and then apply, to have them in your work tree instead"))
		next = &api.Next{Command: land}
	default:
		a.row("To land", land+faint.Render(" tests them together on HEAD, and commits them on a branch"))
	}
	a.printNext(next)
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
	// Repeat the first command, since a long table may have pushed it off the screen.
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
	a.table([]string{"TASK", "JOB", "STATE", "ROUND", "ABOUT"}, rows)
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
