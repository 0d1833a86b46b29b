package supervisor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/fault"
	"remit/internal/lazy"
)

// codexSandbox is the name under which Codex runs each command of its shell on Linux,
// in a PID namespace for that command alone. No variable says so:
// CODEX_SANDBOX_NETWORK_DISABLED is about the network, and set on macOS too.
const codexSandbox = "codex-linux-sandbox"

// RequireOutliving returns an error if a supervisor would be killed when this command ends. That happens in a
// PID namespace that lasts only as long as the command.
func RequireOutliving() error {
	const lost = "a job cannot outlive this command, since %s"
	switch {
	case os.Getpid() == 1:
		return fault.New(fault.Unavailable, lost, "its container ends with it").
			WithHint("run one job in the foreground, without --detach, " +
				"or start the container with a script that ends in remit wait ID")
	case slices.ContainsFunc(initCommand(), func(arg string) bool { return filepath.Base(arg) == codexSandbox }):
		return fault.New(fault.Unavailable, lost, "Codex's sandbox then ends all its processes").
			WithHint("use Remit's MCP tools, whose server runs outside the sandbox, " +
				"or run one job in the foreground, without --detach")
	}
	return nil
}

var (
	parentLine = lazy.Regexp(`(?m)^PPid:\s+(\d+)$`)
	initLine   = lazy.Regexp(`(?m)^NSpid:.*\s1$`)
)

// initCommand returns the command line of the first process of this PID namespace.
// It is nil if that is no ancestor of this process, or if there is no /proc.
func initCommand() []string {
	// It need not be /proc/1: a sandbox that cannot mount /proc keeps its host's.
	for dir := "/proc/self"; ; {
		status, _ := os.ReadFile(dir + "/status")
		parent := parentLine().FindSubmatch(status)
		if parent == nil {
			return nil
		}
		if initLine().Match(status) {
			command, _ := os.ReadFile(dir + "/cmdline")
			return strings.Split(string(command), "\x00")
		}
		dir = "/proc/" + string(parent[1])
	}
}
