package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/service"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:     "logs JOB",
		Short:   "Print a job's steps and their output",
		Example: "  remit logs last -f",
		Args:    arguments(1, 1),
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
		// An error in copying comes again below.
		_, err := a.service.Wait(ctx, string(j.ID), service.Forever, func(api.Job) { _, _ = log.WriteTo(out) })
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	if _, err := log.WriteTo(out); err != nil || !a.json {
		return err
	}
	return a.printJSON(api.Text{Job: j.ID, Text: text.String()})
}
