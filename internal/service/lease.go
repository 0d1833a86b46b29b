package service

import (
	"context"
	"strings"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/redact"
	"remit/internal/store"
)

// A GrantRequest asks for a lease.
type GrantRequest struct {
	Mission  contract.MissionID
	Role     string
	Holder   string
	TTL      string
	Criteria []string
}

// GrantLease grants a lease on the current version of a mission. One on a
// mission that has expired is good only for renewing, closing and applying.
func (s *Service) GrantLease(ctx context.Context, c Caller, req GrantRequest) (api.Lease, error) {
	role, err := contract.ParseRole(req.Role)
	if err != nil {
		return api.Lease{}, err
	}
	ttl, err := optionalDuration(req.TTL)
	if err != nil {
		return api.Lease{}, err
	}
	holder, err := ParseHolder(req.Holder)
	if err != nil {
		return api.Lease{}, err
	}
	db, err := s.store(ctx)
	if err != nil {
		return api.Lease{}, err
	}
	var granted api.Lease
	err = db.Update(ctx, func(tx *store.Tx) error {
		m, err := tx.Mission(ctx, req.Mission)
		if err != nil {
			return err
		}
		if err := c.mayEnter(m.Repo); err != nil {
			return err
		}
		if err := m.Unclosed(); err != nil {
			return err
		}
		l := m.Grant(host.NewLeaseID(), role, holder, ttl, tx.Now)
		for _, id := range req.Criteria {
			criterion, err := m.Criterion(contract.CriterionID(id))
			if err != nil {
				return err
			}
			l.Criteria = append(l.Criteria, criterion.ID)
		}
		granted = api.LeaseOf(m, l, tx.Now)
		return tx.Grant(ctx, l, c.name())
	})
	return granted, err
}

// ParseHolder validates the name of a lease's holder.
func ParseHolder(text string) (string, error) {
	const maxHolder = 200
	holder := strings.Join(strings.Fields(redact.Printable(text)), " ")
	if holder == "" || len(holder) > maxHolder || strings.HasPrefix(strings.ToLower(holder)+":", store.Host+":") {
		return "", fault.New(fault.InvalidArgument, "%.40q cannot be a holder", text).
			WithHint("give a name of at most %d bytes; those of Remit's own workers are taken", maxHolder)
	}
	return holder, nil
}

// RevokeLease revokes a lease, which stops the jobs that run under it.
// Revoking twice is harmless.
func (s *Service) RevokeLease(ctx context.Context, c Caller, id contract.LeaseID) (api.Lease, error) {
	db, err := s.store(ctx)
	if err != nil {
		return api.Lease{}, err
	}
	var revoked api.Lease
	err = db.Update(ctx, func(tx *store.Tx) error {
		m, l, err := tx.Contract(ctx, id)
		if err != nil {
			return err
		}
		if err := c.mayEnter(m.Repo); err != nil {
			return err
		}
		err = revoke(ctx, tx, &l, c.name())
		revoked = api.LeaseOf(m, l, tx.Now)
		return err
	})
	return revoked, err
}

func revoke(ctx context.Context, tx *store.Tx, l *contract.Lease, actor string) error {
	if !l.RevokedAt.IsZero() {
		return nil
	}
	l.RevokedAt = tx.Now
	if err := tx.SaveLease(ctx, *l); err != nil {
		return err
	}
	detail := store.Detail{Lease: l.ID, Holder: l.Holder}
	return tx.Audit(ctx, store.Event{Kind: store.LeaseRevoked, Actor: actor, Mission: l.Mission, Detail: detail})
}

func revokeAll(ctx context.Context, tx *store.Tx, id contract.MissionID, actor string) error {
	leases, err := tx.Leases(ctx, id)
	if err != nil {
		return err
	}
	for i := range leases {
		if err := revoke(ctx, tx, &leases[i], actor); err != nil {
			return err
		}
	}
	return nil
}
