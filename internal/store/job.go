package store

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"strconv"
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
	return r.jobs(ctx, `SELECT doc FROM jobs`+w.newest(f.Limit), w.args...)
}

// Repos lists the repositories that have jobs.
func (r Reader) Repos(ctx context.Context) ([]string, error) {
	return column[string](ctx, r, `SELECT DISTINCT repo FROM jobs`)
}

// AddBrief stores what never changes about a new job: its brief and its parents.
func (tx *Tx) AddBrief(ctx context.Context, j *job.Job, brief job.Brief) error {
	for _, parent := range j.Parents {
		if _, err := tx.tx.ExecContext(ctx, `INSERT INTO dependencies (parent, child) VALUES (?, ?)`, parent.ID, j.ID); err != nil {
			return fmt.Errorf("store a dependency of job %s: %w", j.ID, err)
		}
	}
	return put(ctx, tx, `INSERT INTO briefs (doc, job) VALUES (?, ?)`, brief, j.ID)
}

// SaveJob stores j, and appends its new facts. Only package engine calls it.
func (tx *Tx) SaveJob(ctx context.Context, j *job.Job) error {
	if tx.version == 1 {
		old, err := toFormat1(j)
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
		j.Dispatch.Supervisor.ID, j.InLine(), place.Machine, place.Project, j.Disposal == job.Uncertain)
}

// A where collects the conditions of a query. Leaving out those that select
// everything lets SQLite use its indexes.
type where struct {
	terms []string
	args  []any
}

func (w *where) add(term string, args ...any) {
	w.terms, w.args = append(w.terms, term), append(w.args, args...)
}

// equal requires a column to have a value, unless that is empty.
func (w *where) equal(column, value string) {
	if value != "" {
		w.add(column+" = ?", value)
	}
}

// newest returns the clauses that select the newest rows; all if limit is 0.
func (w *where) newest(limit int) string {
	var clauses string
	if len(w.terms) > 0 {
		clauses = " WHERE " + strings.Join(w.terms, " AND ")
	}
	clauses += " ORDER BY seq DESC"
	if limit > 0 {
		clauses += " LIMIT " + strconv.Itoa(limit)
	}
	return clauses
}
