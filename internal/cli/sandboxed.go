package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"remit/internal/store"
	"remit/internal/supervisor"
)

// writers are the commands that cannot work without writing to the data directory.
var writers = []string{
	"run", "batch", "shell", "answer", "revise", "review", "rebase", "stop",
	"accept", "apply", "land", "verify", "discard", "gc",
	"mission open", "mission amend", "mission renew", "mission close", "lease grant", "lease revoke",
}

// checkSandbox refuses a command up front if Remit itself runs in a sandbox that would stop the command
// halfway.
func (a *app) checkSandbox(cmd *cobra.Command) error {
	name := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
	preview, _ := cmd.Flags().GetBool("preview") // Only batch has it.
	if preview || !slices.Contains(writers, name) {
		return nil
	}
	if err := store.RequireWritable(a.service.Dirs.Data); err != nil {
		return err
	}
	if a.detach || name == "batch" {
		return supervisor.RequireOutliving()
	}
	return nil
}
