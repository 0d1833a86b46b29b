package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"remit/internal/evidence"
	"remit/internal/job"
)

// A jobDoc is the JSON of a job's row.
type jobDoc struct {
	*job.Job
	Evidence evidenceField `json:"evidence"`
}

// An evidenceField is stored as the number of a job's facts. Format 1 has an object or nothing under that key.
// So a process of an earlier release that outlives the migration cannot decode the job, and never rewrites it.
type evidenceField struct {
	Facts   int
	counted bool
}

func (f evidenceField) MarshalJSON() ([]byte, error) { return json.Marshal(f.Facts) }

func (f *evidenceField) UnmarshalJSON(data []byte) error {
	f.counted = json.Unmarshal(data, &f.Facts) == nil
	return nil
}

// A factRow is a fact as it is stored.
type factRow struct {
	evidence.Key
	Type evidence.Type   `json:"type"`
	Doc  json.RawMessage `json:"doc"`
}

func encodeFacts(facts evidence.Facts) ([]factRow, error) {
	rows := make([]factRow, len(facts))
	for i, f := range facts {
		doc, err := json.Marshal(f.Body)
		if err != nil {
			return nil, fmt.Errorf("encode a %s: %w", f.Body.Type(), err)
		}
		rows[i] = factRow{f.Key, f.Body.Type(), doc}
	}
	return rows, nil
}

func decodeFacts(rows []factRow) (evidence.Facts, error) {
	facts := make(evidence.Facts, len(rows))
	for i, row := range rows {
		body, err := evidence.Decode(row.Type, row.Doc)
		if err != nil {
			return nil, err
		}
		facts[i] = evidence.Fact{Key: row.Key, Body: body}
	}
	return facts, nil
}

// appendFacts stores those of j's facts that are not stored yet.
func (tx *Tx) appendFacts(ctx context.Context, j *job.Job) error {
	var stored int
	if err := tx.q.QueryRowContext(ctx, `SELECT count(*) FROM facts WHERE job = ?`, j.ID).Scan(&stored); err != nil {
		return fmt.Errorf("count the facts of job %s: %w", j.ID, err)
	}
	if stored > len(j.Facts) {
		return fmt.Errorf("job %s has %d facts in the store, and was read with %d", j.ID, stored, len(j.Facts))
	}
	rows, err := encodeFacts(j.Facts[stored:])
	if err != nil {
		return err
	}
	for i, row := range rows {
		const insert = `INSERT INTO facts (doc, job, seq, base, tree, contract, type) VALUES (?, ?, ?, ?, ?, ?, ?)`
		if err := put(ctx, tx, insert, row.Doc, j.ID, stored+i, row.Base, row.Tree, row.Contract, row.Type); err != nil {
			return err
		}
	}
	return nil
}

// jobs returns the jobs whose docs a query selects, with their facts.
func (r Reader) jobs(ctx context.Context, query string, args ...any) ([]*job.Job, error) {
	texts, err := column[[]byte](ctx, r, query, args...)
	if err != nil {
		return nil, err
	}
	jobs, counts := make([]*job.Job, len(texts)), make([]int, len(texts))
	err = r.decodeEach(len(texts), func(i int) (err error) {
		doc := jobDoc{Job: new(job.Job)}
		if err := json.Unmarshal(texts[i], &doc); err != nil {
			return err
		}
		jobs[i], counts[i] = doc.Job, doc.Evidence.Facts
		if !doc.Evidence.counted {
			return fromFormat1(doc.Job, texts[i])
		}
		return nil
	})
	if err == nil && slices.Max(append(counts, 0)) > 0 {
		err = r.addFacts(ctx, jobs, counts)
	}
	if err != nil {
		return nil, err
	}
	r.presumed.apply(jobs)
	return jobs, nil
}

// addFacts gives each job as many facts as its row counted. Facts are only appended, so these are the facts
// that the job had when its row was read, whatever has been committed since.
func (r Reader) addFacts(ctx context.Context, jobs []*job.Job, counts []int) error {
	stored := map[job.ID][]factRow{}
	_, err := collect(ctx, r, func(rows *sql.Rows, id *job.ID) error {
		var row factRow
		err := rows.Scan(id, &row.Base, &row.Tree, &row.Contract, &row.Type, (*[]byte)(&row.Doc))
		stored[*id] = append(stored[*id], row)
		return err
	}, `SELECT job, base, tree, contract, type, doc FROM facts
		WHERE job IN `+among+` ORDER BY job, seq`, arrayOf(job.IDs(jobs)))
	if err != nil {
		return err
	}
	return r.decodeEach(len(jobs), func(i int) (err error) {
		switch j, rows := jobs[i], stored[jobs[i].ID]; {
		case len(rows) < counts[i]:
			err = fmt.Errorf("job %s has only %d of its %d facts", j.ID, len(rows), counts[i])
		case counts[i] > 0:
			j.Facts, err = decodeFacts(rows[:counts[i]])
		}
		return err
	})
}
