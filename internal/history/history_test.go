package history

import (
	"testing"

	"remit/internal/config"
	"remit/internal/host"
	"remit/internal/runner"
)

func TestPublicHidesOnlyWholePaths(t *testing.T) {
	on := host.New(nil, &runner.Runner{Dirs: config.Dirs{Data: "/root/data", Cache: "/root/cache"}})
	h := History{places: places(on, "/root/app", "/root")}
	for text, want := range map[string]string{
		"/root/app/a.go:3":                            "./a.go:3",
		"/root/application":                           "~/application",
		"in /srv/w/fleet/repos/1b91f36071e65014/a.go": "in ./a.go",
		"/root:/root/data/jobs":                       "~:[data]/jobs",
		"cmd/root/a.go and /rootfs.":                  "cmd/root/a.go and /rootfs.",
		"(" + on.Data.Project("/root/app") + "/workspaces/check-7k2m/a.go)": "(./a.go)",
	} {
		if got := h.Public(text); got != want {
			t.Errorf("Public(%q) = %q, want %q", text, got, want)
		}
	}
}
