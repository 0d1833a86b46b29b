package cli

import (
	"context"
	"fmt"
	"runtime"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/config"
	"remit/internal/doctor"
	"remit/internal/opencode"
	"remit/internal/redact"
	"remit/internal/runner"
	"remit/internal/service"
	"remit/internal/workspace"
)

func (a *app) initCommand() *cobra.Command {
	var write bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Propose a .remit.toml for this repository",
		Long: `Propose checks and a setup recipe for each project in the repository that uses Go,
npm, pnpm, Yarn, Cargo, Maven, Gradle, Python or Make. It runs none of them. The file
is written only after a yes on a terminal, or with --write, and never over one that exists.`,
		Example: "  remit init\n  remit init --write && remit doctor --setup",
		RunE:    a.action(func(ctx context.Context, _ []string) error { return a.propose(ctx, write) }),
	}
	cmd.Flags().BoolVar(&write, "write", false, "write the file without asking")
	return cmd
}

func (a *app) propose(ctx context.Context, write bool) error {
	source, err := workspace.FindSource(ctx, a.dir)
	if err != nil {
		return err
	}
	p, err := config.Propose(ctx, source.Root)
	if err != nil {
		return err
	}
	if !a.json {
		for line := range strings.Lines(p.Content) {
			line = strings.TrimSuffix(line, "\n")
			if strings.HasPrefix(line, "#") {
				line = faint.Render(line)
			}
			a.stdout.Println(line)
		}
		if !write && !p.Exists && a.interactive() {
			write = a.confirm(ctx, "\nWrite this to "+plain(p.Path)+"?")
		}
	}
	if write {
		err = p.Write()
	}
	return present(a, api.Proposal(p), err, func(p api.Proposal) {
		a.stderr.Println()
		switch {
		case p.Written:
			a.stderr.Println("Wrote", plain(p.Path))
			a.stderr.Println("Next:", strong.Render("remit doctor --setup"))
		case p.Exists:
			a.stderr.Println(plain(p.Path), "exists, and stays as it is.")
		default:
			a.stderr.Println("Nothing was written. To write it:", strong.Render("remit init --write"))
		}
	})
}

func (a *app) doctorCommand() *cobra.Command {
	var setup bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine and this repository, and say how to fix any problem",
		Long: `Check git, OpenCode, Ponytail, the model and its login, the sandbox, the disk, both
config files, the programs that the checks call, the database, and the store of
snapshots, which it mends if it can. It installs nothing and calls no model.
It exits with 1 if a check fails; a warning does not count.`,
		Example: "  remit doctor\n  remit doctor --setup",
		RunE: presenting(a, a.printExam, func(ctx context.Context, _ []string) (api.Exam, error) {
			exam, err := doctor.Examine(ctx, a.service.Machine, setup)
			if !exam.OK {
				a.status = exitFailure
			}
			return exam, err
		}),
	}
	cmd.Flags().BoolVar(&setup, "setup", false, "also run the setup recipe and the checks on a copy of the work tree, in the sandbox")
	return cmd
}

func (a *app) printExam(report api.Exam) {
	styles := map[api.Health]lipgloss.Style{doctor.OK: good, doctor.Warn: caution, doctor.Fail: bad}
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

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema " + strings.Join(config.SchemaNames(), "|"),
		Short: "Print the JSON Schema of a config file, for your editor",
		Long: `Print the JSON Schema of .remit.toml (project), of a batch file, or of the user
config. With it, an editor completes keys, explains them, and marks typos.`,
		Example:   "  remit schema project > .remit.schema.json",
		ValidArgs: config.SchemaNames(),
		RunE: a.action(func(_ context.Context, args []string) error {
			schema, err := config.Schema(args[0])
			if err == nil {
				_, err = a.stdout.file.Write(schema)
			}
			return err
		}),
	}
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of Remit and of the tools that it installs",
		Example: "  remit version",
		RunE: a.action(func(context.Context, []string) error {
			v := api.Versions{Version: service.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			v.OpenCode.Version = opencode.Version
			v.Ponytail.Instructions = api.Instructions(runner.Ponytail)
			v.Ponytail.License = opencode.PonytailLicense
			return present(a, v, nil, func(v api.Versions) {
				a.stdout.Println(fmt.Sprintf("remit %s (%s, %s)", v.Version, v.Go, v.Platform))
				a.stdout.Println(fmt.Sprintf("OpenCode %s (pinned)", v.OpenCode.Version))
				a.stdout.Println(fmt.Sprintf("Ponytail %s, %s licence, SHA-256 %s", v.Ponytail.Version, v.Ponytail.License, v.Ponytail.SHA256))
			})
		}),
	}
}
