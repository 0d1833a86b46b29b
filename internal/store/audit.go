package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

// A link is an event in the exact form that is stored and hashed.
type link struct {
	seq                                   int64
	at, kind, actor, mission, job, detail string
	hash                                  string
}

func (l link) sum(previous string) string {
	h := sha256.New()
	fmt.Fprintf(h, "%d", l.seq)
	for _, field := range []string{previous, l.at, l.kind, l.actor, l.mission, l.job, l.detail} {
		fmt.Fprintf(h, " %d:%s", len(field), field)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// event decodes l as far as it can: a link that was edited may hold anything,
// and its hash already tells.
func (l link) event() Event {
	e := Event{Seq: l.seq, Kind: EventKind(l.kind), Actor: l.actor, Mission: contract.MissionID(l.mission), Job: job.ID(l.job), Hash: l.hash}
	_ = e.At.UnmarshalText([]byte(l.at))
	_ = json.Unmarshal([]byte(l.detail), &e.Detail)
	return e
}

// Audit appends e to the chain, and gives it its number, time and hash.
func (tx *Tx) Audit(ctx context.Context, e Event) error {
	detail, err := json.Marshal(e.Detail)
	if err != nil {
		return fmt.Errorf("encode a %s event: %w", e.Kind, err)
	}
	head, err := tx.head(ctx)
	if err != nil {
		return err
	}
	l := link{
		seq: head.seq + 1, at: tx.Now.Format(time.RFC3339Nano), kind: string(e.Kind), actor: e.Actor,
		mission: string(e.Mission), job: string(e.Job), detail: string(detail),
	}
	_, err = tx.tx.ExecContext(ctx, `
		INSERT INTO audit (seq, hash, at, kind, actor, mission, job, detail) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8);
		UPDATE audit_head SET seq = ?1, hash = ?2`,
		l.seq, l.sum(head.hash), l.at, l.kind, l.actor, l.mission, l.job, l.detail)
	if err != nil {
		return fmt.Errorf("append a %s event: %w", e.Kind, err)
	}
	return nil
}

// AuditJob appends an event about j, in its current round and at its latest
// snapshot unless e names another tree.
func (tx *Tx) AuditJob(ctx context.Context, j *job.Job, e Event) error {
	e.Mission, e.Job, e.Detail.Round = j.Contract.Mission, j.ID, j.Round.Number
	if e.Detail.Tree == "" {
		e.Detail.Tree = j.Tree()
	}
	return tx.Audit(ctx, e)
}

func (r Reader) head(ctx context.Context) (link, error) {
	var head link
	if err := r.q.QueryRowContext(ctx, `SELECT seq, hash FROM audit_head`).Scan(&head.seq, &head.hash); err != nil {
		return head, fmt.Errorf("read the end of the audit chain: %w", err)
	}
	return head, nil
}

// A Break is a place where the audit chain is not whole.
type Break struct {
	Seq     int64  `json:"seq"`
	Problem string `json:"problem"`
}

// ReadAudit passes each event to visit, oldest first, and returns the breaks.
//
// The chain has no secret key. It shows an edit, a removal or a reordering,
// but not the work of someone who recomputes every later hash.
func (s *Store) ReadAudit(ctx context.Context, visit func(Event)) ([]Break, error) {
	snapshot, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, s.explain(err)
	}
	defer snapshot.Rollback() //nolint:errcheck // It only read.
	head, err := Reader{snapshot}.head(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := snapshot.QueryContext(ctx, `SELECT seq, hash, at, kind, actor, mission, job, detail FROM audit ORDER BY seq`)
	if err != nil {
		return nil, fmt.Errorf("read the audit chain: %w", err)
	}
	defer rows.Close()

	var breaks []Break
	var last link
	for rows.Next() {
		var l link
		if err := rows.Scan(&l.seq, &l.hash, &l.at, &l.kind, &l.actor, &l.mission, &l.job, &l.detail); err != nil {
			return nil, fmt.Errorf("read the audit chain: %w", err)
		}
		switch {
		case l.seq != last.seq+1:
			breaks = append(breaks, removed(last.seq+1, l.seq-1))
		case l.hash != l.sum(last.hash):
			breaks = append(breaks, Break{l.seq, fmt.Sprintf("event %d was edited or reordered: its hash does not follow from the one before", l.seq)})
		}
		visit(l.event())
		last = l
	}
	switch {
	case last.seq < head.seq:
		breaks = append(breaks, removed(last.seq+1, head.seq))
	case last.seq > head.seq || last.hash != head.hash:
		breaks = append(breaks, Break{last.seq, fmt.Sprintf("event %d is not the end that was recorded", last.seq)})
	}
	return breaks, rows.Err()
}

func removed(first, last int64) Break {
	if first >= last {
		return Break{first, fmt.Sprintf("event %d was removed", first)}
	}
	return Break{first, fmt.Sprintf("events %d to %d were removed", first, last)}
}
