package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/service"
)

func (a *app) discardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "discard JOB",
		Short:   "As the owner, drop one job's work for good",
		Example: "  remit discard 7k2m",
		Args:    arguments(1, 1),
		RunE: a.ownedAction(func(ctx context.Context, c service.Caller, ref string) (api.Job, error) {
			return a.service.Discard(ctx, c, ref)
		}, func(j api.Job) { a.stdout.Println(fmt.Sprintf("Discarded job %s.", j.ID)) }),
	}
	a.ownerFlag(cmd)
	return cmd
}

func (a *app) gcCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "gc",
		Short: "Free the disk space that holds no work",
		Long: `Free the workspaces and sessions of final jobs, build caches, and the snapshots of
discarded jobs. The diff of every other job stays.`,
		Example: "  remit gc",
		Args:    arguments(0, 0),
		RunE: a.action(func(ctx context.Context, _ []string) error {
			freed, err := a.service.Collect(ctx)
			if err != nil {
				return err
			}
			return present(a, freed, func(c api.Collection) {
				a.stdout.Println(fmt.Sprintf("Freed %.1f MB, with %s.", float64(c.FreedBytes)/1e6, count(c.Workspaces, "workspace")))
			})
		}),
	}
}
