package service

import (
	"context"
	"slices"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/store"
	"remit/internal/supervisor"
)

// A Mission is a mission as users see it. Its JSON is part of the public interface.
type Mission struct {
	ID        contract.MissionID     `json:"mission"`
	Repo      string                 `json:"repo"`
	Version   int                    `json:"version"`
	Hash      string                 `json:"hash"`
	Status    contract.MissionStatus `json:"status"`
	Expired   bool                   `json:"expired"`
	CreatedAt time.Time              `json:"created_at"`
	ExpiresAt time.Time              `json:"expires_at"`

	Objective string               `json:"objective"`
	Criteria  []contract.Criterion `json:"criteria"`
	// Outstanding names the criteria without an accepted or done job.
	Outstanding []contract.CriterionID `json:"outstanding"`
	NonGoals    []string               `json:"non_goals"`
	// A path must match each scope that is not empty, and no Deny.
	Scope        contract.Patterns `json:"scope"`
	OwnerScope   contract.Patterns `json:"owner_scope"`
	ProjectScope contract.Patterns `json:"project_scope"`
	Deny         contract.Patterns `json:"deny"`
	Checks       []contract.Check  `json:"checks"`
	Limits       contract.Limits   `json:"limits"`

	// Lease is the caller's, or else the newest requester's lease that holds.
	Lease  *contract.LeaseID `json:"lease"`
	Leases []Lease           `json:"leases"`
	Jobs   []JobSummary      `json:"jobs"`
	Next   *Next             `json:"next"`
}

// Permitted returns what the jobs of m may change.
func (m Mission) Permitted() contract.Scope {
	binding := contract.Binding{Scope: m.Scope, OwnerScope: m.OwnerScope, Policy: contract.Policy{Scope: m.ProjectScope, Deny: m.Deny}}
	return binding.ScopeWith(nil, nil)
}

// A JobSummary is enough of a job to find it again.
type JobSummary struct {
	ID        job.ID               `json:"id"`
	Mission   contract.MissionID   `json:"mission"`
	Criterion contract.CriterionID `json:"criterion"`
	TaskID    *string              `json:"task_id,omitempty"`
	Title     string               `json:"title"`
	State     job.State            `json:"state"`
	Phase     *job.Phase           `json:"phase"`
	Reason    *job.Reason          `json:"reason"`
	Round     int                  `json:"round"`
	Usage     Usage                `json:"usage"`
	Next      *Next                `json:"next"`
}

// Summary returns the few lines that say where j stands.
func (j Job) Summary() JobSummary {
	return JobSummary{
		ID: j.ID, Mission: j.Mission, Criterion: j.Criterion, TaskID: j.TaskID, Title: j.Title,
		State: j.State, Phase: j.Phase, Reason: j.Reason, Round: j.Round, Usage: j.Usage, Next: j.Next,
	}
}

// A MissionList is missions, newest first.
type MissionList struct {
	Missions []Mission `json:"missions"`
	// More is true if there are older ones.
	More bool `json:"more"`
}

// ShowMission returns a mission with its leases and jobs.
func (s *Service) ShowMission(ctx context.Context, c Caller, id contract.MissionID) (Mission, error) {
	h, m, err := s.missionOf(ctx, c, id)
	if err != nil {
		return Mission{}, err
	}
	return viewMission(ctx, h, m, "")
}

// ListMissions returns the newest missions of the current repository, or
// outside one of all; closed ones only on request. A limit of 0 means all.
func (s *Service) ListMissions(ctx context.Context, closedToo bool, limit int) (MissionList, error) {
	h, err := s.host(ctx)
	if err != nil {
		return MissionList{}, err
	}
	filter := store.MissionFilter{Repo: s.repo(ctx), Status: contract.Open}
	if closedToo {
		filter.Status = ""
	}
	if limit > 0 {
		filter.Limit = limit + 1
	}
	missions, err := h.Store.Missions(ctx, filter)
	if err != nil {
		return MissionList{}, err
	}
	result := MissionList{Missions: []Mission{}, More: limit > 0 && len(missions) > limit}
	if result.More {
		missions = missions[:limit]
	}
	for _, m := range missions {
		v, err := viewMission(ctx, h, m, "")
		if err != nil {
			return MissionList{}, err
		}
		result.Missions = append(result.Missions, v)
	}
	return result, nil
}

func viewMission(ctx context.Context, h *supervisor.Host, m contract.Mission, own contract.LeaseID) (Mission, error) {
	leases, err := h.Store.Leases(ctx, m.ID)
	if err != nil {
		return Mission{}, err
	}
	jobs, err := h.Store.Jobs(ctx, store.JobFilter{Mission: m.ID})
	if err != nil {
		return Mission{}, err
	}
	jobViews, err := views(ctx, h, jobs)
	if err != nil {
		return Mission{}, err
	}
	terms := m.Terms
	v := Mission{
		ID: m.ID, Repo: m.Repo, Version: m.Version, Hash: m.Hash(), Status: m.Status,
		Expired: !now().Before(m.ExpiresAt), CreatedAt: m.CreatedAt, ExpiresAt: m.ExpiresAt,
		Objective: terms.Objective, Criteria: terms.Criteria, Outstanding: list(m.Outstanding(met(jobs))), NonGoals: list(terms.NonGoals),
		Scope: list(terms.Scope), OwnerScope: list(terms.OwnerScope), ProjectScope: terms.Policy.Scope, Deny: list(terms.Policy.Deny),
		Checks: list(slices.Concat(terms.Policy.Checks, terms.Checks)), Limits: terms.Policy.Limits,
		Lease:  orNull(own),
		Leases: list(mapped(leases, func(l contract.Lease) Lease { return viewLease(m, l) })),
		Jobs:   mapped(jobViews, Job.Summary),
	}
	if v.Lease == nil {
		v.Lease = orNull(m.Requester(leases, "", now()))
	}
	v.Next = v.next()
	return v, nil
}

// next advises on the first thing that the mission still needs.
func (m Mission) next() *Next {
	switch {
	case m.Status != contract.Open:
		return nil
	case m.Lease == nil:
		return takeLease(m.ID)
	case m.Expired:
		return renew(m.ID, *m.Lease)
	}
	for _, j := range m.Jobs {
		if j.Next != nil && (j.State == job.Accepted || slices.Contains(m.Outstanding, j.Criterion)) {
			next := *j.Next
			if next.Arguments.Lease != "" {
				next.Arguments.Lease = *m.Lease
			}
			return &next
		}
	}
	if len(m.Outstanding) == 0 {
		return &Next{Command: "remit mission close " + string(m.ID), Tool: new("mission_close"), Arguments: Arguments{Lease: *m.Lease}}
	}
	return &Next{
		Command: `remit run "…" --lease ` + string(*m.Lease) + " --criterion " + string(m.Outstanding[0]),
		Tool:    new("job_start"), Arguments: Arguments{Lease: *m.Lease, Criterion: m.Outstanding[0]},
	}
}
