package service

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"remit/internal/api"
	"remit/internal/debuglog"
	"remit/internal/job"
	"remit/internal/runner"
	"remit/internal/window"
)

// notifyTimeout is how long the owner's command may run.
const notifyTimeout = time.Minute

// Notify runs the owner's command for an event of a job, or of its batch. A failure goes to the job's log.
func (s *Service) Notify(ctx context.Context, event job.Occasion, id job.ID) error {
	h, j, err := s.find(ctx, string(id))
	if err != nil {
		return err
	}
	n := api.Notification{Event: event}
	if event == job.BatchRested {
		n.Batch = new(api.Batch)
		*n.Batch, err = s.viewBatch(ctx, h, j.Batch)
	} else {
		n.Job = new(api.Job)
		*n.Job, err = s.viewInPlace(ctx, h, j)
	}
	const shown = 500
	output := window.Writer{Size: shown}
	if err == nil {
		err = s.runNotify(ctx, h.Runner.User.Notify, n, &output)
	}
	if err == nil {
		return nil
	}
	said := runner.Clean(h.Redactor(j))(strings.Join(strings.Fields(string(output.Kept)), " "))
	cause := strings.TrimSuffix(err.Error()+": "+said, ": ")
	return h.Ledger(id).Note("warning: notify has failed for %s: %s", event, cause)
}

func (s *Service) runNotify(ctx context.Context, command string, n api.Notification, output *window.Writer) error {
	input, err := json.Marshal(n)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Dir, cmd.Env = s.Home(), s.Environ()
	cmd.Stdin, cmd.Stderr = bytes.NewReader(append(input, '\n')), truncatingWriter{output}
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := debuglog.Run(cmd); cmd.ProcessState == nil || !cmd.ProcessState.Success() {
		return err
	}
	return nil
}

// A truncatingWriter drops what its window has no room for, and reports no error.
type truncatingWriter struct{ *window.Writer }

func (w truncatingWriter) Write(p []byte) (int, error) {
	_, _ = w.Writer.Write(p)
	return len(p), nil
}
