package cli

import (
	"context"

	"github.com/spf13/cobra"

	"remit/internal/mcp"
	"remit/internal/service"
)

func (a *app) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve Remit's tools to a main agent, over stdio",
		Long: `Serve Remit's tools over the Model Context Protocol, on stdin and stdout, until stdin
closes. Jobs go on after that. The agent may open missions in this repository, and in
those that repos lists in the user config.`,
		Example: "  remit -C ~/src/project mcp",
		Args:    arguments(0, 0),
		// Stdout is the protocol's alone, so even an error goes to stderr.
		PreRun: func(*cobra.Command, []string) { a.json = false },
		RunE: a.action(func(ctx context.Context, _ []string) error {
			_, _ = a.service.AskLogin(ctx) // remit doctor reports a shell that fails.
			return mcp.Serve(ctx, a.service, service.Version(), a.stdin, a.stdout.file)
		}),
	}
}
