package supervisor

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/proc"
	"remit/internal/runner"
	"remit/internal/store"
	"remit/internal/workspace"
)

// Reconcile makes the store true again after crashes. It finds dead
// supervisors, reaps what they left, saves the work and frees the slots; and
// it looks again for processes whose end was uncertain. It launches nothing.
func (h *Host) Reconcile(ctx context.Context) error {
	charges, err := h.Store.AllCharges(ctx)
	if err != nil {
		return err
	}
	if err := h.reconcileCharges(ctx, charges); err != nil {
		return err
	}
	uncertain, err := h.Store.Uncertain(ctx)
	if err != nil {
		return err
	}
	for _, id := range uncertain {
		if err := h.WithJob(ctx, id, func(j *job.Job) error { return h.confirmGone(ctx, j) }); err != nil {
			return err
		}
	}
	return nil
}

// reconcileCharges marks as lost those of charges whose supervisor is dead.
func (h *Host) reconcileCharges(ctx context.Context, charges []store.Charge) (err error) {
	alive := map[job.SupervisorID]bool{}
	// Those that wait go first, or each would be given the slot of another.
	for _, state := range []job.State{job.Queued, job.Running} {
		for _, c := range charges {
			if c.State != state || alive[c.Supervisor] {
				continue
			}
			if alive[c.Supervisor], err = h.Attend(ctx, c.ID, c.Supervisor); err != nil {
				return err
			}
		}
	}
	return nil
}

// Attend reports whether a job's supervisor is alive, and else marks it lost.
func (h *Host) Attend(ctx context.Context, id job.ID, supervisor job.SupervisorID) (alive bool, err error) {
	if alive, err = h.Alive(supervisor); alive || err != nil {
		return alive, err
	}
	return false, h.WithJob(ctx, id, func(j *job.Job) error {
		// It may have come to rest just before its supervisor exited.
		if j.Dispatch.Supervisor != supervisor {
			return nil
		}
		return h.markLost(ctx, j)
	})
}

func (h *Host) markLost(ctx context.Context, j *job.Job) error {
	supervisor := j.Dispatch.Supervisor
	lastSeen, lastWords := h.remains(j)
	gone := j.Process == nil || reap(ctx, j)
	end := job.Ending{State: job.Lost, Detail: "its supervisor died" + lastWords}
	if !gone && !j.OnFleet() {
		end.Hint = fmt.Sprintf("end the processes with %s=%s in their environment, or resume it with --owner", proc.MarkVariable, j.Process.Mark)
	}
	save := func(*job.Job) {}
	if j.State == job.Running && j.Dispatch.Prepared && j.Dispatch.Step == job.StepBuild {
		save = h.salvage(ctx, j)
	}
	_, err := h.Store.UpdateJob(ctx, j.ID, func(tx *store.Tx, j *job.Job) error {
		if j.Dispatch.Supervisor != supervisor {
			return nil
		}
		if j.Process != nil || j.Usage.Turns > 0 {
			j.Disposed(gone)
		}
		if j.Dispatch.Seated {
			// Nobody knows when it last answered its machine, but it never will again.
			j.CutOff(tx.Now.Add(j.Remote.StopsWithin.Std()))
			end.Hint = resumeHint(j)
		}
		save(j)
		j.Rest(end, lastSeen)
		return nil
	})
	if err != nil {
		return err
	}
	// These are courtesies, which must not keep anyone from reading the truth.
	_ = h.Ledger(j.ID).Note("%s: %s", end.State, end.Detail)
	if gone && !j.OnFleet() {
		_ = workspace.RemoveAll(h.data().Scratch(j.ID))
		_ = h.Runner.ScrubSession(runner.SiteOf(j))
	}
	return nil
}

// remains returns when j's supervisor was last seen, and its last words.
func (h *Host) remains(j *job.Job) (lastSeen time.Time, lastWords string) {
	path := h.data().SupervisorLock(j.Dispatch.Supervisor)
	lastSeen = j.UpdatedAt
	if info, err := os.Stat(path); err == nil && info.ModTime().After(lastSeen) {
		lastSeen = info.ModTime()
	}
	if text, err := os.ReadFile(path); err == nil && len(text) > 0 {
		line, _, _ := strings.Cut(string(text), "\n")
		lastWords = ": " + runner.Clean(h.Redactor(j))(line)
	}
	return lastSeen, lastWords
}

// salvage captures what a builder wrote with nobody watching, and returns how
// to record it. If that fails, the files stay in the workspace, which is not
// recycled until a snapshot of it succeeds.
func (h *Host) salvage(ctx context.Context, j *job.Job) func(*job.Job) {
	work, err := h.look(ctx, j)
	if err != nil {
		return func(j *job.Job) { j.Unsaved(fault.From(err)) }
	}
	_ = h.recordPatches(ctx, j, work) // The snapshot is what counts.
	return func(j *job.Job) { j.Snapshotted(work) }
}

// confirmGone records that j's processes have ended, if they now have.
func (h *Host) confirmGone(ctx context.Context, j *job.Job) error {
	if j.Disposal != job.Uncertain || j.State.Active() || !reap(ctx, j) {
		return nil
	}
	save := func(*job.Job) {}
	if !j.State.Final() {
		save = h.salvage(ctx, j) // They may have written more.
	}
	_, err := h.Store.UpdateJob(ctx, j.ID, func(tx *store.Tx, j *job.Job) error {
		j.Disposed(true)
		save(j)
		return tx.AuditJob(ctx, j, store.Event{Kind: store.JobDisposal, Actor: store.Host, Detail: store.Detail{Disposal: j.Disposal}})
	})
	return err
}

// stalled is how long a living supervisor may give no sign of life.
const stalled = 10 * time.Second

// Relieve ends the processes of a running job whose supervisor lives but has
// stalled, as one does that was suspended, and then returns an error that says
// so. With a supervisor that works it does nothing.
func (h *Host) Relieve(ctx context.Context, j *job.Job) error {
	info, err := os.Stat(h.data().SupervisorLock(j.Dispatch.Supervisor))
	if err != nil || j.State != job.Running || time.Since(info.ModTime()) < stalled {
		return nil
	}
	worker := "its processes are gone"
	if j.Process != nil && !reap(ctx, j) {
		worker = "some of its processes may still be running"
	}
	return fault.New(fault.Unavailable, "the supervisor of job %s does not respond; %s", j.ID, worker).
		WithHint("resume it with kill -CONT %d, or end it with kill -KILL %[1]d; the work is kept either way", j.Dispatch.PID)
}
