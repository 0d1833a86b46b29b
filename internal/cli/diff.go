package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/display"
	"remit/internal/service"
)

func (a *app) diffCommand() *cobra.Command {
	var mail, stat bool
	var req service.DiffRequest
	cmd := &cobra.Command{
		Use:   "diff JOB [PATH...]",
		Short: "Print a job's change",
		Long: `Print the change from a job's base to its latest snapshot.

On a terminal it is in colour, and goes through $PAGER or less. Into a pipe or a
file it is exact, and git apply takes it. With --mail it is a commit under your
git identity, which git am takes.

For a batch it prints the change of each task, parents first, and with --mail the
finished ones as a series.`,
		Example: `  remit diff last
  remit diff last --stat
  remit diff last --round 2 src/parser.go
  remit diff last --mail | git am
  remit diff b-4f9x2m7q --stat`,
		Args: cobra.MatchAll(arguments(1, math.MaxInt), func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("round") && service.IsBatch(args[0]) {
				return errors.New("--round is for one job, not for a batch")
			}
			return refuseIf(cmd.Flags().Changed("round") && req.Round < 1, "rounds are counted from 1")
		}),
		RunE: a.action(func(ctx context.Context, args []string) error {
			for _, p := range args[1:] {
				req.Paths = append(req.Paths, change.Path(path.Clean(p)))
			}
			switch batch := service.IsBatch(args[0]); {
			case batch && mail:
				return a.printSeries(ctx, args[0], req)
			case batch && stat:
				return a.printBatchStat(ctx, args[0], req)
			case batch:
				return a.printBatchDiff(ctx, args[0], req)
			case mail:
				return a.printPatch(ctx, a.service.Mail, args[0], req)
			case stat:
				return a.printStat(ctx, args[0], req)
			}
			return a.printPatch(ctx, a.service.Diff, args[0], req)
		}),
	}
	f := cmd.Flags()
	f.BoolVar(&stat, "stat", false, "print only how many lines each file gains and loses")
	f.IntVar(&req.Round, "round", 0, "print only what round `N` added, without the content of binary files")
	f.BoolVar(&mail, "mail", false, "print a patch for git am, with an author and the builder's commit message")
	cmd.MarkFlagsMutuallyExclusive("mail", "stat")
	cmd.MarkFlagsMutuallyExclusive("mail", "round")
	return cmd
}

func (a *app) printStat(ctx context.Context, ref string, req service.DiffRequest) error {
	stat, j, err := a.service.Stat(ctx, ref, req)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a, stat)
	case len(stat.Files)+len(stat.Notes) == 0:
		a.stderr.Println(noChange(j, req))
		return nil
	}
	return a.stdout.page(slices.Values(display.Stat(stat)))
}

// noChange explains an empty diff.
func noChange(j api.Job, req service.DiffRequest) string {
	switch {
	case req.Round != 0:
		return fmt.Sprintf("Round %d of job %s changed nothing.", req.Round, j.ID)
	case j.State.Active():
		return fmt.Sprintf("Job %s has no change yet. It is taken when the builder ends a turn.", j.ID)
	}
	return fmt.Sprintf("Job %s changed nothing.", j.ID)
}
