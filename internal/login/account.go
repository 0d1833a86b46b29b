package login

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"

	"remit/internal/debuglog"
)

// accountShell returns the shell in the user's passwd entry, or else sh.
func accountShell(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	uid := strconv.Itoa(os.Getuid())
	// Only the system's own tool knows the accounts of a directory service.
	cmd := exec.CommandContext(ctx, "/usr/bin/getent", "passwd", uid)
	if runtime.GOOS == "darwin" {
		cmd = exec.CommandContext(ctx, "/usr/bin/id", "-P", uid)
	}
	ended := debuglog.Cmd(cmd)
	entries, err := cmd.Output()
	ended(err)
	if err != nil {
		entries, _ = os.ReadFile("/etc/passwd") // Without it there is no entry.
	}
	for line := range strings.Lines(string(entries)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if shell := fields[len(fields)-1]; len(fields) >= 7 && fields[2] == uid && shell != "" {
			return shell
		}
	}
	return "/bin/sh"
}
