package service

import (
	"context"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/store"
	"remit/internal/workspace"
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

// A Verification says whether a revision holds an accepted change.
type Verification struct {
	Job      job.ID                `json:"job"`
	Tree     change.Tree           `json:"tree"`
	Rev      *string               `json:"rev"`
	OK       bool                  `json:"ok"`
	Accepted bool                  `json:"accepted"`
	Audit    bool                  `json:"audit_ok"`
	Waivers  []job.Waiver          `json:"waivers"`
	Paths    []workspace.PathMatch `json:"paths"`
	// Error says why OK is false.
	Error *fault.Error `json:"error,omitempty"`
}

// Verify proves that rev, or if that is empty the work tree, holds a job's
// change: the audit chain is whole, it shows this very tree accepted, and no
// path that the job changed differs.
func (s *Service) Verify(ctx context.Context, ref, rev string) (Verification, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return Verification{}, err
	}
	if j.State != job.Accepted {
		return Verification{}, fault.New(fault.WrongState, "job %s was not accepted: it is %s", j.ID, j.Standing()).
			WithHint("remit show %s says what it needs", j.ID)
	}
	audit, err := s.Audit(ctx, string(j.ID), "")
	if err != nil {
		return Verification{}, err
	}
	source, err := workspace.FindSource(ctx, j.Repo)
	if err != nil {
		return Verification{}, err
	}
	v := Verification{Job: j.ID, Tree: j.Tree(), Rev: orNull(rev), Waivers: list(j.Waivers), Audit: audit.Whole, Error: audit.Error}
	v.Accepted = slices.ContainsFunc(audit.Events, func(e store.Event) bool {
		return e.Kind == store.VerbEvent(job.VerbAccept) && e.Detail.Tree == j.Tree()
	})
	err = h.WithJob(ctx, j.ID, func(*job.Job) (err error) {
		v.Paths, err = h.Project(j.Repo).Verify(ctx, source, rev, j.Base.Tree, j.Tree())
		return err
	})
	differing := slices.IndexFunc(v.Paths, func(p workspace.PathMatch) bool { return p.Status == workspace.Differs })
	switch {
	case v.Error != nil:
	case !v.Accepted:
		v.Error = fault.New(fault.Conflict, "the audit chain does not show that tree %s of job %s was accepted", j.Tree().Short(), j.ID).
			WithHint("remit audit %s shows what it does", j.ID)
	case differing >= 0:
		v.Error = fault.New(fault.Conflict, "%s does not hold the change of job %s", v.Paths[differing].Path.Display(), j.ID).
			WithHint("remit diff %s shows the change, and remit apply %s writes it", j.ID, j.ID)
	}
	v.OK = v.Error == nil
	return v, err
}
