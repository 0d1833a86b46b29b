package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/report"
	"remit/internal/service"
)

func (a *app) reportCommand() *cobra.Command {
	var (
		html bool
		file string
	)
	cmd := &cobra.Command{
		Use:   "report JOB",
		Short: "Print a job's story, for a pull request or a browser",
		Long: `Print what a job changed, and how that was checked and reviewed, as Markdown that
fits the body of a pull request. With --html it is one page that needs no server,
with a timeline of the rounds, each finding beside its code, and the diff.`,
		Example: "  remit report last | gh pr create --title \"Fix pagination\" --body-file -\n  remit report last --html -o report.html",
		Args:    arguments(1, 1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			if html || strings.EqualFold(filepath.Ext(file), ".html") {
				return a.report(ctx, args[0], report.Report.HTML, file)
			}
			return a.report(ctx, args[0], report.Report.Markdown, file)
		}),
	}
	cmd.Flags().BoolVar(&html, "html", false, "make a self-contained web page instead of Markdown")
	cmd.Flags().StringVarP(&file, "output", "o", "", "write it to `FILE` instead of printing it; a name in .html implies --html")
	return cmd
}

func (a *app) report(ctx context.Context, ref string, render func(report.Report) (string, error), file string) (err error) {
	r := report.Report{Patch: report.NewPatch(), Version: service.Version()}
	if r.History, err = a.service.History(ctx, ref, r.Patch); err != nil {
		return err
	}
	text, err := render(r)
	if err != nil {
		return err
	}
	if file != "" {
		if err := os.WriteFile(a.path(file), []byte(text), 0o666); err != nil {
			return fault.New(fault.InvalidArgument, "cannot write the report: %w", err).WithHint("check the argument of -o")
		}
		a.stderr.Println("Wrote", a.path(file))
	}
	switch {
	case a.json:
		return a.printJSON(api.Text{Job: r.ID, Text: text})
	case file == "":
		_, err = a.stdout.file.WriteString(text)
	}
	return err
}
