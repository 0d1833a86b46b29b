package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/patch"
	"remit/internal/service"
)

// This file has what accept, apply, verify and diff do across the tasks of a batch.

// A batchVerb is a call of the service that takes the jobs of a batch in order.
type batchVerb = func(ctx context.Context, c service.Caller, ref string, keepGoing bool) (api.BatchOutcome, error)

// takeBatches lets cmd take a batch as well as a job. For a batch, cmd calls do and refuses the flags named in
// jobFlags.
func (a *app) takeBatches(cmd *cobra.Command, do batchVerb, jobFlags ...string) {
	keepGoing := cmd.Flags().Bool("keep-going", false, "in a batch, skip the tasks that are refused, and those that depend on them")
	cmd.Args = cobra.MatchAll(arguments(1, 1), func(_ *cobra.Command, args []string) error {
		return refuseIf(*keepGoing && !service.IsBatch(args[0]), "--keep-going is for a batch, not for one job")
	})
	cmd.RunE = a.orBatch(cmd.RunE, a.action(func(ctx context.Context, args []string) error {
		outcome, err := asOwnerIfNeeded(ctx, a, func(c service.Caller) (api.BatchOutcome, error) {
			return do(ctx, c, args[0], *keepGoing)
		})
		if !*keepGoing {
			return a.presentBatch(outcome.Batch, err)
		}
		if len(outcome.PassedOver) > 0 {
			a.status = exitNeedsYou
		}
		return present(a, outcome, err, a.printOutcome)
	}), jobFlags...)
}

func (a *app) printOutcome(o api.BatchOutcome) {
	if len(o.PassedOver) == 0 {
		a.printBatch(o.Batch)
		return
	}
	next := o.Next
	o.Next = nil // It stays the last line.
	a.printBatch(o.Batch)
	a.stdout.Println()
	a.stdout.printLines(display.Skips(a.stdout.width(), "Passed over", o.PassedOver))
	a.printNext(next)
}

func (a *app) printBatchVerification(v api.BatchVerification) {
	var held int
	for _, t := range v.Tasks {
		a.stdout.Println(strong.Render(display.TaskLabel(t.Job, t.TaskID)))
		a.printMatches("  ", t.Verification)
		if t.OK {
			held++
		}
	}
	a.stdout.printLines(display.Skips(a.stdout.width(), "Passed over", v.PassedOver))
	changes := count(len(v.Tasks), "accepted change")
	if v.OK {
		a.stdout.Println(good.Render("Verified:"), fmt.Sprintf("%s of batch %s, and the audit chain is whole.", changes, v.Batch))
	} else {
		a.stdout.Println(bad.Render("Not verified:"), fmt.Sprintf("%d of %s of batch %s.", len(v.Tasks)-held, changes, v.Batch))
	}
	a.complain(v.Error)
}

// taskHeading returns the line above a task's diff. It is a comment, so git apply ignores it.
func taskHeading(j api.Job) string {
	return "# " + display.TaskLabel(j.ID, j.TaskID) + ": " + jobStatus(j)
}

func (a *app) sayNoChanges(ref string) {
	a.stderr.Println(fmt.Sprintf("No task of batch %s has a change so far.", ref))
}

// collect writes the diff of each task that has a change to a new writer from open. It returns those tasks and
// their writers, in the same order.
func collect[W io.Writer](
	ctx context.Context, a *app, ref string, req service.DiffRequest, open func() W,
) (jobs []api.Job, written []W, err error) {
	err = a.service.DiffBatch(ctx, ref, req, func(j api.Job) io.Writer {
		w := open()
		jobs = append(jobs, j)
		written = append(written, w)
		return w
	})
	return jobs, written, err
}

func (a *app) printBatchDiff(ctx context.Context, ref string, req service.DiffRequest) error {
	if a.json {
		jobs, texts, err := collect(ctx, a, ref, req, func() *strings.Builder { return new(strings.Builder) })
		if err != nil {
			return err
		}
		result := api.BatchDiff{Batch: job.BatchID(ref), Tasks: make([]api.TaskDiff, len(jobs))}
		for i, j := range jobs {
			result.Tasks[i] = api.TaskDiff{TaskRef: j.Ref(), Diff: api.DiffOf(j, texts[i].String())}
		}
		return printJSON(a, result)
	}
	req.Binary = a.piped()
	write := func(w io.Writer) error {
		return a.service.DiffBatch(ctx, ref, req, func(j api.Job) io.Writer {
			fmt.Fprintln(w, taskHeading(j))
			return w
		})
	}
	return a.showPatch(write, func() { a.sayNoChanges(ref) })
}

func (a *app) printBatchStat(ctx context.Context, ref string, req service.DiffRequest) error {
	jobs, patches, err := collect(ctx, a, ref, req, func() *patch.Patch { return new(patch.Patch) })
	if err != nil {
		return err
	}
	result := api.BatchStat{Batch: job.BatchID(ref), Tasks: make([]api.TaskStat, len(jobs))}
	var text []string
	for i, j := range jobs {
		result.Tasks[i] = api.TaskStat{TaskRef: j.Ref(), Stat: api.StatOf(j.ID, patches[i])}
		text = slices.Concat(text, []string{display.PatchLine(taskHeading(j))}, display.Stat(result.Tasks[i].Stat), []string{""})
	}
	switch {
	case a.json:
		return printJSON(a, result)
	case len(jobs) == 0:
		a.sayNoChanges(ref)
		return nil
	}
	total := display.StatTotal(lists.Map(result.Tasks, func(t api.TaskStat) api.Stat { return t.Stat }))
	return a.stdout.page(slices.Values(append(text, total)))
}

func (a *app) printSeries(ctx context.Context, ref string, req service.DiffRequest) error {
	series, err := a.service.MailBatch(ctx, ref, req.Paths)
	if err != nil {
		return err
	}
	// This comes last, or a pager would cover it.
	defer a.stderr.printLines(display.Skips(a.stderr.width(), "Left out", series.PassedOver))
	if a.json {
		return printJSON(a, series)
	}
	return a.showPatch(func(w io.Writer) error {
		_, err := io.WriteString(w, series.Text)
		return err
	}, func() { a.sayNoChanges(ref) })
}
