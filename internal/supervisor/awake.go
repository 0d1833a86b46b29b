package supervisor

import (
	"io"
	"log/slog"
	"os/exec"
	"runtime"

	"remit/internal/debuglog"
)

// A wakeLock keeps the machine from sleeping. The system's program holds it for as long as
// a cat runs, which reads a pipe of this process, so it ends with this process too.
type wakeLock struct {
	// tried is true from a call of hold until the next of release, even if the machine has no such program.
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
