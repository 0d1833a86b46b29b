package cli

import (
	"context"
	"io"

	"github.com/charmbracelet/colorprofile"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"remit/internal/debuglog"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/service"
	"remit/internal/watch"
)

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "watch [JOB]",
		Short: "Watch all jobs live, and answer, stop, accept and apply them",
		Long: `Show the jobs of every repository, with the selected one's steps, checks, findings,
diff and cost as they change. It begins at JOB, or else at the newest.

The last line names the keys, and ? lists them all. Leaving stops no job.`,
		Example: "  remit watch\n  remit watch last",
		Args:    arguments(0, 1),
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
	return watch.Run(ctx, a.service, watch.Terminal{In: a.stdin, Out: a.stdout.file, Colours: colours}, first)
}

// firstWatched returns the job that ref names, or the first of its batch.
func (a *app) firstWatched(ctx context.Context, ref string) (job.ID, error) {
	if ref == "" {
		return "", nil
	}
	if !service.IsBatch(ref) {
		j, err := a.service.Show(ctx, ref)
		return j.ID, err
	}
	b, err := a.service.ShowBatch(ctx, ref)
	if err != nil {
		return "", err
	}
	return b.Jobs[0].ID, nil
}
