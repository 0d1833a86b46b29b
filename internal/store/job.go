package store

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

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

// A where collects the conditions of a query. Conditions that would select everything are left out, so that
// SQLite can use its indexes.
type where struct {
	terms []string
	args  []any
}

func (w *where) add(term string, args ...any) {
	w.terms, w.args = append(w.terms, term), append(w.args, args...)
}

// among is the SQL for a list of values that is passed as one argument: see [arrayOf].
const among = "(SELECT value FROM json_each(?))"

func arrayOf[T ~string](values []T) string {
	array, _ := json.Marshal(values) // Strings always encode.
	return string(array)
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

// Surroundings returns, for each job, the mission version and the related jobs that its gates depend on.
func (r Reader) Surroundings(ctx context.Context, jobs ...*job.Job) ([]job.Surroundings, error) {
	versions, err := r.missionVersions(ctx, jobs)
	if err != nil {
		return nil, err
	}
	all, now := make([]job.Surroundings, len(jobs)), time.Now()
	for i, j := range jobs {
		all[i].Now = now
		if j.State.Final() {
			continue
		}
		version, ok := versions[j.Contract.Mission]
		if !ok {
			return nil, fmt.Errorf("the store lacks mission %s, of job %s", j.Contract.Mission, j.ID)
		}
		all[i].MissionVersion = version
		if all[i].Kin, err = r.Kin(ctx, j); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// missionVersions returns the version of the mission of each job that is not final.
func (r Reader) missionVersions(ctx context.Context, jobs []*job.Job) (map[contract.MissionID]int, error) {
	var ids []contract.MissionID
	for _, j := range jobs {
		if !j.State.Final() {
			ids = append(ids, j.Contract.Mission)
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	versions := map[contract.MissionID]int{}
	_, err := collect(ctx, r, func(rows *sql.Rows, id *contract.MissionID) error {
		var version int
		err := rows.Scan(id, &version)
		versions[*id] = version
		return err
	}, `SELECT id, doc ->> 'version' FROM missions WHERE id IN `+among, arrayOf(ids))
	return versions, err
}

// Kin returns the parents of j, and all of its batch if that is reviewed jointly.
func (r Reader) Kin(ctx context.Context, j *job.Job) (map[job.ID]job.Kin, error) {
	if !j.Joint && len(j.Parents) == 0 {
		return nil, nil
	}
	query, args := `SELECT id, state, tree, false FROM dependencies JOIN jobs ON id = parent WHERE child = ?`, []any{j.ID}
	if j.Joint {
		// In a batch with a joint review, every job that changes code is a side.
		query += ` UNION ALL SELECT id, state, tree, doc ->> 'lane' = 'coding' FROM jobs
			WHERE batch = ? AND doc ->> 'superseded_by' IS NULL`
		args = append(args, j.Batch)
	}
	all := map[job.ID]job.Kin{}
	_, err := collect(ctx, r, func(rows *sql.Rows, id *job.ID) error {
		var kin job.Kin
		err := rows.Scan(id, &kin.State, &kin.Tree, &kin.Joint)
		kin.Joint = kin.Joint || all[*id].Joint
		all[*id] = kin
		return err
	}, query, args...)
	return all, err
}

// Latest returns the last successor of j, or j itself if it has none.
func (r Reader) Latest(ctx context.Context, j *job.Job) (*job.Job, error) {
	if j.SupersededBy == "" {
		return j, nil
	}
	return r.LatestOf(ctx, j.SupersededBy)
}

// LatestOf is [Reader.Latest] for the job with exactly this id.
func (r Reader) LatestOf(ctx context.Context, id job.ID) (*job.Job, error) {
	j, err := r.Job(ctx, id)
	if err != nil {
		return nil, err
	}
	return r.Latest(ctx, j)
}

// Parents returns the parents of j in order. A parent that has been superseded is replaced by its last
// successor.
func (r Reader) Parents(ctx context.Context, j *job.Job) ([]*job.Job, error) {
	parents := make([]*job.Job, len(j.Parents))
	for i, p := range j.Parents {
		parent, err := r.LatestOf(ctx, p.ID)
		if err != nil {
			return nil, err
		}
		parents[i] = parent
	}
	return parents, nil
}

// Batch returns the jobs of a batch.
func (r Reader) Batch(ctx context.Context, id job.BatchID) (job.Batch, error) {
	jobs, err := r.BatchHistory(ctx, id)
	return job.BatchOf(jobs), err
}

// BatchHistory returns all the jobs that a batch has had, superseded ones too, oldest first.
func (r Reader) BatchHistory(ctx context.Context, id job.BatchID) ([]*job.Job, error) {
	return r.jobs(ctx, `SELECT doc FROM jobs WHERE batch = ? ORDER BY seq`, id)
}

// BatchInLine reports whether any job of a batch has or wants a slot.
func (r Reader) BatchInLine(ctx context.Context, id job.BatchID) (bool, error) {
	found, err := column[job.ID](ctx, r, `SELECT id FROM jobs WHERE ticket IS NOT NULL AND batch = ? LIMIT 1`, id)
	return len(found) > 0, err
}

// BatchMoving reports whether any job of a batch goes on by itself: see [job.Job.Moving].
func (r Reader) BatchMoving(ctx context.Context, id job.BatchID) (bool, error) {
	const query = `SELECT id FROM jobs
		WHERE batch = ? AND (ticket IS NOT NULL OR state = 'queued' AND doc ->> 'reason' = ?) LIMIT 1`
	found, err := column[job.ID](ctx, r, query, id, job.RateLimited)
	return len(found) > 0, err
}

// BatchCost returns the total cost of a batch, including its superseded jobs.
func (r Reader) BatchCost(ctx context.Context, id job.BatchID) (usd float64, err error) {
	const query = `SELECT total(doc ->> '$.usage.cost_usd') FROM jobs WHERE batch = ?`
	if err := r.q.QueryRowContext(ctx, query, id).Scan(&usd); err != nil {
		return 0, r.explain(fmt.Errorf("add up the cost of batch %s: %w", id, err))
	}
	return usd, nil
}

// Refused returns the active jobs that a provider has refused: those with a [job.Cooldown].
func (r Reader) Refused(ctx context.Context) ([]*job.Job, error) {
	return r.jobs(ctx, `SELECT doc FROM jobs WHERE supervisor IS NOT NULL AND doc -> 'cooldown' IS NOT NULL`)
}

// BatchMissions returns the missions of a batch, one for each repository.
func (r Reader) BatchMissions(ctx context.Context, id job.BatchID) ([]contract.MissionID, error) {
	return column[contract.MissionID](ctx, r, `SELECT DISTINCT mission FROM jobs WHERE batch = ?`, id)
}

// OpenChildren returns the jobs that come after a job and are not final, oldest first.
func (r Reader) OpenChildren(ctx context.Context, id job.ID) ([]*job.Job, error) {
	children, err := r.Children(ctx, id)
	return slices.DeleteFunc(children, func(j *job.Job) bool { return j.State.Final() }), err
}

// Children returns the jobs that come after a job, oldest first.
func (r Reader) Children(ctx context.Context, id job.ID) ([]*job.Job, error) {
	return r.jobs(ctx, `SELECT doc FROM dependencies JOIN jobs ON id = child WHERE parent = ? ORDER BY seq`, id)
}

// QueuedChildren returns the queued jobs that come after a job, oldest first.
func (r Reader) QueuedChildren(ctx context.Context, id job.ID) ([]*job.Job, error) {
	const query = `SELECT doc FROM dependencies JOIN jobs ON id = child WHERE parent = ? AND state = 'queued' ORDER BY seq`
	return r.jobs(ctx, query, id)
}

// Line returns the jobs that have or want a slot, in the order in which they asked.
func (r Reader) Line(ctx context.Context) ([]job.Place, error) {
	return collect(ctx, r, func(rows *sql.Rows, p *job.Place) error {
		return rows.Scan(&p.ID, &p.Repo, &p.Running, &p.Machine, &p.Project)
	}, `SELECT id, repo, state = 'running', machine, project FROM jobs WHERE ticket IS NOT NULL ORDER BY ticket, seq`)
}

// An ActiveJob is a queued or running job, as its supervisor keeps track of it.
type ActiveJob struct {
	ID         job.ID
	State      job.State
	Lease      contract.LeaseID
	Supervisor job.SupervisorID
}

func scanActive(rows *sql.Rows, c *ActiveJob) error {
	return rows.Scan(&c.ID, &c.State, &c.Lease, &c.Supervisor)
}

// ActiveUnder lists the active jobs of one supervisor.
func (r Reader) ActiveUnder(ctx context.Context, id job.SupervisorID) ([]ActiveJob, error) {
	return collect(ctx, r, scanActive, `SELECT id, state, lease, supervisor FROM jobs WHERE supervisor = ?`, id)
}

// AllActive lists the active jobs of every supervisor.
func (r Reader) AllActive(ctx context.Context) ([]ActiveJob, error) {
	return collect(ctx, r, scanActive, `SELECT id, state, lease, supervisor FROM jobs WHERE supervisor IS NOT NULL`)
}

// AllRunning lists the running jobs of every supervisor.
func (r Reader) AllRunning(ctx context.Context) ([]ActiveJob, error) {
	return collect(ctx, r, scanActive, `SELECT id, state, lease, supervisor FROM jobs WHERE state = 'running'`)
}

// Supervisors counts the supervisors that have active jobs.
func (r Reader) Supervisors(ctx context.Context) (n int, err error) {
	const query = `SELECT count(DISTINCT supervisor) FROM jobs WHERE supervisor IS NOT NULL`
	if err := r.q.QueryRowContext(ctx, query).Scan(&n); err != nil {
		return 0, r.explain(fmt.Errorf("count the supervisors: %w", err))
	}
	return n, nil
}

// Uncertain lists the jobs whose processes were not all seen gone.
func (r Reader) Uncertain(ctx context.Context) ([]job.ID, error) {
	return column[job.ID](ctx, r, `SELECT id FROM jobs WHERE uncertain = 1`)
}
