package cli

import (
	"context"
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
	return &cobra.Command{
		Use:   "diff JOB [PATH...]",
		Short: "Print a job's change",
		Long: `Print the change from a job's base to its latest snapshot.
Into a pipe or a file it is exact, and git apply takes it.`,
		Example: "  remit diff last\n  remit diff last src/parser.go",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			var req service.DiffRequest
			for _, p := range args[1:] {
				req.Paths = append(req.Paths, change.Path(path.Clean(p)))
			}
			return a.diff(ctx, args[0], req)
		}),
	}
}

func (a *app) diff(ctx context.Context, ref string, req service.DiffRequest) error {
	if !a.json && !term.IsTerminal(int(a.stdout.file.Fd())) {
		req.Binary = true
		_, err := a.service.Diff(ctx, a.stdout.file, ref, req)
		return err
	}
	var text strings.Builder
	j, err := a.service.Diff(ctx, &text, ref, req)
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
