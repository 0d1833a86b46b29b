package api

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/job"
)

// Next is the usual next step, as a command and as an MCP call.
// Tool is null if no tool can take it.
type Next struct {
	// Command is the step as a command line.
	Command string `json:"command"`
	// Tool is the [MCP tool](mcp.md) that takes the same step, or `null` if none can.
	Tool *string `json:"tool"`
	// Arguments are the arguments of that tool that Remit already knows.
	Arguments Arguments `json:"arguments"`
	// Extends is true if the step passes a limit that is spent.
	Extends bool `json:"-"`
}

// Arguments are those of the next call that Remit already knows.
type Arguments struct {
	Lease     contract.LeaseID     `json:"lease,omitempty"`
	Mission   contract.MissionID   `json:"mission,omitempty"`
	Role      contract.Role        `json:"role,omitempty"`
	TTL       contract.Duration    `json:"ttl,omitempty"`
	Criterion contract.CriterionID `json:"criterion,omitempty"`
	Job       job.ID               `json:"job,omitempty"`
	Tree      change.Tree          `json:"tree,omitempty"`
	Apply     bool                 `json:"apply,omitempty"`
	Interrupt bool                 `json:"interrupt,omitempty"`
	Part      string               `json:"part,omitempty"`
	Seconds   *int                 `json:"timeout_seconds,omitempty"`
	All       bool                 `json:"all,omitempty"`
	Base      string               `json:"base,omitempty"`
	DependsOn []job.ID             `json:"depends_on,omitempty"`
}

// NextOf returns advice about j as users see it, or nil if there is none.
func NextOf(j *job.Job, advice job.Advice) *Next {
	if advice.Verb == "" {
		return nil
	}
	n := &Next{Command: advice.Command, Tool: new("job_" + string(advice.Verb)), Extends: advice.Extend}
	switch {
	case advice.Owner, advice.Batch,
		advice.Verb == job.VerbReview && !j.AwaitsOutsideVerdict() && j.Spent(job.VerbRevise) != "":
		n.Tool = nil
	case advice.Verb == job.VerbWait:
		n.Arguments = Arguments{Job: cmp.Or(advice.Other, j.ID)}
	case advice.Verb == job.VerbAccept, advice.Verb == job.VerbRebase && j.State == job.Ready:
		n.Arguments = Arguments{Lease: j.Lease, Job: j.ID, Tree: j.Tree()}
	case advice.Verb == job.VerbReview && j.AwaitsOutsideVerdict():
		n.Arguments = Arguments{Job: j.ID, Tree: j.Tree()} // The reviewer brings a lease.
	case advice.Verb == job.VerbReview:
		// Over MCP, another round is what leads to a review.
		n.Tool, n.Arguments = new("job_revise"), Arguments{Lease: j.Lease, Job: j.ID}
	default:
		n.Arguments = Arguments{Lease: j.Lease, Job: j.ID}
	}
	return n
}

// NextAfterLapse returns the step that must come before j.Next, now that j's lease or its mission m has lapsed. If
// only a lease is missing, the command stays the same, since the command line takes its own.
func (j Job) NextAfterLapse(m contract.Mission, leases []contract.Lease, now time.Time) *Next {
	n, live := *j.Next, m.Requester(leases, j.Criterion, now)
	closed, accepted := m.Unclosed() != nil, j.State == job.Accepted
	switch {
	case closed && !accepted:
		return &Next{Command: "remit diff " + string(j.ID)}
	case closed && j.Moved.NeedsRebase():
		n.Tool, n.Arguments = nil, Arguments{}
	case (!accepted || j.Moved.NeedsRebase()) && m.InForce(now) != nil:
		return renew(m.ID, live)
	case n.Arguments.Lease == "":
	case live != "":
		n.Arguments.Lease = live
	case closed:
		n.Tool, n.Arguments = nil, Arguments{}
	default:
		grant := takeLease(m.ID)
		n.Tool, n.Arguments = grant.Tool, grant.Arguments
	}
	return &n
}

func takeLease(id contract.MissionID) *Next {
	return &Next{
		Command: "remit lease grant " + string(id),
		Tool:    new("lease_grant"), Arguments: Arguments{Mission: id, Role: contract.RoleRequester},
	}
}

// renew advises renewing a mission, for which an agent may first need a lease.
func renew(id contract.MissionID, lease contract.LeaseID) *Next {
	n := &Next{Tool: new("mission_amend"), Arguments: Arguments{Lease: lease, TTL: contract.DefaultMissionTTL}}
	if lease == "" {
		n = takeLease(id)
	}
	n.Command = "remit mission renew " + string(id)
	return n
}

// next returns the batch's next step. Its command is for the whole batch where possible, and its tool call is for the
// first job that needs it.
func (b Batch) next() *Next {
	whole := func(verb job.Verb, first *Next) *Next {
		n := *first
		n.Command = fmt.Sprintf("remit %s %s", verb, b.ID)
		return &n
	}
	if b.Moving {
		return whole(job.VerbWait, &Next{Tool: new("job_wait"), Arguments: Arguments{Job: job.ID(b.ID)}})
	}
	first := func(is func(Job) bool) *Next {
		if i := slices.IndexFunc(b.Jobs, func(j Job) bool { return j.Next != nil && is(j) }); i >= 0 {
			return b.Jobs[i].Next
		}
		return nil
	}
	if n := first(func(j Job) bool { return j.State.Interrupted() }); n != nil {
		n = whole(job.VerbRevise, n)
		if n.Extends {
			n.Command += " --extend"
		}
		return n
	}
	if n := cmp.Or(
		first(func(j Job) bool { return j.State == job.NeedsInput || j.State == job.Blocked }),
		first(func(j Job) bool { return j.State == job.NeedsReview }),
	); n != nil {
		return n
	}
	if n := first(func(j Job) bool { return j.Moved.NeedsRebase() }); n != nil {
		n = whole(job.VerbRebase, n)
		if first(func(j Job) bool { return j.Moved.NeedsRebase() && j.Next.Tool == nil }) != nil {
			n.Command += " --extend" // Only the owner can move that one.
		}
		return n
	}
	if n := first(func(j Job) bool { return j.State == job.Ready && j.outdated }); n != nil {
		return n
	}
	if n := first(func(j Job) bool { return j.State == job.Ready }); n != nil {
		return whole(job.VerbAccept, n)
	}
	if n := first(func(j Job) bool { return j.State == job.Accepted }); n != nil {
		return whole(job.VerbApply, n)
	}
	return nil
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
		return &Next{
			Command: "remit mission close " + string(m.ID),
			Tool:    new("mission_close"), Arguments: Arguments{Lease: *m.Lease},
		}
	}
	return &Next{
		Command: `remit run "…" --lease ` + string(*m.Lease) + " --criterion " + string(m.Outstanding[0]),
		Tool:    new("job_start"), Arguments: Arguments{Lease: *m.Lease, Criterion: m.Outstanding[0]},
	}
}
