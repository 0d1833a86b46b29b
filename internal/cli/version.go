package cli

import (
	"context"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/opencode"
	"remit/internal/runner"
	"remit/internal/service"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of Remit and of what it pins",
		Example: "  remit version",
		Args:    arguments(0, 0),
		RunE: a.action(func(context.Context, []string) error {
			v := api.Versions{Version: service.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			v.OpenCode.Version = opencode.Version
			v.Ponytail.Instructions, v.Ponytail.License = api.Instructions(runner.Ponytail), opencode.PonytailLicense
			return present(a, v, func(v api.Versions) {
				a.stdout.Println(fmt.Sprintf("remit %s (%s, %s)", v.Version, v.Go, v.Platform))
				a.stdout.Println(fmt.Sprintf("OpenCode %s (pinned)", v.OpenCode.Version))
				a.stdout.Println(fmt.Sprintf("Ponytail %s, %s licence, SHA-256 %s", v.Ponytail.Version, v.Ponytail.License, v.Ponytail.SHA256))
			})
		}),
	}
}
