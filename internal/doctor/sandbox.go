package doctor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/sandbox"
)

func (e *exam) sandbox(ctx context.Context) {
	const unconfined = "none: a worker can read and write whatever you can"
	level, failures, err := e.machine.ProveConfinement(ctx, e.user.Sandbox)
	e.level = level
	box, support := sandbox.Box{Level: level}, findSandboxSupport()
	switch {
	case err != nil && failures != nil && support.appArmorRestricts && e.user.Sandbox != contract.Landlock:
		e.advise("sandbox", Fail, fault.From(err).Message, support.fix())
	case err != nil:
		e.problem("sandbox", Fail, err)
	case e.user.Sandbox == config.SandboxOff:
		e.advise("sandbox", Warn, unconfined, `remove sandbox = "off" from `+e.machine.Dirs.Config)
	case level == contract.Unconfined:
		e.advise("sandbox", Warn, fmt.Sprintf("%s. These failed:\n%v", unconfined, failures), support.fix())
	case failures != nil:
		e.advise("sandbox", Warn, fmt.Sprintf("%s, because a stronger level failed:\n%v", level, failures), support.fix())
	case box.ShellLevel() != level:
		e.ok("sandbox", "%s; Landlock confines the worker's shell, since one bwrap may not start another here", level)
	default:
		e.ok("sandbox", "%s", level)
	}
}

// network checks that a private network can be made, if the policy asks for one.
func (e *exam) network(ctx context.Context) {
	switch policy := e.policy.Network; {
	case !policy.Private:
	case e.level == "":
		e.skip("network", "sandbox")
	case policy.At(e.level) != contract.PrivateNetwork:
		e.advise("network", Warn, fmt.Sprintf("open, since the sandbox (%s) cannot make a private one", e.level), "that takes bubblewrap, on Linux")
	default:
		network, err := sandbox.Box{Level: e.level, Self: e.machine.Executable}.OpenNetwork(ctx)
		if err != nil {
			e.advise("network", Fail, "cannot make a private one: "+err.Error(), `mend that, or set mode = "open" under [network]`)
			return
		}
		network.Close()
		e.ok("network", "private, with a proxy to %q", policy.Allow)
	}
}

// sandboxSupport is what decides the advice for a sandbox that does not work.
type sandboxSupport struct {
	system        string // as in GOOS
	hasBubblewrap bool
	// appArmorRestricts is true if only a program with a profile may use a user namespace, as from Ubuntu 24.04:
	// https://github.com/containers/bubblewrap/issues/632
	appArmorRestricts bool
}

func findSandboxSupport() sandboxSupport {
	_, err := exec.LookPath("bwrap")
	restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") // Most kernels lack it.
	return sandboxSupport{runtime.GOOS, err == nil, strings.TrimSpace(string(restricted)) == "1"}
}

// loadProfile is the command that lets /usr/bin/bwrap make namespaces under AppArmor. It loads a profile that
// Ubuntu ships but does not enable.
const loadProfile = "sudo apt install bubblewrap apparmor-profiles && " +
	"sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && " +
	"sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"

func (s sandboxSupport) fix() string {
	switch {
	case s.system == "darwin":
		return "run Remit outside any other sandbox, since macOS does not nest them"
	case s.appArmorRestricts:
		return "AppArmor lets bubblewrap work only with a profile (kernel.apparmor_restrict_unprivileged_userns=1); " +
			"run: " + loadProfile
	case s.hasBubblewrap:
		return "let bubblewrap make user namespaces; see docs/sandbox.md"
	}
	return "install bubblewrap, and let it make user namespaces; see docs/sandbox.md"
}
