package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"remit/internal/connect"
	"remit/internal/workspace"
)

func (a *app) connectCommand() *cobra.Command {
	var req connect.Request
	var write bool
	cmd := &cobra.Command{
		Use:   "connect CLIENT",
		Short: "Set up claude, codex, cursor or opencode to delegate to Remit",
		Long: `Print the project configuration with which a client reaches Remit's MCP server.
CLIENT is claude, codex, cursor or opencode.

--write merges it into the repository's files, keeps all else that they hold, and
is safe to repeat. --guard also closes the client's own ways to change the code.`,
		Example: `  remit connect claude
  remit connect claude --write --guard`,
		Args: arguments(1, 1),
		RunE: a.action(func(ctx context.Context, args []string) (err error) {
			if req.Client, err = connect.ParseClient(args[0]); err != nil {
				return err
			}
			if req.Program, err = connect.ThisProgram(); err != nil {
				return err
			}
			req.Root = a.dir
			if source, err := workspace.FindSource(ctx, a.dir); err == nil {
				req.Root = source.Root
			} else if write {
				return err
			}
			configure := connect.Propose
			if write {
				configure = connect.Write
			}
			result, err := configure(req)
			if err != nil {
				return err
			}
			return present(a, result, a.printConnection)
		}),
	}
	for _, client := range connect.Clients {
		cmd.ValidArgs = append(cmd.ValidArgs, string(client))
	}
	cmd.Flags().BoolVar(&write, "write", false, "merge the configuration into the repository's files")
	cmd.Flags().BoolVar(&req.Guard, "guard", false, "also close the client's direct-write tools")
	return cmd
}

// printConnection keeps a proposal's stdout to the configuration itself.
func (a *app) printConnection(result connect.Result) {
	for _, file := range result.Files {
		if file.Status != connect.Proposed {
			a.stdout.Println(file.Status, strong.Render(file.Path))
			continue
		}
		a.stderr.Println(strong.Render(file.Path), faint.Render("(--write merges this in)"))
		fmt.Fprint(a.stdout.file, file.Content)
	}
	for _, note := range result.Notes {
		a.stderr.Println(faint.Render("note:"), note)
	}
}
