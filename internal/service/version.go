package service

import (
	"runtime/debug"
	"strings"
)

// release is set by the linker in a packaged build.
var release string

// Version returns the release, or else what the Go tool knows of the source:
// its tag, or a pseudo-version that names its commit.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "devel"
}
