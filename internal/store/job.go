package store

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"strings"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
)

// Job returns the job with exactly this id.
func (r Reader) Job(ctx context.Context, id job.ID) (*job.Job, error) {
	jobs, err := r.jobs(ctx, `SELECT doc FROM jobs WHERE id = ?`, id)
	if len(jobs) == 0 {
		return nil, cmp.Or(err, noJob(string(id)))
	}
	return jobs[0], nil
}

// JobByPrefix returns the only job whose id begins with prefix.
func (r Reader) JobByPrefix(ctx context.Context, prefix string) (*job.Job, error) {
	const query = `SELECT id FROM jobs WHERE id >= ?1 AND id < ?1 || '~' LIMIT 5`
	ids, err := column[string](ctx, r, query, strings.ToLower(prefix))
	switch {
	case err != nil:
		return nil, err
	case len(ids) == 0 || prefix == "":
		return nil, noJob(prefix)
	case len(ids) > 1:
		const ambiguous = "%q could mean several jobs, among them %s"
		return nil, fault.New(fault.InvalidArgument, ambiguous, prefix, strings.Join(ids, ", ")).
			WithHint("give more of the id")
	}
	return r.Job(ctx, job.ID(ids[0]))
}

func noJob(name string) error {
	return fault.New(fault.NotFound, "there is no job %q", name).WithHint("remit list --all lists them")
}

// Brief returns what was asked of a job.
func (r Reader) Brief(ctx context.Context, id job.ID) (job.Brief, error) {
	return doc[job.Brief](ctx, r, noJob(string(id)), `SELECT doc FROM briefs WHERE job = ?`, id)
}

// A JobFilter selects jobs. A zero field selects all.
type JobFilter struct {
	Repo string
	// Linked names more work trees, and Also more missions, whose jobs count as jobs of Repo.
	Linked  []string
	Also    []contract.MissionID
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
	if len(f.Also)+len(f.Linked) == 0 {
		w.equal("repo", f.Repo)
	} else {
		w.add("(repo IN "+among+" OR mission IN "+among+")", arrayOf(append(f.Linked, f.Repo)), arrayOf(f.Also))
	}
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
	return r.jobs(ctx, `SELECT doc FROM jobs`+w.newest(f.Limit), w.args...)
}

// Repos lists the repositories that have jobs.
func (r Reader) Repos(ctx context.Context) ([]string, error) {
	return column[string](ctx, r, `SELECT DISTINCT repo FROM jobs`)
}

// AddBrief stores the brief of a new job, which never changes.
func (tx *Tx) AddBrief(ctx context.Context, j *job.Job, brief job.Brief) error {
	return put(ctx, tx, `INSERT INTO briefs (doc, job) VALUES (?, ?)`, brief, j.ID)
}

// SaveParents stores which jobs j depends on.
func (tx *Tx) SaveParents(ctx context.Context, j *job.Job) error {
	if _, err := tx.tx.ExecContext(ctx, `DELETE FROM dependencies WHERE child = ?`, j.ID); err != nil {
		return fmt.Errorf("drop the dependencies of job %s: %w", j.ID, err)
	}
	const insert = `INSERT OR IGNORE INTO dependencies (parent, child)
		SELECT value, ?2 FROM json_each(?1) WHERE value IS NOT NULL`
	return put(ctx, tx, insert, j.ParentIDs(), j.ID)
}

// SaveJob stores j, and appends its new facts. Only package engine calls it.
func (tx *Tx) SaveJob(ctx context.Context, j *job.Job) error {
	if tx.version == 1 {
		old, err := toFormat1(j)
		if err == nil {
			_, err = tx.tx.ExecContext(ctx, keepLaterSQL)
		}
		if err != nil {
			return err
		}
		return saveRow(ctx, tx, j, old)
	}
	if err := saveRow(ctx, tx, j, jobDoc{j, evidenceField{Facts: len(j.Facts)}}); err != nil {
		return err
	}
	return tx.appendFacts(ctx, j)
}

//go:embed save_job.sql
var saveJobSQL string

func saveRow[D jobDoc | format1Doc](ctx context.Context, tx *Tx, j *job.Job, doc D) error {
	place := j.Place()
	return put(ctx, tx, saveJobSQL, doc, j.ID, j.Repo, j.Contract.Mission, j.Lease, j.State, j.Tree(), j.Batch, j.Key,
		j.Dispatch.ID, j.InLine(), place.Machine, place.Project, j.Disposal == job.Uncertain)
}
