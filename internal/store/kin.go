package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

// Surroundings returns the facts outside j that its gates depend on.
func (r Reader) Surroundings(ctx context.Context, j *job.Job) (job.Surroundings, error) {
	all, err := r.SurroundingsOfEach(ctx, []*job.Job{j})
	if err != nil {
		return job.Surroundings{}, err
	}
	return all[0], nil
}

// SurroundingsOfEach is [Reader.Surroundings] for many jobs, in fewer queries.
func (r Reader) SurroundingsOfEach(ctx context.Context, jobs []*job.Job) ([]job.Surroundings, error) {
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
	list, err := json.Marshal(ids)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	versions := map[contract.MissionID]int{}
	_, err = collect(ctx, r, func(rows *sql.Rows, id *contract.MissionID) error {
		var version int
		err := rows.Scan(id, &version)
		versions[*id] = version
		return err
	}, `SELECT id, doc ->> 'version' FROM missions WHERE id IN (SELECT value FROM json_each(?))`, string(list))
	return versions, err
}

// Kin returns the parents of j, or all of its batch if that is reviewed jointly.
func (r Reader) Kin(ctx context.Context, j *job.Job) (map[job.ID]job.Kin, error) {
	// In a batch with a joint review, every job that changes code is a side.
	query, arg := `SELECT id, state, tree, doc ->> 'lane' = 'coding' FROM jobs WHERE batch = ?`, string(j.Batch)
	if !j.Joint {
		if len(j.Parents) == 0 {
			return nil, nil
		}
		query, arg = `SELECT id, state, tree, false FROM dependencies JOIN jobs ON id = parent WHERE child = ?`, string(j.ID)
	}
	all := map[job.ID]job.Kin{}
	_, err := collect(ctx, r, func(rows *sql.Rows, id *job.ID) error {
		var kin job.Kin
		err := rows.Scan(id, &kin.State, &kin.Tree, &kin.Joint)
		all[*id] = kin
		return err
	}, query, arg)
	return all, err
}

// Parents returns the parents of j, in its order.
func (r Reader) Parents(ctx context.Context, j *job.Job) ([]*job.Job, error) {
	parents := make([]*job.Job, len(j.Parents))
	for i, p := range j.Parents {
		var err error
		if parents[i], err = r.Job(ctx, p.ID); err != nil {
			return nil, err
		}
	}
	return parents, nil
}

// Batch returns the jobs of a batch, parents before children.
func (r Reader) Batch(ctx context.Context, id job.BatchID) ([]*job.Job, error) {
	return r.jobs(ctx, `SELECT doc FROM jobs WHERE batch = ? ORDER BY seq`, id)
}

// Sides returns the jobs of a batch that its joint review judges.
func (r Reader) Sides(ctx context.Context, id job.BatchID) (job.Sides, error) {
	jobs, err := r.Batch(ctx, id)
	return slices.DeleteFunc(jobs, func(j *job.Job) bool { return !j.Joint || j.State == job.Discarded }), err
}

// QueuedChildren returns the queued jobs that come after a job, oldest first.
func (r Reader) QueuedChildren(ctx context.Context, id job.ID) ([]*job.Job, error) {
	const query = `SELECT doc FROM dependencies JOIN jobs ON id = child WHERE parent = ? AND state = 'queued' ORDER BY seq`
	return r.jobs(ctx, query, id)
}
