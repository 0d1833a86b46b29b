package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

// A Link is an audit event in the exact form that is stored and hashed. The hash covers this text, so it stays
// valid when [Detail] gains fields.
type Link struct {
	Seq     int64
	At      string
	Kind    EventKind
	Actor   string
	Mission contract.MissionID
	Job     job.ID
	// Detail is the JSON of a [Detail].
	Detail string
	// Hash covers the link and the hash of the one before it.
	Hash string
}

func (l Link) sum(previous string) string {
	h := sha256.New()
	fmt.Fprintf(h, "%d", l.Seq)
	for _, field := range []string{previous, l.At, string(l.Kind), l.Actor, string(l.Mission), string(l.Job), l.Detail} {
		fmt.Fprintf(h, " %d:%s", len(field), field)
	}
	return hex.EncodeToString(h.Sum(nil))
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
	l := Link{
		Seq: head.Seq + 1, At: tx.Now.Format(time.RFC3339Nano), Kind: e.Kind, Actor: e.Actor,
		Mission: e.Mission, Job: e.Job, Detail: string(detail),
	}
	_, err = tx.tx.ExecContext(ctx, `
		INSERT INTO audit (seq, hash, at, kind, actor, mission, job, detail) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8);
		UPDATE audit_head SET seq = ?1, hash = ?2`,
		l.Seq, l.sum(head.Hash), l.At, l.Kind, l.Actor, l.Mission, l.Job, l.Detail)
	if err != nil {
		return fmt.Errorf("append a %s event: %w", e.Kind, err)
	}
	return nil
}

// AuditJob appends an event about j. It fills in j's mission and round, and j's latest snapshot unless e names
// a tree.
func (tx *Tx) AuditJob(ctx context.Context, j *job.Job, e Event) error {
	e.Mission, e.Job, e.Detail.Round = j.Contract.Mission, j.ID, j.Round.Number
	if e.Detail.Tree == "" {
		e.Detail.Tree = j.Tree()
	}
	return tx.Audit(ctx, e)
}

func (r Reader) head(ctx context.Context) (Link, error) {
	var head Link
	if err := r.q.QueryRowContext(ctx, `SELECT seq, hash FROM audit_head`).Scan(&head.Seq, &head.Hash); err != nil {
		return head, r.explain(fmt.Errorf("read the end of the audit chain: %w", err))
	}
	return head, nil
}

// A Break is a place where the audit chain is not whole.
type Break struct {
	Seq     int64
	Problem string
}

// ReadAudit passes each event to visit, oldest first, and returns the breaks.
//
// The chain has no secret key. It shows an edit, a removal or a reordering,
// but not the work of someone who recomputes every later hash.
func (s *Store) ReadAudit(ctx context.Context, visit func(Link)) ([]Break, error) {
	snapshot, end, err := s.snapshot(ctx)
	if err != nil {
		return nil, s.explain(err)
	}
	defer end() //nolint:errcheck // It only read.
	head, err := Reader{q: snapshot, path: s.path}.head(ctx)
	if err != nil {
		return nil, err
	}
	const query = `SELECT seq, hash, at, kind, actor, mission, job, detail FROM audit ORDER BY seq`
	rows, err := snapshot.QueryContext(ctx, query)
	if err != nil {
		return nil, s.explain(fmt.Errorf("read the audit chain: %w", err))
	}
	defer rows.Close()

	var breaks []Break
	var last Link
	for rows.Next() {
		var l Link
		if err := rows.Scan(&l.Seq, &l.Hash, &l.At, &l.Kind, &l.Actor, &l.Mission, &l.Job, &l.Detail); err != nil {
			return nil, s.explain(fmt.Errorf("read the audit chain: %w", err))
		}
		switch {
		case l.Seq != last.Seq+1:
			breaks = append(breaks, removed(last.Seq+1, l.Seq-1))
		case l.Hash != l.sum(last.Hash):
			const edited = "event %d was edited or reordered: its hash does not follow from the one before"
			breaks = append(breaks, Break{l.Seq, fmt.Sprintf(edited, l.Seq)})
		}
		visit(l)
		last = l
	}
	switch {
	case last.Seq < head.Seq:
		breaks = append(breaks, removed(last.Seq+1, head.Seq))
	case last.Seq > head.Seq || last.Hash != head.Hash:
		breaks = append(breaks, Break{last.Seq, fmt.Sprintf("event %d is not the end that was recorded", last.Seq)})
	}
	return breaks, rows.Err()
}

func removed(first, last int64) Break {
	if first >= last {
		return Break{first, fmt.Sprintf("event %d was removed", first)}
	}
	return Break{first, fmt.Sprintf("events %d to %d were removed", first, last)}
}
