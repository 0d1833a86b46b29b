package service

import (
	"testing"

	"remit/internal/config"
)

func TestPublicHidesOnlyWholePaths(t *testing.T) {
	s := &Service{environ: []string{"HOME=/root"}, dirs: config.Dirs{Data: "/root/data", Cache: "/root/cache"}}
	h := History{places: s.places("/root/app")}
	for text, want := range map[string]string{
		"/root/app/a.go:3":           "./a.go:3",
		"/root/application":          "~/application",
		"/root:/root/data/jobs":      "~:[data]/jobs",
		"cmd/root/a.go and /rootfs.": "cmd/root/a.go and /rootfs.",
		"(" + s.data().Project("/root/app") + "/workspaces/check-7k2m/a.go)": "(./a.go)",
	} {
		if got := h.Public(text); got != want {
			t.Errorf("Public(%q) = %q, want %q", text, got, want)
		}
	}
}
