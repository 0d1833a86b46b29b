package opencode

import "testing"

func TestNativePackage(t *testing.T) {
	for want, got := range map[string]npmPackage{
		"opencode-linux-x64":               nativeFor("linux", "amd64", true, false),
		"opencode-linux-x64-baseline-musl": nativeFor("linux", "amd64", false, true),
		"opencode-linux-arm64-musl":        nativeFor("linux", "arm64", false, true),
		"opencode-darwin-x64-baseline":     nativeFor("darwin", "amd64", false, false),
		"opencode-darwin-arm64":            nativeFor("darwin", "arm64", false, false),
	} {
		if got.name() != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
