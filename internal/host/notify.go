package host

import (
	"cmp"
	"os"
	"slices"

	"remit/internal/environ"
	"remit/internal/job"
	"remit/internal/proc"
)

// NotifyCommand is the hidden command of remit that runs the owner's notify, given an event and a job.
const NotifyCommand = "__notify"

// notify starts a detached process that runs the owner's notify command, so that no job or command has to wait
// for it.
func (h *Host) notify(event job.Occasion, j *job.Job) error {
	if h.Runner.User.Notify == "" {
		return nil
	}
	nowhere, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer nowhere.Close()
	argv := []string{cmp.Or(h.Runner.Self, h.Runner.Program), NotifyCommand, string(event), string(j.ID)}
	env := h.Runner.Environ
	if environ.Get(env, "REMIT_HOME") != "" { // It may be relative to another directory.
		env = append(slices.Clip(env), "REMIT_HOME="+h.Runner.Dirs.Data)
	}
	_, err = proc.Detach(argv, env, nowhere)
	return err
}
