package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/connect"
	"remit/internal/guard"
	"remit/internal/redact"
)

// exitDenied is the only status of a hook that makes Claude Code drop the call.
// A mistake in the usage ends with it too.
const exitDenied = 2

func (a *app) guardCommand() *cobra.Command {
	var client string
	cmd := &cobra.Command{
		Use:   "guard",
		Short: "Judge a main agent's tool call, as its client's hook",
		Long: `Read a client's pre-tool event on stdin, and deny the call if it would change the
repository or Remit's own files, commit, push, or act as the owner.
The agent may still edit paths that git ignores. [guard] in .remit.toml can allow more
paths, and commits.
remit connect --guard installs the hook.

For Claude Code and Codex, status 2 denies, with the reason on stderr. For Cursor
the answer is JSON on stdout. An event that cannot be read is denied.

For the event that follows a tool call, it always exits with 0. If tracked files changed
during the call, and Remit did not change them, it tells the agent so in JSON.`,
		Example: `  echo '{"tool_name":"Bash","tool_input":{"command":"git push"}}' | remit guard`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch connect.Client(client) {
			case "", connect.Claude, connect.Codex, connect.Cursor:
			default:
				return fmt.Errorf("--client is claude, codex or cursor, not %q", client)
			}
			dir, err := filepath.Abs(a.dir)
			if err != nil {
				dir = "/" // The agent removed its directory; the event still names the project.
			}
			answer := guard.Judge(cmd.Context(), a.stdin, dir, os.Environ())
			cursor := connect.Client(client) == connect.Cursor || client == "" && answer.Cursor
			if answer.After != "" {
				a.answerAfterTool(answer, cursor)
			} else {
				a.answerBeforeTool(answer.Denial, cursor)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&client, "client", "", "answer in the format of `CLIENT`: claude, codex or cursor (default: detect it from the event)")
	return cmd
}

func (a *app) answerAfterTool(answer guard.Answer, cursor bool) {
	var notice api.HookNotice
	switch text := redact.Printable(answer.Notice); {
	case cursor:
		notice.Context = text
	case text != "":
		notice.Output = &api.HookOutput{Event: answer.After, Context: text}
	case !a.json:
		return
	}
	_ = printJSON(a, notice) // The tool has run, so no status could stop it.
}

func (a *app) answerBeforeTool(denial *guard.Denial, cursor bool) {
	answer := api.Permission{Permission: "allow"}
	if denial != nil {
		message := redact.Printable(denial.String())
		answer = api.Permission{Permission: "deny", UserMessage: message, AgentMessage: message}
		if !cursor {
			a.stderr.Println(message)
			a.status = exitDenied
		}
	}
	if (cursor || a.json) && printJSON(a, answer) != nil {
		a.status = exitDenied
	}
}
