package service

import (
	"context"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/runner"
	"remit/internal/store"
	"remit/internal/workspace"
)

func newMissionID() contract.MissionID { return contract.MissionID("m-" + host.NewID()) }

// openMission stores a new mission, and returns its first requester's lease.
func openMission(
	ctx context.Context, tx *store.Tx, m contract.Mission, c Caller, leaseTTL contract.Duration,
) (contract.Lease, error) {
	if err := saveMission(ctx, tx, m, store.Event{Kind: store.MissionOpened, Actor: c.name()}); err != nil {
		return contract.Lease{}, err
	}
	l := m.Grant(host.NewLeaseID(), contract.RoleRequester, c.name(), leaseTTL, tx.Now)
	return l, tx.Grant(ctx, l, c.name())
}

// saveMission stores m, and audits e with m's version, hash, status and expiry filled in.
func saveMission(ctx context.Context, tx *store.Tx, m contract.Mission, e store.Event) error {
	if err := tx.SaveMission(ctx, m); err != nil {
		return err
	}
	e.Mission, e.Detail.Version, e.Detail.Contract = m.ID, m.Version, m.Hash()
	e.Detail.Status, e.Detail.ExpiresAt = m.Status, m.ExpiresAt
	return tx.Audit(ctx, e)
}

// OpenMission opens a mission in the repository at dir, under its .remit.toml
// as that is now. The result has the caller's requester's lease.
func (s *Service) OpenMission(
	ctx context.Context, c Caller, dir string, draft contract.Draft, ttlText string,
) (api.Mission, error) {
	r, err := s.Settings()
	if err != nil {
		return api.Mission{}, err
	}
	ttl, err := optionalDuration(ttlText)
	if err != nil {
		return api.Mission{}, err
	}
	source, err := s.reach(ctx, c, dir)
	if err != nil {
		return api.Mission{}, err
	}
	policy, err := c.policy(source.Root)
	if err != nil {
		return api.Mission{}, err
	}
	m := c.newMission(source, contract.Terms{Policy: policy}, ttl)
	m.Identity.Commit, _ = source.Resolve(ctx, "HEAD") // The repository may have no commit yet.
	if m.Terms, err = s.redraft(ctx, c, r, m, draft); err != nil {
		return api.Mission{}, err
	}
	h, err := s.host(ctx)
	if err != nil {
		return api.Mission{}, err
	}
	var lease contract.Lease
	err = h.Store.Update(ctx, func(tx *store.Tx) (err error) {
		lease, err = openMission(ctx, tx, m, c, 0)
		return err
	})
	if err != nil {
		return api.Mission{}, err
	}
	return viewMission(ctx, h, m, lease.ID)
}

// reach returns the repository at dir, if c may work there.
func (s *Service) reach(ctx context.Context, c Caller, dir string) (workspace.Source, error) {
	source, err := workspace.FindSource(ctx, s.locate(c, dir))
	if err != nil {
		return source, err
	}
	return source, c.mayEnter(source.Root)
}

// redraft returns m's terms with c's draft applied, and with credentials redacted.
func (s *Service) redraft(
	ctx context.Context, c Caller, r *runner.Runner, m contract.Mission, d contract.Draft,
) (contract.Terms, error) {
	redactor := r.Redactor(m.Repo, m.Terms.Policy)
	if err := refuseCredentials(redactor, d.Checks); err != nil {
		return contract.Terms{}, err
	}
	clean := runner.Clean(redactor)
	d.Objective, d.Criteria, d.NonGoals = clean(d.Objective), lists.Map(d.Criteria, clean), lists.Map(d.NonGoals, clean)
	d.ByAgent = c.agent()
	terms, err := m.Terms.With(d)
	if err != nil || !c.agent() || len(d.Checks) == 0 {
		return terms, err
	}
	level, _, err := s.Confinement(ctx, r.User.Sandbox)
	if err != nil {
		return terms, err
	}
	return terms, level.MayRun(terms.Checks)
}

// AmendMission changes a mission's terms. That makes a new version and revokes
// every lease, which stops its jobs; the result has a new lease for the caller.
// A ttl moves the expiry. With only a ttl, the mission is renewed instead.
func (s *Service) AmendMission(
	ctx context.Context, c Caller, id contract.MissionID, draft contract.Draft, ttlText string,
) (api.Mission, error) {
	if draft.Empty() && ttlText != "" {
		return s.RenewMission(ctx, c, id, ttlText)
	}
	if draft.Empty() {
		return api.Mission{}, fault.New(fault.InvalidArgument, "the amendment changes nothing").
			WithHint("give an objective, criteria, non-goals, a scope, checks or a ttl")
	}
	ttl, err := optionalDuration(ttlText)
	if err != nil {
		return api.Mission{}, err
	}
	h, before, err := s.missionOf(ctx, c, id)
	if err != nil {
		return api.Mission{}, err
	}
	if draft.Reload {
		if before.Terms, err = s.reload(ctx, c, before); err != nil {
			return api.Mission{}, err
		}
	}
	terms, err := s.redraft(ctx, c, h.Runner, before, draft)
	if err != nil {
		return api.Mission{}, err
	}
	holds := inForce
	if ttl > 0 {
		holds = renewable
	}
	return s.changeMission(ctx, c, before.ID, holds, func(tx *store.Tx, m *contract.Mission, l *contract.Lease) error {
		if m.Version != before.Version {
			return fault.New(fault.ContractChanged, "mission %s was amended meanwhile", m.ID).
				WithHint("look at it again, then repeat this")
		}
		m.Version, m.Terms = m.Version+1, terms
		if ttl > 0 {
			m.ExpiresAt = tx.Now.Add(ttl.Std())
		}
		amended := store.Event{Kind: store.MissionAmended, Actor: l.Holder, Detail: store.Detail{Owner: c.Owner}}
		if err := saveMission(ctx, tx, *m, amended); err != nil {
			return err
		}
		if err := revokeAll(ctx, tx, m.ID, l.Holder); err != nil {
			return err
		}
		*l = m.Grant(host.NewLeaseID(), contract.RoleRequester, l.Holder, 0, tx.Now)
		return tx.Grant(ctx, *l, l.Holder)
	})
}

// RenewMission moves a mission's expiry, even one that has passed, and with it
// that of the caller's lease. The version, the evidence and the spent budgets
// stay.
func (s *Service) RenewMission(
	ctx context.Context, c Caller, id contract.MissionID, ttlText string,
) (api.Mission, error) {
	ttl, err := optionalDuration(ttlText)
	if err != nil {
		return api.Mission{}, err
	}
	return s.changeMission(ctx, c, id, renewable, func(tx *store.Tx, m *contract.Mission, l *contract.Lease) error {
		m.Renew(l, ttl, tx.Now)
		if err := tx.SaveLease(ctx, *l); err != nil {
			return err
		}
		return saveMission(ctx, tx, *m, store.Event{Kind: store.MissionRenewed, Actor: l.Holder})
	})
}

// CloseMission closes a mission, which stops its jobs. It is completed if each
// criterion has an accepted or done job, and abandoned otherwise.
func (s *Service) CloseMission(ctx context.Context, c Caller, id contract.MissionID) (api.Mission, error) {
	return s.changeMission(ctx, c, id, renewable, func(tx *store.Tx, m *contract.Mission, l *contract.Lease) error {
		jobs, err := tx.Jobs(ctx, store.JobFilter{Mission: m.ID})
		if err != nil {
			return err
		}
		m.Status = contract.Completed
		if len(m.Outstanding(met(jobs))) > 0 {
			m.Status = contract.Abandoned
		}
		return saveMission(ctx, tx, *m, store.Event{Kind: store.MissionClosed, Actor: l.Holder})
	})
}

// missionOf returns the mission that is named, or else that of c's lease.
func (s *Service) missionOf(
	ctx context.Context, c Caller, id contract.MissionID,
) (h *host.Host, m contract.Mission, err error) {
	if h, err = s.host(ctx); err != nil {
		return h, m, err
	}
	switch {
	case id != "":
		m, err = h.Store.Mission(ctx, id)
	case c.Lease != "" || c.agent():
		m, _, err = h.Store.Contract(ctx, c.Lease)
	default:
		err = fault.New(fault.InvalidArgument, "no mission was named").
			WithHint("give its id or --lease; remit mission list shows them")
	}
	return h, m, err
}

// changeMission runs change in one transaction, under c's lease.
func (s *Service) changeMission(ctx context.Context, c Caller, id contract.MissionID, holds validity,
	change func(*store.Tx, *contract.Mission, *contract.Lease) error,
) (api.Mission, error) {
	h, m, err := s.missionOf(ctx, c, id)
	if err != nil {
		return api.Mission{}, err
	}
	var l contract.Lease
	err = h.Store.Update(ctx, func(tx *store.Tx) (err error) {
		if m, l, err = c.request(ctx, tx, m.ID, "", holds); err != nil {
			return err
		}
		return change(tx, &m, &l)
	})
	if err != nil {
		return api.Mission{}, err
	}
	return viewMission(ctx, h, m, l.ID)
}

// met lists the criteria that jobs have fulfilled.
func met(jobs []*job.Job) []contract.Criterion {
	finished := lists.Filter(jobs, func(j *job.Job) bool { return j.State == job.Accepted || j.State == job.Done })
	return lists.Map(finished, func(j *job.Job) contract.Criterion { return j.Contract.Criterion })
}

// ShowMission returns a mission with its leases and jobs.
func (s *Service) ShowMission(ctx context.Context, c Caller, id contract.MissionID) (api.Mission, error) {
	h, m, err := s.missionOf(ctx, c, id)
	if err != nil {
		return api.Mission{}, err
	}
	return viewMission(ctx, h, m, "")
}

// ListMissions returns the newest missions of the current repository. Outside a repository it returns those of
// all repositories. A limit of 0 means no limit.
func (s *Service) ListMissions(ctx context.Context, c Caller, closedToo bool, limit int) (api.MissionList, error) {
	h, err := s.host(ctx)
	if err != nil {
		return api.MissionList{}, err
	}
	here, err := s.here(ctx, h)
	if err != nil {
		return api.MissionList{}, err
	}
	filter := store.MissionFilter{Repo: here.Repo, Linked: c.Linked(), Status: contract.Open}
	if closedToo {
		filter.Status = ""
	}
	if limit > 0 {
		filter.Limit = limit + 1
	}
	missions, err := h.Store.Missions(ctx, filter)
	if err != nil {
		return api.MissionList{}, err
	}
	result := api.MissionList{Missions: []api.Mission{}, More: limit > 0 && len(missions) > limit}
	if result.More {
		missions = missions[:limit]
	}
	for _, m := range missions {
		v, err := viewMission(ctx, h, m, "")
		if err != nil {
			return api.MissionList{}, err
		}
		result.Missions = append(result.Missions, v)
	}
	return result, nil
}
