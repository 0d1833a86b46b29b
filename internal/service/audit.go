package service

import (
	"context"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/store"
)

// An Audit is events of the chain, and whether all of it is whole.
type Audit struct {
	Whole  bool          `json:"ok"`
	Breaks []store.Break `json:"breaks"`
	Events []store.Event `json:"events"`
	// Error sums up the breaks, if there are any.
	Error *fault.Error `json:"error,omitempty"`
}

// Audit checks the whole chain, and returns the events of a job, of a mission,
// or if both are empty all.
func (s *Service) Audit(ctx context.Context, ref string, mission contract.MissionID) (Audit, error) {
	h, err := s.host(ctx)
	if err != nil {
		return Audit{}, err
	}
	var only job.ID
	if ref != "" {
		_, j, err := s.find(ctx, ref)
		if err != nil {
			return Audit{}, err
		}
		only = j.ID
	}
	audit := Audit{Events: []store.Event{}}
	breaks, err := h.Store.ReadAudit(ctx, func(e store.Event) {
		if (only == "" || e.Job == only) && (mission == "" || e.Mission == mission) {
			audit.Events = append(audit.Events, e)
		}
	})
	if audit.Whole, audit.Breaks = len(breaks) == 0, list(breaks); !audit.Whole {
		audit.Error = fault.New(fault.Conflict, "the audit chain is broken: %s", breaks[0].Problem).
			WithHint("someone changed %s directly; trust nothing from that event on, or restore a backup", s.data().Database())
	}
	return audit, err
}
