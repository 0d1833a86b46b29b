package store

import (
	"context"

	"remit/internal/contract"
	"remit/internal/fault"
)

// Mission returns the current version of a mission.
func (r Reader) Mission(ctx context.Context, id contract.MissionID) (contract.Mission, error) {
	missing := fault.New(fault.NotFound, "there is no mission %q", id).WithHint("remit mission list lists them")
	return doc[contract.Mission](ctx, r, missing, `SELECT doc FROM missions WHERE id = ?`, id)
}

// A MissionFilter selects missions. A zero field selects all.
type MissionFilter struct {
	Repo string
	// Linked adds the missions of these work trees to those of Repo.
	Linked []string
	Status contract.MissionStatus
	Limit  int
}

// Missions lists missions, newest first.
func (r Reader) Missions(ctx context.Context, f MissionFilter) ([]contract.Mission, error) {
	var w where
	if len(f.Linked) == 0 {
		w.equal("repo", f.Repo)
	} else {
		w.add("repo IN "+among, arrayOf(append(f.Linked, f.Repo)))
	}
	w.equal("status", string(f.Status))
	return docs[contract.Mission](ctx, r, `SELECT doc FROM missions`+w.newest(f.Limit), w.args...)
}

// OldestAndNewestMissions returns the oldest and the newest mission of every repository other than except.
func (r Reader) OldestAndNewestMissions(ctx context.Context, except string) ([]contract.Mission, error) {
	return docs[contract.Mission](ctx, r, `WITH ends AS (
			SELECT min(seq) AS oldest, max(seq) AS newest FROM missions WHERE repo < ?1 OR repo > ?1 GROUP BY repo
		) SELECT doc FROM missions WHERE seq IN (SELECT oldest FROM ends UNION SELECT newest FROM ends)`, except)
}

// SaveMission adds or replaces a mission.
func (tx *Tx) SaveMission(ctx context.Context, m contract.Mission) error {
	doc := struct {
		contract.Mission
		Format int `json:"format"`
	}{m, Format}
	return put(ctx, tx, `INSERT INTO missions (doc, id, repo, status) VALUES (?, ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET doc = excluded.doc, repo = excluded.repo, status = excluded.status`,
		doc, m.ID, m.Repo, m.Status)
}

// Lease returns a lease, whether or not it still holds.
func (r Reader) Lease(ctx context.Context, id contract.LeaseID) (contract.Lease, error) {
	missing := fault.New(fault.NotFound, "there is no lease %q", id).
		WithHint("remit mission show lists a mission's leases")
	return doc[contract.Lease](ctx, r, missing, `SELECT doc FROM leases WHERE id = ?`, id)
}

// Contract returns a lease and the current version of its mission.
func (r Reader) Contract(ctx context.Context, id contract.LeaseID) (contract.Mission, contract.Lease, error) {
	l, err := r.Lease(ctx, id)
	if err != nil {
		return contract.Mission{}, l, err
	}
	m, err := r.Mission(ctx, l.Mission)
	return m, l, err
}

// Leases lists every lease that was ever granted in a mission, oldest first.
func (r Reader) Leases(ctx context.Context, id contract.MissionID) ([]contract.Lease, error) {
	return docs[contract.Lease](ctx, r, `SELECT doc FROM leases WHERE mission = ? ORDER BY seq`, id)
}

// SaveLease adds or replaces a lease.
func (tx *Tx) SaveLease(ctx context.Context, l contract.Lease) error {
	return put(ctx, tx, `INSERT INTO leases (doc, id, mission) VALUES (?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET doc = excluded.doc`, l, l.ID, l.Mission)
}

// Grant adds a lease, and audits it.
func (tx *Tx) Grant(ctx context.Context, l contract.Lease, actor string) error {
	if err := tx.SaveLease(ctx, l); err != nil {
		return err
	}
	return tx.Audit(ctx, Event{
		Kind: LeaseGranted, Actor: actor, Mission: l.Mission,
		Detail: Detail{Lease: l.ID, Role: l.Role, Holder: l.Holder, Version: l.Version, ExpiresAt: l.ExpiresAt},
	})
}
