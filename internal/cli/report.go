package cli

import (
	"context"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/patch"
	"remit/internal/report"
	"remit/internal/service"
)

func (a *app) reportCommand() *cobra.Command {
	var html bool
	var file string
	cmd := &cobra.Command{
		Use:   "report JOB...",
		Short: "Write a report on a job or a batch, for a pull request or a browser",
		Long: `Print what a job changed, and how that was checked and reviewed, as Markdown that
fits the body of a pull request. Several jobs share one body. With --html it is one page
that needs no server, with a timeline of the rounds, each finding beside its code, and the diff.

The report of a batch leads with what can land and what needs you, each with its command.
Then come a timeline, the cost, and each job's evidence.`,
		Example: `  remit report last | gh pr create --title "Fix pagination" --body-file -
  remit report last --html -o report.html
  remit report b-x4nq2b7c -o night.html`,
		Args: cobra.MatchAll(arguments(1, math.MaxInt), func(_ *cobra.Command, args []string) error {
			html = html || strings.EqualFold(filepath.Ext(file), ".html")
			if slices.ContainsFunc(args, service.IsBatch) {
				return refuseIf(len(args) > 1, "a batch has a report of its own: name nothing else")
			}
			return refuseIf(html && len(args) > 1, "a page is about one job, or one batch")
		}),
		RunE: a.action(func(ctx context.Context, args []string) (err error) {
			result := api.Text{Job: job.ID(args[0])}
			if service.IsBatch(args[0]) {
				result.Text, err = batchReport(ctx, a.service, job.BatchID(args[0]), html)
			} else {
				result, err = a.jobsReport(ctx, args, html)
			}
			if err != nil {
				return err
			}
			return a.deliverReport(result, file)
		}),
	}
	cmd.Flags().BoolVar(&html, "html", false, "make a self-contained web page instead of Markdown")
	cmd.Flags().StringVarP(&file, "output", "o", "", "write it to `FILE` instead of printing it; a name that ends in .html implies --html")
	return cmd
}

func (a *app) jobsReport(ctx context.Context, refs []string, html bool) (result api.Text, err error) {
	reports := make([]report.Report, len(refs))
	for i, ref := range refs {
		reports[i] = report.Report{Patch: report.NewPatch(), Version: service.Version()}
		if reports[i].History, err = a.service.History(ctx, ref, reports[i].Patch); err != nil {
			return result, err
		}
	}
	result.Job = reports[0].ID
	if html {
		result.Text, err = reports[0].HTML()
	} else {
		result.Text, err = report.Markdown(reports...)
	}
	return result, err
}

func batchReport(ctx context.Context, s *service.Service, id job.BatchID, html bool) (string, error) {
	patches := map[job.ID]*patch.Patch{}
	night, histories, err := s.NightHistories(ctx, string(id), func(id job.ID, among int) io.Writer {
		patches[id] = report.NewPatchAmong(among)
		return patches[id]
	})
	if err != nil {
		return "", err
	}
	b := report.Batch{Night: night}
	for _, h := range histories {
		if patches[h.ID] == nil { // This job superseded another while the batch was being read.
			patches[h.ID] = report.NewPatch()
		}
		b.Reports = append(b.Reports, report.Report{History: h, Patch: patches[h.ID], Version: service.Version()})
	}
	if html {
		return b.HTML()
	}
	return b.Markdown()
}

// deliverReport prints a report, or writes it to file if that is given.
func (a *app) deliverReport(result api.Text, file string) (err error) {
	if file != "" {
		if err := os.WriteFile(a.path(file), []byte(result.Text), 0o666); err != nil {
			return fault.New(fault.InvalidArgument, "cannot write the report: %w", err).WithHint("check the argument of -o")
		}
		a.stderr.Println("Wrote", a.path(file))
	}
	switch {
	case a.json:
		return printJSON(a, result)
	case file == "":
		_, err = a.stdout.file.WriteString(result.Text)
	}
	return err
}
