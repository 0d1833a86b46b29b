package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
)

// Job returns the job with exactly this id.
func (r Reader) Job(ctx context.Context, id job.ID) (*job.Job, error) {
	return doc[*job.Job](ctx, r, noJob(string(id)), `SELECT doc FROM jobs WHERE id = ?`, id)
}

// JobByPrefix returns the only job whose id begins with prefix.
func (r Reader) JobByPrefix(ctx context.Context, prefix string) (*job.Job, error) {
	ids, err := column[string](ctx, r, `SELECT id FROM jobs WHERE id >= ?1 AND id < ?1 || '~' LIMIT 5`, strings.ToLower(prefix))
	switch {
	case err != nil:
		return nil, err
	case len(ids) == 0 || prefix == "":
		return nil, noJob(prefix)
	case len(ids) > 1:
		return nil, fault.New(fault.InvalidArgument, "%q could mean several jobs, among them %s", prefix, strings.Join(ids, ", ")).
			WithHint("give more of the id")
	}
	return r.Job(ctx, job.ID(ids[0]))
}

func noJob(name string) error {
	return fault.New(fault.NotFound, "there is no job %q", name).WithHint("remit list --all, or job_list, lists them")
}

// Brief returns what was asked of a job.
func (r Reader) Brief(ctx context.Context, id job.ID) (job.Brief, error) {
	return doc[job.Brief](ctx, r, noJob(string(id)), `SELECT doc FROM briefs WHERE job = ?`, id)
}

// A JobFilter selects jobs. A zero field selects all.
type JobFilter struct {
	Repo    string
	Mission contract.MissionID
	Batch   job.BatchID
	Key     string
	States  []job.State
	// Before selects the jobs that are older than the one named.
	Before job.ID
	Limit  int
}

// Jobs lists jobs, newest first.
func (r Reader) Jobs(ctx context.Context, f JobFilter) ([]*job.Job, error) {
	var w where
	w.equal("repo", f.Repo)
	w.equal("mission", string(f.Mission))
	w.equal("batch", string(f.Batch))
	w.equal("key", f.Key)
	if len(f.States) > 0 {
		states := make([]any, len(f.States))
		for i, s := range f.States {
			states[i] = s
		}
		w.add("state IN (?"+strings.Repeat(", ?", len(states)-1)+")", states...)
	}
	if f.Before != "" {
		w.add("seq < (SELECT seq FROM jobs WHERE id = ?)", f.Before)
	}
	return docs[*job.Job](ctx, r, `SELECT doc FROM jobs`+w.newest(f.Limit), w.args...)
}

// Repos lists the repositories that have jobs.
func (r Reader) Repos(ctx context.Context) ([]string, error) {
	return column[string](ctx, r, `SELECT DISTINCT repo FROM jobs`)
}

// AddJob stores a new job.
func (tx *Tx) AddJob(ctx context.Context, j *job.Job, brief job.Brief) error {
	j.CreatedAt = tx.Now
	if err := tx.SaveJob(ctx, j); err != nil {
		return err
	}
	for _, parent := range j.Parents {
		if _, err := tx.tx.ExecContext(ctx, `INSERT INTO dependencies (parent, child) VALUES (?, ?)`, parent.ID, j.ID); err != nil {
			return fmt.Errorf("store a dependency of job %s: %w", j.ID, err)
		}
	}
	return put(ctx, tx, `INSERT INTO briefs (doc, job) VALUES (?, ?)`, brief, j.ID)
}

// A standing is all of a job that other jobs may be waiting on.
type standing struct {
	state  job.State
	tree   change.Tree
	awaits job.Wait
}

// SaveJob stores j. If its state has changed, that is audited.
func (tx *Tx) SaveJob(ctx context.Context, j *job.Job) error {
	var before standing
	var supervisor job.SupervisorID
	err := tx.tx.QueryRowContext(ctx, `SELECT state, tree, coalesce(doc ->> '$.dispatch.awaits', ''), coalesce(supervisor, '') FROM jobs WHERE id = ?`, j.ID).
		Scan(&before.state, &before.tree, &before.awaits, &supervisor)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return fmt.Errorf("read the state of job %s: %w", j.ID, err)
	}
	j.UpdatedAt = tx.Now
	// A job keeps its ticket for as long as it stays in line.
	err = put(ctx, tx, `
		INSERT INTO jobs (doc, id, repo, mission, lease, state, tree, batch, key, supervisor, ticket, machine, project, uncertain)
		VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), nullif(?, ''), iif(?, (SELECT seq FROM audit_head), NULL), ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET
			doc = excluded.doc, lease = excluded.lease, state = excluded.state, tree = excluded.tree, supervisor = excluded.supervisor,
			ticket = iif(excluded.ticket IS NULL, NULL, coalesce(ticket, excluded.ticket)),
			machine = excluded.machine, project = excluded.project, uncertain = excluded.uncertain`,
		j, j.ID, j.Repo, j.Contract.Mission, j.Lease, j.State, j.Tree(), j.Batch, j.Key, j.Dispatch.Supervisor, j.InLine(),
		j.Dispatch.Capacity, j.Contract.Policy.Limits.Parallel, j.Disposal == job.Uncertain)
	if err != nil {
		return err
	}
	if before != (standing{j.State, j.Tree(), j.Dispatch.Awaits}) {
		tx.lineMoved = true
		tx.concerned[supervisor], tx.concerned[j.Dispatch.Supervisor] = true, true
		if j.Batch != "" {
			tx.unsettled = append(tx.unsettled, j.ID)
		}
	}
	if j.State == before.state {
		return nil
	}
	return tx.AuditJob(ctx, j, Event{Kind: JobState, Actor: Host, Detail: Detail{State: j.State, Reason: j.Reason, Disposal: j.Disposal}})
}

// UpdateJob applies change to a job in a transaction of its own,
// and returns the job as it was stored.
func (s *Store) UpdateJob(ctx context.Context, id job.ID, change func(*Tx, *job.Job) error) (*job.Job, error) {
	var j *job.Job
	err := s.Update(ctx, func(tx *Tx) (err error) {
		if j, err = tx.Job(ctx, id); err != nil {
			return err
		}
		if err := change(tx, j); err != nil {
			return err
		}
		return tx.SaveJob(ctx, j)
	})
	return j, err
}
