package proc

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"remit/internal/debuglog"
)

// Detach starts argv so that it outlives the caller and its terminal: in a new
// session, in the root directory, with no input and with both outputs in log.
// A nil env stands for the caller's environment. The files become descriptors
// 3 and up; the caller may close them, and log, once Detach returns.
// The process leaves no zombie.
func Detach(argv, env []string, log *os.File, files ...*os.File) (pid int, err error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = "/"
	cmd.Env = env
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	ended := debuglog.Cmd(cmd)
	if err := cmd.Start(); err != nil {
		ended(err)
		return 0, fmt.Errorf("detach %s: %w", argv[0], err)
	}
	go func() { ended(cmd.Wait()) }() // It reports any failure itself.
	return cmd.Process.Pid, nil
}
