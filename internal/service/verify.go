package service

import (
	"context"
	"slices"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/store"
	"remit/internal/workspace"
)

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
