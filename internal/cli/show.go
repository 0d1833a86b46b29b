package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"remit/internal/contract"
	"remit/internal/service"
)

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show JOB",
		Short:   "Show a job: its change, checks, review, and what it needs",
		Example: "  remit show last\n  remit show 7k2m --json",
		Args:    arguments(1, 1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			if service.IsBatch(args[0]) {
				return a.presentBatch(a.service.ShowBatch(ctx, args[0]))
			}
			j, err := a.service.Show(ctx, args[0])
			if err != nil {
				return err
			}
			return present(a, j, a.printJob)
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
		Args:    arguments(1, 1),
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
	switch {
	case ctx.Err() != nil:
		return a.finish(p.last)
	case err != nil:
		return err
	}
	a.status = statusOfState(j.State)
	return present(a, j, a.printJob)
}
