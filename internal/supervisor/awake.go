package supervisor

import (
	"io"
	"log/slog"
	"os/exec"
	"runtime"

	"remit/internal/debuglog"
)

// A wakeLock keeps the machine from sleeping. It runs cat under systemd-inhibit or caffeinate. Since cat reads
// a pipe from this process, the lock is released even if this process is killed.
type wakeLock struct {
	// tried is true between hold and release, even if the program could not be started.
	tried bool
	pipe  io.Closer
}

func (l *wakeLock) hold() {
	if l.tried {
		return
	}
	l.tried = true
	cmd := exec.Command("systemd-inhibit", "--what=sleep:idle", "--who=Remit", "--why=A job is under way", "cat")
	if runtime.GOOS == "darwin" {
		cmd = exec.Command("caffeinate", "-i", "-s", "cat")
	}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		slog.Debug("cannot keep the machine awake", "error", err)
		return
	}
	l.pipe = pipe
	ended := debuglog.Cmd(cmd)
	go func() { ended(cmd.Wait()) }()
}

func (l *wakeLock) release() {
	if l.pipe != nil {
		l.pipe.Close()
	}
	*l = wakeLock{}
}
