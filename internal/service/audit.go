package service

import (
	"context"
	"slices"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/store"
	"remit/internal/workspace"
)

// Audit checks the whole chain, and returns the events of a job or of a mission. If neither is named, it
// returns all events.
func (s *Service) Audit(ctx context.Context, ref string, mission contract.MissionID) (api.Audit, error) {
	if ref != "" {
		h, j, err := s.find(ctx, ref)
		if err != nil {
			return api.Audit{}, err
		}
		return readAudit(ctx, h, j.ID, mission)
	}
	h, err := s.host(ctx)
	if err != nil {
		return api.Audit{}, err
	}
	return readAudit(ctx, h, "", mission)
}

func readAudit(ctx context.Context, h *host.Host, only job.ID, mission contract.MissionID) (api.Audit, error) {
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
			WithHint("someone changed %s directly; trust nothing from that event on, or restore a backup",
				h.Data.Database()))
	}
	return audit, err
}

// Verify proves that rev, or if that is empty the work tree, holds a job's
// change: the audit chain is whole, it shows this very tree accepted, and no
// path that the job changed differs.
func (s *Service) Verify(ctx context.Context, ref, rev string) (api.Verification, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return api.Verification{}, err
	}
	if j.State != job.Accepted {
		return api.Verification{}, notAccepted(j)
	}
	audit, err := readAudit(ctx, h, j.ID, "")
	if err != nil {
		return api.Verification{}, err
	}
	source, err := findOwn(ctx, h, j.Contract.Mission, j.Repo)
	if err != nil {
		return api.Verification{}, err
	}
	paths, err := matchPaths(ctx, h, j, source, rev)
	return verification(j, rev, audit, paths), err
}

func notAccepted(j *job.Job) error {
	return fault.New(fault.WrongState, "job %s was not accepted: it is %s", j.ID, j.Standing()).
		WithHint("remit show %s says what it needs", j.ID)
}

// matchPaths compares rev with j's change, for each path that j changes.
func matchPaths(
	ctx context.Context, h *host.Host, j *job.Job, source workspace.Source, rev string,
) (paths []workspace.PathMatch, err error) {
	err = h.WithJob(ctx, j.ID, func(*job.Job) error {
		return h.Project(j.Repo).Mending(ctx, j.Trees(), func() (err error) {
			paths, err = h.Project(j.Repo).Verify(ctx, source, rev, j.Base.Tree, j.Tree())
			return err
		})
	})
	return paths, err
}

// verification returns the result of verifying j, given its audit events and the matches of its paths.
func verification(j *job.Job, rev string, audit api.Audit, paths []workspace.PathMatch) api.Verification {
	v := api.VerificationOf(j, rev, audit, paths)
	differing := slices.IndexFunc(v.Paths, func(p api.PathMatch) bool { return p.Status == workspace.Differs })
	switch {
	case v.Error != nil:
	case !v.Accepted:
		const lacking = "the audit chain does not show that tree %s of job %s was accepted"
		v.Error = api.ErrorOf(fault.New(fault.Conflict, lacking, j.Tree().Short(), j.ID).
			WithHint("remit audit %s shows what it does", j.ID))
	case differing >= 0:
		path := v.Paths[differing].Path.Display()
		v.Error = api.ErrorOf(fault.New(fault.Conflict, "%s does not hold the change of job %s", path, j.ID).
			WithHint("remit diff %s shows the change, and remit apply %[1]s writes it", j.ID))
	}
	v.OK = v.Error == nil
	return v
}
