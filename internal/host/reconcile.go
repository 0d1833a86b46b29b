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

// alive reports whether a supervisor holds its lock.
func (h *Host) alive(id job.SupervisorID) (bool, error) {
	f, err := os.Open(h.Data.SupervisorLock(id))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("look for supervisor %s: %w", id, err)
	}
	defer f.Close()
	// The lock is shared, so that two processes that ask at once do not mistake each other for the supervisor.
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
		return false, fmt.Errorf("look for supervisor %s: %w", id, err)
	}
	return err != nil, nil
}

// mayLive is like [Host.alive], but counts a supervisor as alive if that cannot be told.
func (h *Host) mayLive(id job.SupervisorID) bool {
	alive, err := h.alive(id)
	return alive || err != nil
}

// Upgrade migrates a store of an earlier format, once no supervisor of that format is alive. A read-only store
// is left as it is.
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

// ReconcileAmong marks as lost those of jobs whose supervisor is dead. Failures are only logged.
func (h *Host) ReconcileAmong(ctx context.Context, jobs []store.ActiveJob) {
	alive := map[job.SupervisorID]bool{}
	// Queued jobs go first, or they would be given the slots that the running ones free.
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

// Current returns an up-to-date j, which the caller has just read. If its supervisor has died, j is marked
// lost first. If the result rests, its ledger is complete.
func (h *Host) Current(ctx context.Context, j *job.Job) (*job.Job, error) {
	if j.State.Active() {
		if alive, err := h.reconcileJob(ctx, j.ID, j.Dispatch.ID); alive || err != nil {
			return j, err
		}
	}
	h.AwaitLedger(ctx, j)
	return h.Store.Job(ctx, j.ID)
}

// reconcileJob reports whether a job's supervisor is alive. If it is not, the job is marked lost.
func (h *Host) reconcileJob(ctx context.Context, id job.ID, supervisor job.SupervisorID) (alive bool, err error) {
	if alive, err = h.alive(supervisor); alive || err != nil {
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

// presumeLost is [Host.markLost] for a read-only store: it neither ends processes nor saves work.
func (h *Host) presumeLost(j *job.Job) job.Event {
	lastSeen, end := h.lostEnding(j)
	return job.Interrupted{Ending: end, At: lastSeen}
}

func (h *Host) markLost(ctx context.Context, j *job.Job) error {
	lastSeen, end := h.lostEnding(j)
	processes := j.Processes()
	gone := len(processes) == 0 || reap(ctx, j)
	var events []job.Event
	if len(processes) > 0 || j.Usage.Turns > 0 {
		events = job.AllEnded(gone)
	}
	_ = h.Runner.Tidy(runner.SiteOf(j)) // A failure shows when the workspace is next read.
	if j.State == job.Running && j.Step() == job.StepBuild {
		events = append(events, h.salvage(ctx, j))
	}
	if !gone && !j.OnFleet() {
		marks := lists.Map(processes, func(p procid.Record) string { return proc.MarkVariable + "=" + p.Mark })
		end.Hint = fmt.Sprintf("end the processes with %s in their environment, or resume it with --owner",
			strings.Join(marks, " or "))
	}
	if j.Dispatch.Seated {
		// It is unknown when the supervisor last answered the machine, so count from now.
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
		// A failure to clean up must not keep anyone from reading the job.
		_ = workspace.RemoveAll(h.Data.Scratch(j.ID))
		_ = workspace.RemoveAll(h.Data.BaseScratch(j.ID))
		_ = h.Runner.ScrubSession(runner.SiteOf(j))
	}
	return err
}

// lostEnding returns when j's dead supervisor was last seen, and the ending for j. The ending quotes the first
// line of the supervisor's output, if there is any.
func (h *Host) lostEnding(j *job.Job) (lastSeen time.Time, end job.Ending) {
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

// salvage snapshots what a builder wrote before its job was cut short. If that fails, the files stay in the
// workspace, which is not recycled until a snapshot of it succeeds.
func (h *Host) salvage(ctx context.Context, j *job.Job) job.Event {
	work, err := h.look(ctx, j)
	if err != nil {
		return job.SnapshotFailed{Why: fault.From(err)}
	}
	return h.salvaged(ctx, j, work)
}

// salvaged writes the round's patches, and returns the event that records work as the builder's snapshot.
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
		events = append(events, h.salvage(ctx, j)) // The processes may have written more.
	}
	_, err := h.Apply(ctx, j, append(events, job.AllEnded(true)...)...)
	return err
}

// reap stops what is left of j's processes, and reports whether they are gone. Processes on another machine
// cannot be stopped from here, and count as gone once their deadline has passed.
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

// StopStalled ends the processes of a running job whose supervisor is alive but has stalled, for example
// because it was suspended. It then returns an error that says so. If the supervisor is working, it does
// nothing.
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
		WithHint("resume it with kill -CONT %d, or end it with kill -KILL %[1]d; the work is kept either way",
			j.Dispatch.PID)
}
