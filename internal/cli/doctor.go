package cli

import (
	"context"
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"remit/internal/doctor"
	"remit/internal/redact"
)

func (a *app) doctorCommand() *cobra.Command {
	var setup bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine and this repository, and say how to mend them",
		Long: `Check git, OpenCode, Ponytail, the model and its login, the sandbox, the disk, both
config files, and the programs that the checks call. It installs nothing and calls
no model. It exits with 1 if a check fails; a warning does not count.`,
		Example: "  remit doctor\n  remit doctor --setup",
		Args:    arguments(0, 0),
		RunE: a.action(func(ctx context.Context, _ []string) error {
			report, err := doctor.Examine(ctx, a.service.Machine, setup)
			if err != nil {
				return err
			}
			if !report.OK {
				a.status = exitFailure
			}
			return present(a, report, a.printExam)
		}),
	}
	cmd.Flags().BoolVar(&setup, "setup", false, "also run the setup recipe and the checks on a copy of the work tree, in the sandbox")
	return cmd
}

func (a *app) printExam(report doctor.Report) {
	styles := map[doctor.Status]lipgloss.Style{doctor.OK: good, doctor.Warn: caution, doctor.Fail: bad}
	width := 0
	for _, c := range report.Checks {
		width = max(width, lipgloss.Width(c.Name))
	}
	for _, c := range report.Checks {
		text := redact.Printable(c.Message)
		if c.Fix != "" {
			text += "\n" + strong.Render("fix:") + " " + plain(c.Fix)
		}
		label := styles[c.Status].Render(fmt.Sprintf("%-4s", c.Status)) + fmt.Sprintf("  %-*s ", width, plain(c.Name))
		for line := range strings.SplitSeq(text, "\n") {
			a.stdout.Println(label, line)
			label = strings.Repeat(" ", lipgloss.Width(label))
		}
	}
}
