package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"remit/internal/config"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema " + strings.Join(config.SchemaNames(), "|"),
		Short: "Print the JSON Schema of a config file, for your editor",
		Long: `Print the JSON Schema of .remit.toml (project), of a batch file, or of the user
config. With it, an editor completes keys, explains them, and marks typos.`,
		Example:   "  remit schema project > .remit.schema.json",
		Args:      arguments(1, 1),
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
