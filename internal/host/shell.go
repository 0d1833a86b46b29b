package host

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/runner"
	"remit/internal/workspace"
)

// The owner's shell may stay open for hours, so it does not hold its job's lock, for which others would wait.
// It has a lock of its own, whose file stays until everything that the shell left has been cleared away.
// Whoever creates, tries or removes that file holds the job's lock.

// HoldShell takes the lock of a shell in a job. It first calls admit under the job's lock, which may refuse,
// or else chooses the workspace: the job's own, or a copy under a new id. The caller closes the file, and then
// calls [Host.ClearShell].
func (h *Host) HoldShell(
	ctx context.Context, id job.ID, admit func(*job.Job) (layout.Shell, error),
) (*os.File, error) {
	unlock, err := filelock.Lock(ctx, h.Data.JobLock(id))
	if err != nil {
		return nil, err
	}
	defer unlock()
	j, err := h.Store.Job(ctx, id)
	if err != nil {
		return nil, err
	}
	shell, err := admit(j)
	if err != nil {
		return nil, err
	}
	if err := h.clearShell(j, shell); err != nil {
		return nil, err
	}
	return filelock.Hold(ctx, h.Data.ShellLock(shell), func() error { return filelock.ErrHeld })
}

// ClearShell cleans up after a shell has ended. It removes a copy, or saves any edit made in the job's own
// workspace.
func (h *Host) ClearShell(ctx context.Context, shell layout.Shell) error {
	if !shell.InCopy() {
		return h.WithJob(ctx, shell.Job, func(j *job.Job) error {
			_, err := h.Observe(ctx, j)
			return err
		})
	}
	j, err := h.clearUnderLock(ctx, shell, func(path string) (func(), error) { return filelock.Lock(ctx, path) })
	if err != nil {
		return err
	}
	return h.Project(j.Repo).EmptyTrash()
}

// reconcileShells clears away what killed shells have left. It waits for nobody.
func (h *Host) reconcileShells(ctx context.Context) {
	locks, _ := os.ReadDir(h.Data.Shells()) // Usually there has never been one.
	for _, lock := range locks {
		_, err := h.clearUnderLock(ctx, layout.ShellOf(lock.Name()), filelock.Try)
		if err != nil && !errors.Is(err, filelock.ErrHeld) {
			slog.Debug("cannot reconcile", "shell", lock.Name(), "error", err)
		}
	}
}

func (h *Host) clearUnderLock(
	ctx context.Context, shell layout.Shell, lock func(path string) (unlock func(), err error),
) (*job.Job, error) {
	j, err := h.Store.Job(ctx, shell.Job)
	if err != nil {
		return nil, err
	}
	unlock, err := lock(h.Data.JobLock(j.ID))
	if err != nil {
		return nil, err
	}
	defer unlock()
	return j, h.clearShell(j, shell)
}

// noShell returns an error, which wraps [filelock.ErrHeld], while a shell is
// open in j's own workspace. The caller holds j's lock.
func (h *Host) noShell(j *job.Job) error {
	return h.clearShell(j, layout.Shell{Job: j.ID, Workspace: j.ID})
}

// clearShell clears away what a shell has left, unless it is still open.
func (h *Host) clearShell(j *job.Job, shell layout.Shell) error {
	path := h.Data.ShellLock(shell)
	if _, err := os.Lstat(path); err != nil {
		return nil
	}
	unlock, err := filelock.Try(path)
	if errors.Is(err, filelock.ErrHeld) {
		const inUse = "cannot use the workspace of job %s: %w by remit shell"
		return fault.New(fault.Conflict, inUse, j.ID, filelock.ErrHeld).WithHint("exit that shell first")
	} else if err != nil {
		return err
	}
	defer unlock()
	site := runner.SiteOf(j)
	site.Job = shell.Workspace
	if !shell.InCopy() {
		// A failure must not keep anyone from the job, whose next step does both again.
		_ = h.Runner.Tidy(site)
		_ = workspace.RemoveAll(h.Data.Scratch(j.ID))
	} else if err := h.Runner.RemoveCopy(site); err != nil {
		return err
	}
	return os.Remove(path)
}
