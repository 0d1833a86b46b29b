package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/job"
	"remit/internal/service"
)

func (a *app) listCommand() *cobra.Command {
	var req service.ListRequest
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List this repository's jobs, newest first",
		Example: "  remit list\n  remit list --all --state running,queued",
		Args:    arguments(0, 0),
	}
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error {
		if req.AllRepos && !cmd.Flags().Changed("limit") {
			req.Limit = 0
		}
		jobs, err := a.service.List(ctx, req)
		if err != nil {
			return err
		}
		return present(a, jobs, a.printJobs)
	})
	f := cmd.Flags()
	f.BoolVarP(&req.AllRepos, "all", "a", false, "list every job, of every repository")
	f.StringSliceVar(&req.States, "state", nil, "only jobs in this `STATE` (repeatable)")
	f.StringVar((*string)(&req.Mission), "mission", "", "only the jobs of this `MISSION`")
	f.IntVar(&req.Limit, "limit", service.DefaultListLimit, "list at most `N` jobs; 0 for all")
	f.StringVar((*string)(&req.Before), "cursor", "", "go on after an earlier list, from its next_cursor (a `JOB`)")
	return cmd
}

func (a *app) printJobs(list api.JobList) {
	jobs := list.Jobs
	if len(jobs) == 0 {
		a.stdout.Println("No jobs.")
		a.printNext(&api.Next{Command: `remit run "…"`})
		return
	}
	a.stdout.printLines(display.Jobs(a.stdout.width(), jobs))
	if list.Next != "" {
		a.stdout.Println(faint.Render("There are older jobs; --limit 0 lists all."))
	}
	// What waits for a person comes before what moves on by itself.
	for _, urgent := range []func(job.State) bool{
		func(s job.State) bool { return s == job.NeedsInput },
		func(s job.State) bool { return !s.Active() && !s.Interrupted() },
		func(job.State) bool { return true },
	} {
		if i := slices.IndexFunc(jobs, func(j api.Job) bool { return j.Next != nil && urgent(j.State) }); i >= 0 {
			a.printNext(jobs[i].Next)
			return
		}
	}
}
