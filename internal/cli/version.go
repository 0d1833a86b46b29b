package cli

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"remit/internal/job"
	"remit/internal/opencode"
	"remit/internal/runner"
)

// release is set by the linker in a packaged build.
var release string

// version returns the release, or else what the Go tool knows of the source:
// its tag, or a pseudo-version that names its commit.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "devel"
}

type versions struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	OpenCode struct {
		Version string `json:"version"`
	} `json:"opencode"`
	Ponytail struct {
		job.Instructions
		License string `json:"license"`
	} `json:"ponytail"`
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of Remit and of what it pins",
		Example: "  remit version",
		Args:    arguments(0, 0),
		RunE: a.action(func(context.Context, []string) error {
			v := versions{Version: version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			v.OpenCode.Version = opencode.Version
			v.Ponytail.Instructions, v.Ponytail.License = runner.Ponytail, opencode.PonytailLicense
			return present(a, v, func(v versions) {
				a.stdout.Println(fmt.Sprintf("remit %s (%s, %s)", v.Version, v.Go, v.Platform))
				a.stdout.Println(fmt.Sprintf("OpenCode %s (pinned)", v.OpenCode.Version))
				a.stdout.Println(fmt.Sprintf("Ponytail %s, %s licence, SHA-256 %s", v.Ponytail.Version, v.Ponytail.License, v.Ponytail.SHA256))
			})
		}),
	}
}
