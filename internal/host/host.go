// Package host is Remit's side of every job on this machine: its tools, its
// workspaces and their locks, and what dead supervisors leave behind.
package host

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"

	"golang.org/x/sync/errgroup"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/ledger"
	"remit/internal/redact"
	"remit/internal/runner"
	"remit/internal/store"
	"remit/internal/workspace"
)

// A Host joins the engine to this machine. A supervisor has one, and so has
// each command.
//
// The workspace of an active job is its supervisor's. Anyone else who reads or
// moves one holds the job's lock (see [Host.WithJob]). A joint review may wake
// the job meanwhile, and so a supervisor waits for that lock before it begins.
type Host struct {
	*engine.Engine
	Runner *runner.Runner
}

// New returns the host of r's data directory, whose store is db.
func New(db *store.Store, r *runner.Runner) *Host {
	h := &Host{Runner: r}
	h.Engine = &engine.Engine{Store: db, Data: layout.Data(r.Dirs.Data), Notify: h.notify}
	return h
}

// IDLength is the length of an id from [NewID].
const IDLength = 8

// NewID returns 40 random bits as letters and digits that are easy to type.
func NewID() string { return strings.ToLower(rand.Text()[:IDLength]) }

// NewLeaseID returns the id of a new lease.
func NewLeaseID() contract.LeaseID { return contract.LeaseID("l-" + NewID()) }

// Project returns the object store and workspaces of a repository.
func (h *Host) Project(repo string) *workspace.Project {
	return workspace.OpenProject(h.Data.Project(repo)).Of(repo)
}

// Redactor returns a redactor for the credentials that j could have come across. It spares values that are
// ordinary words, which the runner has hidden already in the output of processes.
func (h *Host) Redactor(j *job.Job) redact.Redactor {
	// The job's own list still counts if the user config is broken, or no longer has the profile.
	given := redact.Variables(h.Runner.Environ, j.Credentials)
	return h.Runner.Redactor(j.Repo, j.Contract.Policy).From(given...).Sparing()
}

// WithJob takes the job's lock, reads the job, and calls do with it. It refuses while the owner has a shell in
// the job's workspace, and if the store is read-only.
func (h *Host) WithJob(ctx context.Context, id job.ID, do func(*job.Job) error) error {
	if h.Store.ReadOnly() {
		return h.Store.Refusal()
	}
	unlock, err := filelock.Lock(ctx, h.Data.JobLock(id))
	if err != nil {
		return err
	}
	defer unlock()
	j, err := h.Store.Job(ctx, id)
	if err != nil {
		return err
	}
	if err := h.noShell(j); err != nil {
		return err
	}
	release, err := h.Use(ctx, j.Repo)
	if err != nil {
		return err
	}
	defer release()
	return do(j)
}

// Use keeps gc away from a project until release is called.
func (h *Host) Use(ctx context.Context, repo string) (release func(), err error) {
	return filelock.Share(ctx, h.Data.UseLock(repo))
}

// Observe looks at the workspace of a resting job, saves any edit that was
// made there, and returns the job as it then is. The caller holds its lock.
func (h *Host) Observe(ctx context.Context, j *job.Job) (*job.Job, error) {
	if j.State.Active() || j.State.Final() || j.Disposal == job.Uncertain {
		return j, nil
	}
	work, err := h.look(ctx, j)
	var seen job.Event = job.Edited{Work: work}
	switch _, exists := h.Runner.Workspace(runner.SiteOf(j)); {
	case j.HasWorkspace && !exists && !j.OnFleet():
		seen = job.WorkspaceGone{} // Someone has deleted it.
	case err == nil && exists && j.AwaitsSalvage():
		seen = h.salvaged(ctx, j, work)
	case err != nil || j.Work().Matches(work.Snapshot):
		return j, err
	}
	return h.Update(ctx, j, func(tx *engine.Tx, j *job.Job) error {
		if j.State.Active() {
			return nil
		}
		return tx.Apply(ctx, j, seen)
	})
}

// LockAndObserve is [Host.Observe] for a caller who does not hold j's lock.
// After an error it returns j itself.
func (h *Host) LockAndObserve(ctx context.Context, j *job.Job) (*job.Job, error) {
	err := h.WithJob(ctx, j.ID, func(stored *job.Job) error {
		observed, err := h.Observe(ctx, stored)
		if err == nil {
			j = observed
		}
		return err
	})
	return j, err
}

// look returns the work in j's workspace, or j's latest snapshot if it has no workspace.
func (h *Host) look(ctx context.Context, j *job.Job) (evidence.Work, error) {
	site := runner.SiteOf(j)
	if _, exists := h.Runner.Workspace(site); !exists || !j.HasWorkspace {
		return j.Work(), nil
	}
	// A snapshot would fail, and use up the room that commands need.
	if h.Store.DiskFull() {
		return j.Work(), fault.New(fault.Unavailable, "the disk is full, so the workspace of job %s cannot be saved", j.ID).
			WithHint("free some space; remit doctor names what holds it")
	}
	snapshot, err := h.Runner.Snapshot(ctx, site)
	if err != nil || j.Work().Matches(snapshot) {
		return j.Work(), err
	}
	return h.Inspect(ctx, j, snapshot)
}

// WritePatch writes the diff from a tree to w.Tree, with credentials redacted. Files to which w adds a
// credential are left out.
func (h *Host) WritePatch(ctx context.Context, out io.Writer, j *job.Job, from change.Tree, w evidence.Work) error {
	if err := h.Runner.CheckCredentials(j); err != nil {
		return err
	}
	redacted := h.Redactor(j).Writer(out)
	err := h.Project(j.Repo).Diff(ctx, redacted, from, w.Tree, workspace.DiffOptions{Except: w.Secrets})
	return errors.Join(err, redacted.Close())
}

// RecordPatches writes the patches of j's current round, which has led to w.
func (h *Host) RecordPatches(ctx context.Context, j *job.Job, w evidence.Work) error {
	var both errgroup.Group
	for file, from := range map[ledger.File]change.Tree{ledger.Diff: j.Base.Tree, ledger.Delta: j.Round.Start} {
		both.Go(func() error {
			return h.Ledger(j.ID).Write(j.Round.Number, file, func(out io.Writer) error {
				return h.WritePatch(ctx, out, j, from, w)
			})
		})
	}
	return both.Wait()
}
