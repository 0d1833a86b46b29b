package doctor

import (
	"strings"
	"testing"
)

func TestTheFixForASandboxFitsTheMachine(t *testing.T) {
	const profile = "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
	for support, want := range map[sandboxSupport]string{
		{system: "darwin"}:                                              "outside any other sandbox",
		{system: "linux"}:                                               "install bubblewrap",
		{system: "linux", hasBubblewrap: true}:                          "let bubblewrap make user namespaces",
		{system: "linux", appArmorRestricts: true}:                      "apt install bubblewrap",
		{system: "linux", appArmorRestricts: true, hasBubblewrap: true}: profile,
	} {
		if got := support.fix(); !strings.Contains(got, want) {
			t.Errorf("%+v: got %q, want %q in it", support, got, want)
		}
	}
}
