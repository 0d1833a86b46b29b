package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"time"

	"remit/internal/engine"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/proc"
	"remit/internal/procid"
	"remit/internal/runner"
	"remit/internal/store"
	"remit/internal/workspace"
)

// Alive reports whether a supervisor holds its lock.
func (h *Host) Alive(id job.SupervisorID) (bool, error) {
	f, err := os.Open(h.Data.SupervisorLock(id))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("look for supervisor %s: %w", id, err)
	}
	defer f.Close()
	// Shared, so that two who ask at once do not take each other for it.
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
		return false, fmt.Errorf("look for supervisor %s: %w", id, err)
	}
	return err != nil, nil
}

// mayLive is [Host.Alive] for those who must not take a doubt for a death.
func (h *Host) mayLive(id job.SupervisorID) bool {
	alive, err := h.Alive(id)
	return alive || err != nil
}

// Upgrade migrates a store of an earlier format, once no supervisor of that format is alive.
// One that is read-only is read as it is.
func (h *Host) Upgrade(ctx context.Context) error {
	if h.Store.ReadOnly() {
		return nil
	}
	return h.Engine.Upgrade(ctx, h.mayLive)
}

// Reconcile makes the store true again after crashes. It finds dead
// supervisors, reaps what they left, saves the work and frees the slots; and
// it looks again for processes whose end was uncertain. It launches nothing.
// With a read-only store it touches nothing, and such jobs only show as lost.
//
// Trouble with one job is no error here. [Host.Current] reports it to whoever
// asks for that job.
func (h *Host) Reconcile(ctx context.Context) error {
	active, err := h.Store.AllActive(ctx)
	if err != nil {
		return err
	}
	if !h.Store.ReadOnly() {
		h.reconcileShells(ctx)
	}
	h.ReconcileAmong(ctx, active)
	uncertain, err := h.Store.Uncertain(ctx)
	for _, id := range uncertain {
		if err := h.WithJob(ctx, id, func(j *job.Job) error { return h.confirmGone(ctx, j) }); err != nil {
			slog.Debug("cannot reconcile", "job", id, "error", err)
		}
	}
	return err
}

// ReconcileAmong marks as lost those of jobs whose supervisor is dead, as far as it can.
func (h *Host) ReconcileAmong(ctx context.Context, jobs []store.ActiveJob) {
	alive := map[job.SupervisorID]bool{}
	// Those that wait go first, or each would be given the slot of another.
	for _, state := range []job.State{job.Queued, job.Running} {
		for _, j := range jobs {
			if j.State != state || alive[j.Supervisor] {
				continue
			}
			var err error
			if alive[j.Supervisor], err = h.reconcileJob(ctx, j.ID, j.Supervisor); err != nil {
				slog.Debug("cannot reconcile", "job", j.ID, "error", err)
			}
		}
	}
}

// Current returns j, which was just read, or j as lost if its supervisor has
// died. If it rests, its ledger is complete.
func (h *Host) Current(ctx context.Context, j *job.Job) (*job.Job, error) {
	if j.State.Active() {
		if alive, err := h.reconcileJob(ctx, j.ID, j.Dispatch.ID); alive || err != nil {
			return j, err
		}
	}
	h.AwaitLedger(ctx, j)
	return h.Store.Job(ctx, j.ID)
}

// reconcileJob reports whether a job's supervisor is alive, and else marks it lost.
func (h *Host) reconcileJob(ctx context.Context, id job.ID, supervisor job.SupervisorID) (alive bool, err error) {
	if alive, err = h.Alive(supervisor); alive || err != nil {
		return alive, err
	}
	if h.Store.ReadOnly() {
		h.Store.Presume(supervisor, h.presumeLost)
		return false, nil
	}
	return false, h.WithJob(ctx, id, func(j *job.Job) error {
		// It may have come to rest just before its supervisor exited.
		if j.Dispatch.ID != supervisor {
			return nil
		}
		return h.markLost(ctx, j)
	})
}

// presumeLost is [Host.markLost] for a reader, who can neither reap nor save.
func (h *Host) presumeLost(j *job.Job) job.Event {
	lastSeen, end := h.remains(j)
	return job.Interrupted{Ending: end, At: lastSeen}
}

func (h *Host) markLost(ctx context.Context, j *job.Job) error {
	lastSeen, end := h.remains(j)
	processes := j.Processes()
	gone := len(processes) == 0 || reap(ctx, j)
	var events []job.Event
	if len(processes) > 0 || j.Usage.Turns > 0 {
		events = job.AllEnded(gone)
	}
	_ = h.Runner.Tidy(runner.SiteOf(j)) // What keeps it from that will show at the next look.
	if j.State == job.Running && j.Step() == job.StepBuild {
		events = append(events, h.salvage(ctx, j))
	}
	if !gone && !j.OnFleet() {
		marks := lists.Map(processes, func(p procid.Record) string { return proc.MarkVariable + "=" + p.Mark })
		end.Hint = fmt.Sprintf("end the processes with %s in their environment, or resume it with --owner",
			strings.Join(marks, " or "))
	}
	if j.Dispatch.Seated {
		// Nobody knows when it last answered its machine, but it never will again.
		stopsBy := time.Now().UTC().Add(j.Remote.StopsWithin.Std())
		events = append(events, j.MachineLost(end.Detail, stopsBy, lastSeen)...)
	} else {
		events = append(events, job.Interrupted{Ending: end, At: lastSeen})
	}
	_, err := h.Update(ctx, j, func(tx *engine.Tx, stored *job.Job) error {
		if stored.Dispatch.ID != j.Dispatch.ID {
			return nil
		}
		return tx.Apply(ctx, stored, events...)
	})
	if err == nil && gone && !j.OnFleet() {
		// These are courtesies, which must not keep anyone from reading the truth.
		_, _ = workspace.RemoveAll(h.Data.Scratch(j.ID)), workspace.RemoveAll(h.Data.BaseScratch(j.ID))
		_ = h.Runner.ScrubSession(runner.SiteOf(j))
	}
	return err
}

// remains returns when j's supervisor was last seen, and j's ending, with that one's last words.
func (h *Host) remains(j *job.Job) (lastSeen time.Time, end job.Ending) {
	end = job.Ending{State: job.Lost, Detail: "its supervisor died"}
	path := h.Data.SupervisorLock(j.Dispatch.ID)
	lastSeen = j.UpdatedAt
	if info, err := os.Stat(path); err == nil && info.ModTime().After(lastSeen) {
		lastSeen = info.ModTime()
	}
	if text, err := os.ReadFile(path); err == nil && len(text) > 0 {
		line, _, _ := strings.Cut(string(text), "\n")
		end.Detail += ": " + runner.Clean(h.Redactor(j))(line)
	}
	return lastSeen, end
}

// salvage captures what a builder wrote with nobody watching. If that fails, the
// files stay in the workspace, which is not recycled until a snapshot of it succeeds.
func (h *Host) salvage(ctx context.Context, j *job.Job) job.Event {
	work, err := h.look(ctx, j)
	if err != nil {
		return job.SnapshotFailed{Why: fault.From(err)}
	}
	return h.salvaged(ctx, j, work)
}

// salvaged returns the event that makes work the builder's.
func (h *Host) salvaged(ctx context.Context, j *job.Job, work evidence.Work) job.Event {
	_ = h.RecordPatches(ctx, j, work) // The snapshot is what counts.
	return job.Snapshotted{Work: work, Salvaged: true}
}

// confirmGone records that j's processes have ended, if they now have.
func (h *Host) confirmGone(ctx context.Context, j *job.Job) error {
	if j.Disposal != job.Uncertain || j.State.Active() || !reap(ctx, j) {
		return nil
	}
	var events []job.Event
	_ = h.Runner.Tidy(runner.SiteOf(j))
	if j.State.Interrupted() {
		events = append(events, h.salvage(ctx, j)) // They may have written more.
	}
	_, err := h.Apply(ctx, j, append(events, job.AllEnded(true)...)...)
	return err
}

// reap stops what is left of j's processes, and reports whether they are gone.
// Those of another machine can only be waited for.
func reap(ctx context.Context, j *job.Job) bool {
	if j.OnFleet() {
		return j.Remote.Stopped(time.Now())
	}
	gone := true
	for _, p := range j.Processes() {
		gone = proc.Reap(ctx, p) && gone
	}
	return gone
}

// stalled is how long a living supervisor may give no sign of life.
const stalled = 10 * time.Second

// StopStalled ends the processes of a running job whose supervisor lives but has
// stalled, as one does that was suspended, and then returns an error that says
// so. With a supervisor that works it does nothing.
func (h *Host) StopStalled(ctx context.Context, j *job.Job) error {
	info, err := os.Stat(h.Data.SupervisorLock(j.Dispatch.ID))
	if err != nil || j.State != job.Running || time.Since(info.ModTime()) < stalled {
		return nil
	}
	worker := "its processes are gone"
	if len(j.Processes()) > 0 && !reap(ctx, j) {
		worker = "some of its processes may still be running"
	}
	return fault.New(fault.Unavailable, "the supervisor of job %s does not respond; %s", j.ID, worker).
		WithHint("resume it with kill -CONT %d, or end it with kill -KILL %[1]d; the work is kept either way", j.Dispatch.PID)
}
