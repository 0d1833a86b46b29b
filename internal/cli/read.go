package cli

import (
	"context"
	"io"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/colorprofile"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/debuglog"
	"remit/internal/display"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/service"
	"remit/internal/watch"
)

func (a *app) listCommand() *cobra.Command {
	var req service.ListRequest
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List this repository's jobs, newest first",
		Example: "  remit list\n  remit list --all --state running,queued",
	}
	cmd.RunE = presenting(a, a.printJobs, func(ctx context.Context, _ []string) (api.JobList, error) {
		if req.AllRepos && !cmd.Flags().Changed("limit") {
			req.Limit = 0
		}
		// A page of jobs is just large enough to trigger a garbage collection, which would take a sixth of the
		// command's time.
		debug.SetGCPercent(200)
		return a.service.List(ctx, req)
	})
	f := cmd.Flags()
	f.BoolVarP(&req.AllRepos, "all", "a", false, "list every job, of every repository")
	f.StringSliceVar(&req.States, "state", nil, "only jobs in this `STATE` (repeatable)")
	f.StringVar((*string)(&req.Mission), "mission", "", "only the jobs of this `MISSION`")
	f.IntVar(&req.Limit, "limit", service.DefaultListLimit, "list at most `N` jobs; 0 for all")
	f.StringVar((*string)(&req.Before), "cursor", "", "continue an earlier list; `JOB` is that list's next_cursor")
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
	if len(jobs) > 1 {
		a.stdout.Println(faint.Render(display.Fit(a.stdout.width(), count(len(jobs), "job")+" · "+display.Used(list.Usage))))
	}
	a.stdout.printLines(display.SharedWarnings(a.stdout.width(), jobs))
	if list.Next != "" {
		a.stdout.Println(faint.Render("There are older jobs; --limit 0 lists all."))
	}
	// Suggest the next step of a job that waits for a person, before that of a job that needs nobody.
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

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show JOB",
		Short: "Show a job: its change, checks, review, and what it needs",
		Long: `Show a job: what it assumed, its change, checks and review, and what it needs. For a batch,
show what can land and what needs you, each with its command, and then a timeline and the cost.`,
		Example: "  remit show last\n  remit show 7k2m --json",
		RunE: a.action(func(ctx context.Context, args []string) error {
			if service.IsBatch(args[0]) {
				return a.showBatch(ctx, args[0])
			}
			return a.presentJob(a.service.Show(ctx, args[0]))
		}),
	}
}

func (a *app) waitCommand() *cobra.Command {
	var timeoutText string
	cmd := &cobra.Command{
		Use:   "wait JOB",
		Short: "Wait until a job needs someone or ends",
		Long: `Wait until a job needs someone or ends. The exit status says where it stands:
0 ready, accepted or done; 1 failed, stopped, lost or discarded; 3 declined;
4 it needs someone; 5 the timeout came first.`,
		Example: "  remit wait last --timeout 10m",
		RunE: a.action(func(ctx context.Context, args []string) error {
			timeout := service.Forever
			if timeoutText == "0" || timeoutText == "0s" {
				timeout = 0
			} else if timeoutText != "" {
				d, err := contract.ParseDuration(timeoutText)
				if err != nil {
					return err
				}
				timeout = d.Std()
			}
			if service.IsBatch(args[0]) {
				return a.waitBatch(ctx, args[0], timeout)
			}
			return a.wait(ctx, args[0], timeout)
		}),
	}
	cmd.Flags().StringVar(&timeoutText, "timeout", "", "give up after this `DURATION`; the job goes on")
	return cmd
}

func (a *app) wait(ctx context.Context, ref string, timeout time.Duration) error {
	log, j, err := a.service.OpenLog(ctx, ref)
	if err != nil {
		return err
	}
	log.Skip()
	p := &progress{screen: a.stderr, log: log, last: j}
	j, err = a.service.Wait(ctx, string(j.ID), timeout, p.show)
	a.stderr.Status("")
	if ctx.Err() != nil {
		return a.finish(p.last, nil)
	}
	a.status = statusOfState(j.State)
	return a.presentJob(j, err)
}

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:     "logs JOB",
		Short:   "Print a job's steps and their output",
		Example: "  remit logs last -f",
		RunE:    a.action(func(ctx context.Context, args []string) error { return a.logs(ctx, args[0], follow) }),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the job needs someone or ends")
	return cmd
}

func (a *app) logs(ctx context.Context, ref string, follow bool) error {
	log, j, err := a.service.OpenLog(ctx, ref)
	if err != nil {
		return err
	}
	var text strings.Builder
	out := io.Writer(a.stdout.file)
	if a.json {
		out = &text
	}
	if follow {
		// A failed copy is reported by the last one, below.
		_, err := a.service.Wait(ctx, string(j.ID), service.Forever, func(api.Job) { _, _ = log.WriteTo(out) })
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	if _, err := log.WriteTo(out); err != nil || !a.json {
		return err
	}
	return printJSON(a, api.Text{Job: j.ID, Text: text.String()})
}

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "watch [JOB]",
		Short: "Watch all jobs live, and steer, accept, apply and land them",
		Long: `Show the jobs of every repository, with the selected one's steps, checks, findings,
diff and cost as they change. A batch's tasks are grouped below a line with its totals.
JOB is selected at first, if you name one.

Press Enter to answer, e to revise (which interrupts a running job), v to review again,
s to stop, r to rebase, a to accept, p to apply, l to land and d to discard. Each key
asks before it acts, and ? lists them all. Jobs keep running when you leave.`,
		Example: "  remit watch\n  remit watch last",
		RunE:    a.action(func(ctx context.Context, args []string) error { return a.watch(ctx, optional(args, 0)) }),
	}
}

func (a *app) watch(ctx context.Context, ref string) error {
	const instead = "use remit list, remit wait JOB or remit logs JOB -f"
	if a.json {
		return fault.New(fault.InvalidArgument, "watch is for a person, and has no JSON").WithHint(instead)
	}
	if !a.stdout.terminal || !term.IsTerminal(int(a.stdin.Fd())) {
		return fault.New(fault.InvalidArgument, "watch needs a terminal").WithHint(instead)
	}
	first, err := a.firstWatched(ctx, ref)
	if err != nil {
		return err
	}
	// The service's notes on its progress would be written across the view.
	defer func(w io.Writer) { a.stderr.styled = w }(a.stderr.styled)
	a.stderr.styled = io.Discard
	defer debuglog.ToFile()()
	// Without colours, the view still needs to move the cursor.
	colours := max(a.stdout.colours, colorprofile.ASCII)
	return watch.Run(ctx, a.service, a.stdin, a.stdout.file, colours, first)
}

// firstWatched returns the job that ref names, or the first of its batch.
func (a *app) firstWatched(ctx context.Context, ref string) (job.ID, error) {
	if ref == "" {
		return "", nil
	}
	if !service.IsBatch(ref) {
		return a.service.Identify(ctx, ref)
	}
	b, err := a.service.ShowBatch(ctx, ref)
	if err != nil {
		return "", err
	}
	return b.Jobs[0].ID, nil
}
