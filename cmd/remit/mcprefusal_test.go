package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/job"
)

func (c *mcpClient) grant(m api.Mission, role string, more jsonObject) api.Mission {
	c.t.Helper()
	m.Lease = new(fromJSON[api.Lease](c.t, c.call("lease_grant", overlaid(jsonObject{"mission": m.ID, "role": role}, more))).ID)
	return m
}

func TestMCPBadArgumentsAreToolErrors(t *testing.T) {
	t.Parallel()
	c := newWorld(t, nil).mcp("agent")
	m := c.open(nil)
	for _, bad := range []struct {
		words, tool string
		args        jsonObject
	}{
		{`"model" is not an argument`, "job_start", startArgs(m, mcpEdit, jsonObject{"model": "fake/other"})},
		{`"Lane" is not an argument`, "job_start", startArgs(m, mcpEdit, jsonObject{"Lane": "other"})},
		{"lane is missing", "job_start", startArgs(m, mcpEdit, jsonObject{"lane": nil})},
		{"lane is missing", "job_start", startArgs(m, mcpEdit, jsonObject{"lane": ""})},
		{"not a lane", "job_start", startArgs(m, mcpEdit, jsonObject{"lane": "fast"})},
		{"scope must be a JSON array", "job_start", startArgs(m, mcpEdit, jsonObject{"scope": "src"})},
		{"scope[1] must be a JSON string", "job_start", startArgs(m, mcpEdit, jsonObject{"scope": []any{"src", nil}})},
		{"lease is missing", "mission_close", nil},
		{"cannot be a holder", "mission_open", missionArgs(jsonObject{"holder": " "})},
		{"from 0 to 3600", "job_wait", jsonObject{"job": "x", "timeout_seconds": 3601}},
		{"from 0 to 3600", "job_wait", jsonObject{"job": "x", "timeout_seconds": -1}},
		{"limit must be a JSON integer", "job_list", jsonObject{"limit": 1e30}},
		{"not a part", "job_read", jsonObject{"job": "x", "part": "soul"}},
		{
			`"waive" is not an argument`, "job_accept",
			jsonObject{"lease": m.Lease, "job": "x", "tree": "t", "waive": []string{"test"}},
		},
		{"findings[0].title is missing", "job_review", jsonObject{"findings": []jsonObject{{"severity": "low"}}}},
	} {
		c.refused(fault.InvalidArgument, bad.words, bad.tool, bad.args)
	}
	c.refused(fault.NotFound, "", "job_wait", jsonObject{"job": "nonesuch"})
}

func TestMCPNeedsALeaseInForce(t *testing.T) {
	t.Parallel()
	c := newWorld(t, nil).mcp("agent")
	start := func(code fault.Code, m api.Mission) {
		t.Helper()
		c.refused(code, "", "job_start", startArgs(m, mcpEdit, nil))
	}
	show := func(m api.Mission) api.Mission {
		return fromJSON[api.Mission](t, c.call("mission_show", jsonObject{"mission": m.ID}))
	}
	m := c.open(nil)
	start(fault.LeaseRole, c.grant(m, "reviewer", nil))

	revoked := c.grant(m, "requester", nil)
	c.call("lease_revoke", jsonObject{"lease": revoked.Lease})
	start(fault.LeaseRevoked, revoked)

	short, brief := c.grant(m, "requester", jsonObject{"ttl": "1ms"}), c.open(jsonObject{"ttl": "1ms"})
	c.check(eventually(func() error {
		if !show(brief).Expired {
			return errors.New("the mission has not expired")
		}
		return nil
	}))
	start(fault.LeaseExpired, short)
	start(fault.MissionExpired, brief)
	if renewed := fromJSON[api.Mission](t, c.call("mission_amend", jsonObject{"lease": brief.Lease, "ttl": "1h"})); renewed.Expired || renewed.Version != 1 {
		t.Errorf("the renewed mission is %+v", renewed)
	}

	amended := fromJSON[api.Mission](t, c.call("mission_amend", jsonObject{"lease": m.Lease, "scope": []string{"a.txt"}}))
	start(fault.ContractChanged, m)
	c.call("mission_close", jsonObject{"lease": amended.Lease})
	start(fault.MissionClosed, amended)
}

func TestMCPQueuesUnlessToldNotTo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.configure("parallel = 1")
	c := w.mcp("agent")
	m := c.open(nil)
	c.job(job.Running, "job_start", startArgs(m, mcpHang, nil))
	c.refused(fault.CapacityFull, "", "job_start", startArgs(m, mcpEdit, jsonObject{"queue": false}))
	queued := c.job(job.Queued, "job_start", startArgs(m, mcpEdit, nil))
	if jobs := fromJSON[api.JobList](t, c.call("job_list", jsonObject{"state": "queued, ready", "mission": m.ID})).Jobs; len(jobs) != 1 || jobs[0].ID != queued.ID {
		t.Errorf("the queued jobs are %+v", jobs)
	}
}

func TestMCPLaneOtherChangesNoCode(t *testing.T) {
	t.Parallel()
	c := newWorld(t, nil).mcp("agent")
	m := c.open(nil)
	c.refused(fault.WrongLane, "", "job_start", startArgs(m, "", jsonObject{"lane": "other", "task": "Fix the bug in parser.go"}))
	c.refused(fault.WrongLane, "", "job_start", startArgs(m, "", jsonObject{"lane": "other", "scope": []string{"src"}}))
	c.refused(fault.WrongLane, "", "job_start", startArgs(m, "", jsonObject{"executor": "self"}))
	if j := c.job(job.Done, "job_start", startArgs(m, "", jsonObject{"lane": "Sonstiges", "executor": "self"})); j.Lane != "other" {
		t.Errorf("the lane is %s", j.Lane)
	}
	needs := []string{"browser"}
	if j := c.job(job.Declined, "job_start", startArgs(m, "", jsonObject{"needs": needs, "caller_has": needs})); j.Admission.Decision != "parent_path" {
		t.Errorf("the admission is %+v", j.Admission)
	}
}

func TestMCPReviewNeedsAnotherPartyAndTheLatestTree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{".remit.toml": "[review]\nby = \"outside\"\n[limits]\nagent_apply = false\n"})
	c, other := w.mcp("agent"), w.mcp("reviewer")
	m := c.open(nil)
	first := c.work(job.NeedsReview, m, mcpEdit, nil)
	verdict := func(as api.Mission, j api.Job, more jsonObject) jsonObject {
		return overlaid(jsonObject{"lease": as.Lease, "job": j.ID, "tree": j.Tree, "verdict": "approve", "summary": "Fine."}, more)
	}
	reviewer := other.grant(m, "reviewer", nil)
	c.refused(fault.SelfReview, "", "job_review", verdict(reviewer, first, nil))
	other.refused(fault.SelfReview, "", "job_review", verdict(other.grant(m, "reviewer", jsonObject{"holder": "agent"}), first, nil))
	other.refused(fault.LeaseRole, "", "job_review", verdict(m, first, nil))
	c.refused(fault.NotReady, "", "job_accept", jsonObject{"lease": m.Lease, "job": first.ID, "tree": first.Tree})

	other.call("job_review", verdict(reviewer, first, jsonObject{
		"verdict": "request_changes", "findings": []jsonObject{{"severity": "high", "title": "Wrong word", "file": "a.txt", "line": 1}},
	}))
	second := c.wait(job.NeedsReview, first.ID)
	if f := second.Review.Findings[0]; f.Place() != "a.txt:1" || f.Title != "Wrong word" {
		t.Errorf("the finding is %+v", f)
	}
	other.refused(fault.StaleReview, "", "job_review", verdict(reviewer, first, nil))
	other.job(job.Ready, "job_review", verdict(reviewer, second, jsonObject{"prior_findings": []jsonObject{{"id": "F1", "status": "resolved"}}}))

	c.refused(fault.StaleReview, "", "job_accept", jsonObject{"lease": m.Lease, "job": first.ID, "tree": first.Tree})
	if j := c.job(job.Accepted, "job_accept", jsonObject{"lease": m.Lease, "job": second.ID, "tree": second.Tree}); j.Next.Tool != nil {
		t.Errorf("next names %s, which only the owner may do", *j.Next.Tool)
	}
	c.refused(fault.OwnerRequired, "ask the user", "job_apply", jsonObject{"lease": m.Lease, "job": second.ID})
}

func TestMCPReachesOnlyItsOwnAndTheListedRepositories(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	elsewhere := filepath.Join(w.dir, "elsewhere")
	w.must("git", "init", "-q", elsewhere)
	c := w.mcp("agent")
	c.refused(fault.OwnerRequired, "repos", "mission_open", missionArgs(jsonObject{"repo": elsewhere}))
	w.configure(fmt.Sprintf("repos = [%q]", elsewhere))
	m := c.open(jsonObject{"repo": elsewhere})
	if m.Repo != elsewhere {
		t.Errorf("the mission is in %s", m.Repo)
	}

	// Neither does a mission that is already open there let it in.
	w.configure("")
	c.refused(fault.OwnerRequired, "repos", "lease_grant", jsonObject{"mission": m.ID, "role": "requester"})
	c.refused(fault.OwnerRequired, "repos", "job_start", jsonObject{"lease": m.Lease, "criterion": "c1", "lane": "coding", "task": "task"})
	c.refused(fault.OwnerRequired, "repos", "mission_close", jsonObject{"lease": m.Lease})
}

func TestMCPChecksRunWithoutAShellAndInASandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.mcp("agent")
	for _, check := range []string{"true && true", "true | true", "true > b.txt", "echo $(true)"} {
		c.refused(fault.InvalidArgument, "shell", "mission_open", missionArgs(jsonObject{"checks": []string{check}}))
	}
	checked := jsonObject{"checks": []string{"grep round a.txt"}}
	w.configure(`sandbox = "off"`)
	c.refused(fault.InvalidArgument, "no sandbox", "mission_open", missionArgs(checked))
	c.refused(fault.InvalidArgument, "no sandbox", "mission_amend", overlaid(checked, jsonObject{"lease": c.open(nil).Lease}))

	if !hasLevel(contract.Bubblewrap) {
		unavailable(t, "bubblewrap does not work here")
	}
	w.configure("")
	m := c.open(checked)
	if j := c.work(job.Ready, m, mcpEdit, nil); j.Verification != evidence.Passed {
		t.Errorf("the checks are %+v", j.Checks)
	}
	w.configure(`sandbox = "off"`)
	c.refused(fault.InvalidArgument, "no sandbox", "job_start", startArgs(m, mcpEdit, nil))
}
