package mcp

import (
	"cmp"
	"context"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/service"
)

const restOfMission = `job_read with part "mission" and the mission's id as job has the rest, and job_list its jobs.`

func missionReply[T api.Mission | api.Lease](body T, err error) (reply, error) {
	return replyOf(body, restOfMission), err
}

type openArguments struct {
	Repo      string   `json:"repo" jsonschema:"The repository's absolute path, or . for the one that this server was started in."`
	Objective string   `json:"objective" jsonschema:"What the work is for, in a sentence or two."`
	Criteria  []string `json:"criteria" jsonschema:"The outcomes that the mission needs, each one checkable. At least one."`
	Scope     []string `json:"scope,omitempty" jsonschema:"Globs from the repository's root, such as src/**, that changes must stay within. Default: the project's scope."`
	Checks    []string `json:"checks,omitempty" jsonschema:"Commands that each change must pass besides the project's own, such as: go test ./... No shell syntax: no pipes, redirects, variables or &&."`
	NonGoals  []string `json:"non_goals,omitempty" jsonschema:"What is not part of the work."`
	TTL       string   `json:"ttl,omitempty" jsonschema:"How long the mission lasts, such as 2h. Default: 7d."`
	Holder    string   `json:"holder,omitempty" jsonschema:"The name on your lease. Default: your client's name."`
}

func (c *call) openMission(ctx context.Context, a openArguments) (reply, error) {
	caller, err := c.locatedCaller(ctx, a.Repo)
	if err != nil {
		return reply{}, err
	}
	if caller.Holder, err = service.ParseHolder(cmp.Or(a.Holder, caller.Holder)); err != nil {
		return reply{}, err
	}
	draft := contract.Draft{Objective: a.Objective, Criteria: a.Criteria, NonGoals: a.NonGoals, Scope: a.Scope, Checks: a.Checks}
	return missionReply(c.service.OpenMission(ctx, caller, a.Repo, draft, a.TTL))
}

type showArguments struct {
	Mission contract.MissionID `json:"mission,omitempty" jsonschema:"The mission's id. Leave it out to list the open ones."`
}

func (c *call) showMission(ctx context.Context, a showArguments) (reply, error) {
	if a.Mission != "" {
		return missionReply(c.service.ShowMission(ctx, c.caller(ctx, ""), a.Mission))
	}
	list, err := c.service.ListMissions(ctx, c.caller(ctx, ""), false, service.DefaultListLimit)
	return fullest(1, len(list.Missions), func(n int) reply {
		page := api.MissionPage{MissionList: list}
		for _, m := range list.Missions[n:] {
			page.Older = append(page.Older, m.ID)
			page.More = true
		}
		page.Missions = list.Missions[:n]
		return replyOf(page, restOfMission)
	}), err
}

type leased struct {
	Lease contract.LeaseID `json:"lease" jsonschema:"Your requester's lease, from mission_open or lease_grant."`
}

type amendArguments struct {
	leased
	Objective string   `json:"objective,omitempty" jsonschema:"The new objective."`
	Criteria  []string `json:"criteria,omitempty" jsonschema:"The texts of all the criteria. One whose text is unchanged keeps its id."`
	NonGoals  []string `json:"non_goals,omitempty" jsonschema:"All that is not part of the work."`
	Scope     []string `json:"scope,omitempty" jsonschema:"All the globs that changes must stay within."`
	Checks    []string `json:"checks,omitempty" jsonschema:"All the commands that each change must pass besides the project's own. No shell syntax."`
	TTL       string   `json:"ttl,omitempty" jsonschema:"How long the mission lasts from now, such as 3d."`
}

func (c *call) amendMission(ctx context.Context, a amendArguments) (reply, error) {
	draft := contract.Draft{Objective: a.Objective, Criteria: a.Criteria, NonGoals: a.NonGoals, Scope: a.Scope, Checks: a.Checks}
	return missionReply(c.service.AmendMission(ctx, c.caller(ctx, a.Lease), "", draft, a.TTL))
}

func (c *call) closeMission(ctx context.Context, a leased) (reply, error) {
	return missionReply(c.service.CloseMission(ctx, c.caller(ctx, a.Lease), ""))
}

type grantArguments struct {
	Mission  contract.MissionID `json:"mission" jsonschema:"The mission's id."`
	Role     string             `json:"role" jsonschema:"requester, reviewer or builder."`
	Holder   string             `json:"holder,omitempty" jsonschema:"The name of who holds it. Default: your client's name."`
	TTL      string             `json:"ttl,omitempty" jsonschema:"How long it lasts, such as 2h. Default: 24h."`
	Criteria []string           `json:"criteria,omitempty" jsonschema:"The ids of the criteria that it is limited to. Default: all."`
}

func (c *call) grantLease(ctx context.Context, a grantArguments) (reply, error) {
	caller := c.caller(ctx, "")
	return missionReply(c.service.GrantLease(ctx, caller, service.GrantRequest{
		Mission: a.Mission, Role: a.Role, Holder: cmp.Or(a.Holder, caller.Holder), TTL: a.TTL, Criteria: a.Criteria,
	}))
}

type revokeArguments struct {
	Lease contract.LeaseID `json:"lease" jsonschema:"The lease to revoke."`
}

func (c *call) revokeLease(ctx context.Context, a revokeArguments) (reply, error) {
	return missionReply(c.service.RevokeLease(ctx, c.caller(ctx, ""), a.Lease))
}
