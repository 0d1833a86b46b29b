package service

import (
	"context"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/store"
)

// Next is the usual next step, as a command and as an MCP call.
// Tool is null if no tool can take it.
type Next struct {
	Command   string    `json:"command"`
	Tool      *string   `json:"tool"`
	Arguments Arguments `json:"arguments"`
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
}

func next(j *job.Job, advice job.Advice) *Next {
	if advice.Verb == "" {
		return nil
	}
	n := &Next{Command: advice.Command, Tool: new("job_" + string(advice.Verb)), Arguments: Arguments{Lease: j.Lease, Job: j.ID}}
	switch {
	case advice.Owner, advice.Batch:
		n.Tool, n.Arguments = nil, Arguments{}
	case advice.Verb == job.VerbWait:
		n.Arguments.Lease = ""
	case advice.Verb == job.VerbAccept:
		n.Arguments.Tree = j.Tree()
	case advice.Verb == job.VerbReview && j.AwaitsOutsideVerdict():
		n.Arguments = Arguments{Job: j.ID, Tree: j.Tree()} // The reviewer brings a lease.
	case advice.Verb == job.VerbReview:
		n.Tool = new("job_revise") // Over MCP, another round is what leads to a review.
	}
	return n
}

// underContract returns n, or what must come first now that j's lease or
// mission has lapsed. The command line takes its own lease, so its command
// stays where only that is missing.
func underContract(ctx context.Context, r store.Reader, j *job.Job, n Next) (*Next, error) {
	m, l, err := r.Contract(ctx, j.Lease)
	if err != nil || m.Honours(l, now()) == nil {
		return &n, err
	}
	leases, err := r.Leases(ctx, m.ID)
	if err != nil {
		return nil, err
	}
	live, closed, applying := m.Requester(leases, j.Contract.Criterion.ID, now()), m.Unclosed() != nil, j.State == job.Accepted
	switch {
	case closed && !applying:
		return &Next{Command: "remit diff " + string(j.ID)}, nil
	case !applying && m.InForce(now()) != nil:
		return renew(m.ID, live), nil
	case n.Arguments.Lease == "":
	case live != "":
		n.Arguments.Lease = live
	case closed:
		n.Tool, n.Arguments = nil, Arguments{}
	default:
		grant := takeLease(m.ID)
		n.Tool, n.Arguments = grant.Tool, grant.Arguments
	}
	return &n, nil
}

func takeLease(id contract.MissionID) *Next {
	return &Next{Command: "remit lease grant " + string(id), Tool: new("lease_grant"), Arguments: Arguments{Mission: id, Role: contract.RoleRequester}}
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
