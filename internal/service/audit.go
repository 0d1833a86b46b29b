package service

import (
	"context"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/store"
)

// Audit checks the whole chain, and returns the events of a job, of a mission,
// or if both are empty all.
func (s *Service) Audit(ctx context.Context, ref string, mission contract.MissionID) (api.Audit, error) {
	h, err := s.host(ctx)
	if err != nil {
		return api.Audit{}, err
	}
	var only job.ID
	if ref != "" {
		_, j, err := s.find(ctx, ref)
		if err != nil {
			return api.Audit{}, err
		}
		only = j.ID
	}
	audit := api.Audit{Events: []api.Event{}, Breaks: []api.Break{}}
	breaks, err := h.Store.ReadAudit(ctx, func(l store.Link) {
		if (only == "" || l.Job == only) && (mission == "" || l.Mission == mission) {
			audit.Events = append(audit.Events, api.EventOf(l))
		}
	})
	for _, b := range breaks {
		audit.Breaks = append(audit.Breaks, api.Break(b))
	}
	audit.Whole = len(breaks) == 0
	if !audit.Whole {
		audit.Error = api.ErrorOf(fault.New(fault.Conflict, "the audit chain is broken: %s", breaks[0].Problem).
			WithHint("someone changed %s directly; trust nothing from that event on, or restore a backup", layout.Data(s.Dirs().Data).Database()))
	}
	return audit, err
}
