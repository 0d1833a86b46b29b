package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/connect"
	"remit/internal/mcp"
	"remit/internal/service"
	"remit/internal/workspace"
)

func (a *app) mcpCommand() *cobra.Command {
	var brief bool
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve Remit's tools to a main agent, over stdio",
		Long: `Serve Remit's tools over the Model Context Protocol, on stdin and stdout, until stdin
closes. Jobs go on after that. The agent may work in this repository, in its linked work
trees, and in any repository listed under repos in the user config.

With --brief a change takes three short calls: job_start, job_wait and job_accept.`,
		Example: "  remit -C ~/src/project mcp --brief",
		// Stdout is the protocol's alone, so even an error goes to stderr.
		PreRun: func(*cobra.Command, []string) { a.json = false },
		RunE: a.action(func(ctx context.Context, _ []string) error {
			_, _ = a.service.AskLogin(ctx) // remit doctor reports a shell that fails.
			o := mcp.Options{Version: service.Version(), Allows: func(client string) time.Duration { return a.callTimeout(ctx, client) }}
			if brief {
				o.Tools = api.BriefSet
			}
			return mcp.Serve(ctx, a.service, o, a.stdin, a.stdout.file)
		}),
	}
	cmd.Flags().BoolVar(&brief, "brief", false, "offer the brief tool set, which handles missions and leases for the agent")
	return cmd
}

// callTimeout returns how long the named MCP client lets a tool call run, or 0 if that is unknown.
func (a *app) callTimeout(ctx context.Context, name string) time.Duration {
	source, _ := workspace.FindSource(ctx, a.dir) // Outside a repository there is no project config to read.
	switch name {
	case "claude-code":
		return time.Hour // After two minutes it moves a call to the background, and wakes the model when that ends.
	case "codex-mcp-client":
		return connect.CallTimeout(connect.Codex, source.Root)
	case "opencode":
		return connect.CallTimeout(connect.OpenCode, source.Root)
	}
	return 0
}

func (a *app) connectCommand() *cobra.Command {
	var req connect.Request
	var write bool
	show := func(c api.Connection) { a.printConnection(c, req.Guard) }
	cmd := &cobra.Command{
		Use:   "connect CLIENT",
		Short: "Set up claude, codex, cursor or opencode to delegate to Remit",
		Long: `Print the project configuration that connects a client to Remit's MCP server.
It allows Remit's tools, and names the variables that your provider and profile need.
CLIENT is claude, codex, cursor or opencode.

--write merges it into the repository's files, keeps all else that they hold, and
is safe to repeat. --guard also keeps the agent from changing the code itself.`,
		Example: `  remit connect claude
  remit connect claude --write --guard`,
		ValidArgs: words(connect.Clients...),
		RunE: presenting(a, show, func(ctx context.Context, args []string) (c api.Connection, err error) {
			if req.Client, err = connect.ParseClient(args[0]); err != nil {
				return c, err
			}
			if req.Program, err = connect.ThisProgram(); err != nil {
				return c, err
			}
			source, err := workspace.FindSource(ctx, a.dir)
			req.Root = cmp.Or(source.Root, a.dir)
			req.Variables = connect.FindVariables(a.service.Machine, req.Root)
			switch {
			case !write:
				return connect.Propose(req)
			case err != nil:
				return c, err
			}
			return connect.Write(req)
		}),
	}
	cmd.Flags().BoolVar(&write, "write", false, "merge the configuration into the repository's files")
	cmd.Flags().BoolVar(&req.Guard, "guard", false, "also keep the agent from changing the code itself")
	return cmd
}

// printConnection prints the files that were written or are proposed. For a proposal, stdout gets only
// configuration. Without the guard it gets only the server's file, so that it can be redirected into that
// file.
func (a *app) printConnection(result api.Connection, guarded bool) {
	for i, file := range result.Files {
		if file.Status != connect.Proposed {
			a.stdout.Println(file.Status, strong.Render(file.Path))
			continue
		}
		a.stderr.Println(strong.Render(file.Path), faint.Render("(--write merges this in)"))
		out := a.stdout.file
		if i > 0 && !guarded {
			out = a.stderr.file
		}
		fmt.Fprint(out, file.Content)
	}
	for _, note := range result.Notes {
		a.stderr.Println(faint.Render("note:"), note)
	}
}
