package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/service"
)

func (a *app) batchCommand() *cobra.Command {
	var preview bool
	cmd := &cobra.Command{
		Use:   "batch FILE",
		Short: "Start many tasks, with their dependencies, and return",
		Long: `Start all the tasks of a TOML file, or none, and return. show, wait, stop, revise,
accept and apply take the batch's id.`,
		Example: "  remit batch tasks.toml --preview\n  remit batch tasks.toml",
		Args:    arguments(1, 1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			if !preview {
				return a.presentBatch(a.service.Submit(ctx, a.caller(), args[0]))
			}
			plan, err := a.service.Preview(ctx, a.caller(), args[0])
			if err != nil {
				return err
			}
			if issues := plan.Err(); issues != nil {
				a.status = statusOfCode(issues.Code)
			}
			return present(a, plan, a.printPreview)
		}),
	}
	cmd.Flags().BoolVar(&preview, "preview", false, "show what would run, and every problem, without writing anything")
	a.holderFlag(cmd)
	return cmd
}

func (a *app) presentBatch(b api.Batch, err error) error {
	if err != nil {
		return err
	}
	return present(a, b, a.printBatch)
}

func (a *app) printBatch(b api.Batch) {
	a.stdout.Println(fmt.Sprintf("Batch %s, with %s", strong.Render(string(b.ID)), count(len(b.Jobs), "task")))
	a.stdout.Println()
	var rows [][]string
	var warnings []string
	for _, j := range b.Jobs {
		about := j.Title
		if j.Detail != nil {
			about = plain(*j.Detail)
		}
		rows = append(rows, []string{plain(*j.TaskID), string(j.ID), stateStyle(j.State).Render(standing(j)), fmt.Sprint(j.Round), about})
		for _, w := range j.Warnings {
			if text := caution.Render(string(w.Code)) + " " + w.Message; !slices.Contains(warnings, text) {
				warnings = append(warnings, text)
			}
		}
	}
	a.table([]string{"TASK", "JOB", "STATE", "ROUND", ""}, rows)
	if len(warnings) > 0 {
		a.stdout.Println()
		a.row("Warnings", warnings[:min(len(warnings), mostListed)]...)
	}
	a.printNext(b.Next)
}

// waitBatch reports each change of a task's standing until the batch rests,
// and exits as its worst job would.
func (a *app) waitBatch(ctx context.Context, ref string, timeout time.Duration) error {
	last := map[string]string{}
	b, err := a.service.WaitBatch(ctx, ref, timeout, func(b api.Batch) {
		for _, j := range b.Jobs {
			if now := standing(j); b.Moving && last[*j.TaskID] != now {
				last[*j.TaskID] = now
				a.stderr.Println(faint.Render(time.Now().Format(time.TimeOnly)), plain(*j.TaskID)+":", stateStyle(j.State).Render(now))
			}
		}
	})
	if ctx.Err() != nil {
		a.status = exitInterrupted
		a.stderr.Println(fmt.Sprintf("Batch %s goes on. Follow it with remit wait %[1]s, or stop it with remit stop %[1]s.", ref))
		return a.presentBatch(a.service.ShowBatch(context.WithoutCancel(ctx), ref))
	}
	a.status = statusOfBatch(b)
	return a.presentBatch(b, err)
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

// orBatch returns an action that does forBatch if its argument is a batch,
// and is forJob otherwise. The named flags make no sense for a whole batch.
func (a *app) orBatch(forJob action, forBatch func(ctx context.Context, args []string) error, jobFlags ...string) action {
	return func(cmd *cobra.Command, args []string) error {
		if !service.IsBatch(optional(args, 0)) {
			return forJob(cmd, args)
		}
		if i := slices.IndexFunc(jobFlags, cmd.Flags().Changed); i >= 0 {
			return fmt.Errorf("--%s is for one job, not for a batch", jobFlags[i])
		}
		return a.action(forBatch)(cmd, args)
	}
}
