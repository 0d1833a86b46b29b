package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"remit/internal/config"
	"remit/internal/workspace"
)

func (a *app) initCommand() *cobra.Command {
	var write bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Propose a .remit.toml for this repository",
		Long: `Propose checks and a setup recipe from what the repository shows of Go, npm, pnpm,
Cargo, Python and Make. It runs none of them. The file is written only after a yes
on a terminal, or with --write, and never over one that exists.`,
		Example: "  remit init\n  remit init --write && remit doctor --setup",
		Args:    arguments(0, 0),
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
		a.printProposal(p)
		write = write || !p.Exists && a.interactive() && a.confirm(ctx, "\nWrite this to "+plain(p.Path)+"?")
	}
	if write {
		if err := p.Write(); err != nil {
			return err
		}
	}
	return present(a, p, func(p config.Proposal) {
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

func (a *app) printProposal(p config.Proposal) {
	for line := range strings.Lines(p.Content) {
		if line = strings.TrimSuffix(line, "\n"); strings.HasPrefix(line, "#") {
			line = faint.Render(line)
		}
		a.stdout.Println(line)
	}
}
