package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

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
	all := make([]job.Surroundings, len(jobs))
	for i, j := range jobs {
		if j.State.Final() {
			continue
		}
		version, ok := versions[j.Contract.Mission]
		if !ok {
			return nil, fmt.Errorf("the store lacks mission %s, of job %s", j.Contract.Mission, j.ID)
		}
		all[i].MissionVersion = version
		if all[i].Kin, err = r.kin(ctx, j); err != nil {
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

// kin returns the parents of j, or all of its batch if that is reviewed jointly.
func (r Reader) kin(ctx context.Context, j *job.Job) (map[job.ID]job.Kin, error) {
	query, args := `SELECT id, state, tree FROM jobs WHERE batch = ?`, []any{j.Batch}
	if j.Joint == nil {
		if len(j.Parents) == 0 {
			return nil, nil
		}
		query, args = `SELECT id, state, tree FROM jobs WHERE id IN (SELECT parent FROM dependencies WHERE child = ?)`, []any{j.ID}
	}
	all := map[job.ID]job.Kin{}
	_, err := collect(ctx, r, func(rows *sql.Rows, id *job.ID) error {
		var kin job.Kin
		err := rows.Scan(id, &kin.State, &kin.Tree)
		all[*id] = kin
		return err
	}, query, args...)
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
	return docs[*job.Job](ctx, r, `SELECT doc FROM jobs WHERE batch = ? ORDER BY seq`, id)
}

// Sides returns the jobs of a batch that its joint review judges.
func (r Reader) Sides(ctx context.Context, id job.BatchID) (job.Sides, error) {
	jobs, err := r.Batch(ctx, id)
	return slices.DeleteFunc(jobs, func(j *job.Job) bool { return j.Joint == nil || j.State == job.Discarded }), err
}

// settle draws the consequences of what has happened to jobs of batches: for
// those that wait on them, and then for their joint reviews.
func (tx *Tx) settle(ctx context.Context) error {
	for len(tx.unsettled) > 0 {
		joint := map[job.BatchID]bool{}
		for len(tx.unsettled) > 0 {
			j, err := tx.Job(ctx, tx.unsettled[0])
			if err != nil {
				return err
			}
			tx.unsettled = tx.unsettled[1:]
			if j.Joint != nil {
				joint[j.Batch] = true
			}
			if err := tx.settleFamily(ctx, j); err != nil {
				return err
			}
		}
		for id := range joint {
			if err := tx.settleSides(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// settleFamily looks again at j and its children, where they wait for parents.
func (tx *Tx) settleFamily(ctx context.Context, j *job.Job) error {
	family := []*job.Job{j}
	if !j.State.Active() || j.Delivered() {
		children, err := docs[*job.Job](ctx, tx.Reader,
			`SELECT doc FROM dependencies JOIN jobs ON id = child WHERE parent = ? AND state = 'queued' ORDER BY seq`, j.ID)
		if err != nil {
			return err
		}
		family = append(family, children...)
	}
	for _, member := range family {
		if member.Dispatch.Awaits != job.ForParents {
			continue
		}
		parents, err := tx.Parents(ctx, member)
		if err == nil && member.AwaitParents(parents, tx.Now) {
			err = tx.SaveJob(ctx, member)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) settleSides(ctx context.Context, id job.BatchID) error {
	sides, err := tx.Sides(ctx, id)
	if err != nil {
		return err
	}
	for _, j := range sides.Settle(tx.Now) {
		if err := tx.SaveJob(ctx, j); err != nil {
			return err
		}
	}
	return nil
}
