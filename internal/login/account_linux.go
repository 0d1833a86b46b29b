package login

import (
	"context"
	"os/exec"
)

func passwdCommand(ctx context.Context, uid string) *exec.Cmd {
	return exec.CommandContext(ctx, "/usr/bin/getent", "passwd", uid)
}
