package cli

import (
	"context"
	"io"
	"path"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"remit/internal/change"
	"remit/internal/redact"
	"remit/internal/service"
)

func (a *app) diffCommand() *cobra.Command {
	var mail bool
	cmd := &cobra.Command{
		Use:   "diff JOB [PATH...]",
		Short: "Print a job's change",
		Long: `Print the change from a job's base to its latest snapshot.
Into a pipe or a file it is exact, and git apply takes it. With --mail it is
a commit under your git identity, which git am takes.`,
		Example: "  remit diff last\n  remit diff last src/parser.go\n  remit diff last --mail | git am",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			var req service.DiffRequest
			for _, p := range args[1:] {
				req.Paths = append(req.Paths, change.Path(path.Clean(p)))
			}
			if mail {
				return a.printPatch(ctx, a.service.Mail, args[0], req)
			}
			return a.diff(ctx, args[0], req)
		}),
	}
	cmd.Flags().BoolVar(&mail, "mail", false, "print a patch for git am, with an author, a subject and the builder's summary")
	return cmd
}

func (a *app) diff(ctx context.Context, ref string, req service.DiffRequest) error {
	return a.printPatch(ctx, a.service.Diff, ref, req)
}

// A patchWriter writes a job's change in one format.
type patchWriter func(context.Context, io.Writer, string, service.DiffRequest) (service.Job, error)

func (a *app) printPatch(ctx context.Context, write patchWriter, ref string, req service.DiffRequest) error {
	if !a.json && !term.IsTerminal(int(a.stdout.file.Fd())) {
		req.Binary = true
		_, err := write(ctx, a.stdout.file, ref, req)
		return err
	}
	var text strings.Builder
	j, err := write(ctx, &text, ref, req)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(struct {
			textResult
			Base    *change.Tree  `json:"base"`
			Tree    *change.Tree  `json:"tree"`
			Changes []change.File `json:"changes"`
		}{textResult{j.ID, text.String()}, j.Base, j.Tree, j.Changes})
	}
	for line := range strings.Lines(text.String()) {
		a.stdout.Println(colourPatchLine(redact.Visible(strings.TrimSuffix(line, "\n"))))
	}
	return nil
}

func colourPatchLine(line string) string {
	style := lipgloss.NewStyle()
	switch {
	case strings.HasPrefix(line, "diff "), strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "+++ "):
		style = strong
	case strings.HasPrefix(line, "@@"):
		style = busy
	case strings.HasPrefix(line, "+"):
		style = good
	case strings.HasPrefix(line, "-"):
		style = bad
	}
	return style.TabWidth(lipgloss.NoTabConversion).Render(line)
}
