package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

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
