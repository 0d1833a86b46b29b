package supervisor

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/ledger"
	"remit/internal/redact"
	"remit/internal/runner"
	"remit/internal/store"
	"remit/internal/workspace"
)

// A Host is Remit's side of every job on this machine: the store, the ledgers
// and the workspaces. A supervisor has one, and so has each command.
//
// The workspace of an active job is its supervisor's. Anyone else who reads or
// moves one holds the job's lock (see [Host.WithJob]), and checks in the
// transaction that the job still rests, since a joint review may wake it.
type Host struct {
	Store  *store.Store
	Runner *runner.Runner
	seater runner.Seater
}

func (h *Host) data() layout.Data { return layout.Data(h.Runner.Dirs.Data) }

// Project returns the object store and workspaces of a repository.
func (h *Host) Project(repo string) *workspace.Project {
	return workspace.OpenProject(h.data().Project(repo))
}

// Ledger returns a job's readable record.
func (h *Host) Ledger(id job.ID) ledger.Ledger { return ledger.Ledger(h.data().Ledger(id)) }

// Redactor knows the credentials that j could have come across.
func (h *Host) Redactor(j *job.Job) redact.Redactor {
	// The profile may have gone from the user config, or that may be broken.
	return h.Runner.Redactor(j.Repo, j.Contract.Policy).With(redact.FromVariables(h.Runner.Environ, j.Credentials)...)
}

// WithJob calls do with the job as it is once its lock is held.
func (h *Host) WithJob(ctx context.Context, id job.ID, do func(*job.Job) error) error {
	unlock, err := Lock(ctx, h.data().JobLock(id))
	if err != nil {
		return err
	}
	defer unlock()
	j, err := h.Store.Job(ctx, id)
	if err != nil {
		return err
	}
	release, err := h.use(ctx, j.Repo)
	if err != nil {
		return err
	}
	defer release()
	return do(j)
}

// Observe looks at the workspace of a resting job, saves any edit that was
// made there, and returns the job as it then is. The caller holds its lock.
func (h *Host) Observe(ctx context.Context, j *job.Job) (*job.Job, error) {
	if j.State.Active() || j.State.Final() || j.Disposal == job.Uncertain {
		return j, nil
	}
	work, err := h.look(ctx, j)
	if err != nil || j.Work.Matches(work.Snapshot) {
		return j, err
	}
	return h.Store.UpdateJob(ctx, j.ID, func(tx *store.Tx, j *job.Job) error {
		if j.State.Active() {
			return nil
		}
		j.Observe(work, tx.Now)
		return tx.AuditJob(ctx, j, store.Event{Kind: store.JobEdited, Actor: store.Host})
	})
}

// look returns the work in j's workspace; without one, its latest snapshot.
func (h *Host) look(ctx context.Context, j *job.Job) (job.Work, error) {
	site := runner.SiteOf(j)
	if _, exists := h.Runner.Workspace(site); !exists || !j.HasWorkspace {
		return j.Work, nil
	}
	snapshot, err := h.Runner.Snapshot(ctx, site)
	if err != nil || j.Work.Matches(snapshot) {
		return j.Work, err
	}
	return h.Inspect(ctx, j, snapshot)
}

// WritePatch writes the diff from a tree to w's, with credentials redacted.
// The files in which w adds one are left out: see [job.Work].
func (h *Host) WritePatch(ctx context.Context, out io.Writer, j *job.Job, from change.Tree, w job.Work) error {
	if err := h.Runner.Recognises(j); err != nil {
		return err
	}
	redacted := h.Redactor(j).Writer(out)
	err := h.Project(j.Repo).Diff(ctx, redacted, from, w.Tree, workspace.DiffOptions{Except: w.Secrets})
	return errors.Join(err, redacted.Close())
}

// recordPatches writes the patches of j's current round, which has led to w.
func (h *Host) recordPatches(ctx context.Context, j *job.Job, w job.Work) error {
	var both errgroup.Group
	for file, from := range map[ledger.File]change.Tree{ledger.Diff: j.Base.Tree, ledger.Delta: j.Round.Start} {
		both.Go(func() error {
			return h.Ledger(j.ID).Write(j.Round.Number, file, func(out io.Writer) error { return h.WritePatch(ctx, out, j, from, w) })
		})
	}
	return both.Wait()
}

// DropPrivate deletes what a final job no longer needs, such as its session.
func (h *Host) DropPrivate(id job.ID) error { return workspace.RemoveAll(h.data().Private(id)) }
