package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/service"
)

func (a *app) stopCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "stop JOB",
		Short:   "Stop a job, and keep what it has written",
		Long:    "Stop a job, and return once the outcome is recorded. Its work is kept, and revise resumes it.",
		Example: "  remit stop last\n  remit stop --all",
		Args: cobra.MatchAll(arguments(0, 1), func(_ *cobra.Command, args []string) error {
			if (len(args) == 0) != all {
				return errors.New("name one job, or give --all")
			}
			return nil
		}),
		RunE: a.action(func(ctx context.Context, args []string) error {
			if service.IsBatch(optional(args, 0)) {
				return a.presentBatch(a.service.StopBatch(ctx, a.caller(), args[0]))
			}
			if !all {
				j, err := a.service.Stop(ctx, a.caller(), args[0])
				if err != nil {
					return err
				}
				return present(a, j, a.printJob)
			}
			stopped, err := a.service.StopAll(ctx, a.caller())
			if err != nil {
				return err
			}
			return present(a, stopped, func(list api.JobList) {
				if len(list.Jobs) == 0 {
					a.stdout.Println("No job is queued or running.")
				} else {
					a.printJobs(list)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "stop every queued and running job on this machine")
	a.leaseFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("all", "lease")
	return cmd
}
