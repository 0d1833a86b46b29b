package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/job"
)

// briefJob makes a call of the brief set, whose reply must be a job in the given state, if one is given.
func (c *mcpClient) briefJob(want job.State, tool string, args jsonObject) api.BriefJob {
	c.t.Helper()
	data := c.call(tool, args)
	j := fromJSON[api.BriefJob](c.t, data)
	if want != "" && j.State != want {
		c.t.Fatalf("after %s the job is not %s: %s", tool, want, data)
	}
	return j
}

func (c *mcpClient) delegate(script string, more jsonObject) api.BriefJob {
	c.t.Helper()
	return c.briefJob("", "job_start", overlaid(jsonObject{"lane": "coding", "task": fakeTask(script)}, more))
}

// follow makes the call that next names, which must be one of tool.
func (c *mcpClient) follow(next *api.Next, tool string, want job.State, more jsonObject) api.BriefJob {
	c.t.Helper()
	if next == nil || next.Tool == nil || *next.Tool != tool {
		c.t.Fatalf("the next step is %+v, and not %s", next, tool)
	}
	args, err := json.Marshal(next.Arguments)
	c.check(err)
	return c.briefJob(want, tool, overlaid(fromJSON[jsonObject](c.t, args), more))
}

func TestMCPBriefTakesThreeShortCalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.mcp("agent", "--brief")
	first, _, _ := strings.Cut(c.instructions, "\n\n")
	w.check(matches(first, "~whenever code must be written.*job_start.*job_wait.*job_accept.*`checks`"))
	if size := c.await(c.request("tools/list", nil)).size; size > 7000 {
		t.Errorf("the tool list has %d bytes", size)
	}

	c.received = 0
	started := c.delegate(mcpEdit, jsonObject{"checks": []string{"grep round a.txt"}})
	ready := c.follow(started.Next, "job_wait", job.Ready, nil)
	accepted := c.follow(ready.Next, "job_accept", job.Accepted, nil)
	if c.received > 2400 {
		t.Errorf("the three replies have %d bytes", c.received)
	}
	t.Logf("the three replies have %d bytes", c.received)
	w.check(matches(ready.Proved+"\n"+ready.Diff, `~(?s)^grep round a.txt: passed; .*approved\ndiff --git.*\+round 1\n$`))
	if accepted.AppliedTo != w.repo || accepted.Next != nil || w.must("cat", "a.txt") != "round 1\n" {
		t.Errorf("it ends with %+v", accepted)
	}
	w.check(matches(w.must("remit", "audit", "last"), `~(?s)job.start +\w+ +agent .*"lease":"l-.*job.accept +\w+ +agent .*"lease":"l-`))

	// An agent's checks are no shell's, and it brings no lease.
	c.refused(fault.InvalidArgument, "shell", "job_start", jsonObject{"lane": "coding", "task": "x", "checks": []string{"a | b"}})
	c.refused(fault.InvalidArgument, "lease", "job_stop", jsonObject{"job": started.ID, "lease": "l-aaaaaaaa"})
	c.refused(fault.OwnerRequired, "has not listed", "job_start", jsonObject{"lane": "coding", "task": "x", "repo": newWorld(t, nil).repo})
}

func TestMCPBriefGoesOnAfterItsContextIsLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.mcp("agent", "--brief")
	started := c.delegate(`builder() { if [ $N = 1 ]; then ask "Which?"; else echo two >a.txt; fi; }`, nil)
	w.check(matches(fmt.Sprint(started.Warnings), `~no_checks .* job_start\(checks`))
	c.follow(started.Next, "job_wait", job.NeedsInput, nil)
	c.hangUp()
	w.must("remit", "lease", "revoke", string(w.job(job.NeedsInput, "show", "last").Lease))

	c = w.mcp("another", "--brief")
	found := fromJSON[api.BriefList](t, c.call("job_list", nil)).Jobs[0]
	data, _ := c.result(c.begin("job_accept", jsonObject{"job": found.ID, "tree": found.Tree}))
	refusal := fromJSON[api.Failure](t, data).Error
	if strings.Contains(refusal.Hint, "remit ") || refusal.Next == nil || refusal.Next.Tool == nil {
		t.Errorf("the refusal is %s", data)
	}
	asked := c.follow(found.Next, "job_wait", job.NeedsInput, nil)
	running := c.follow(asked.Next, "job_answer", "", jsonObject{"text": "This."})
	ready := c.follow(running.Next, "job_wait", job.Ready, nil)

	// It is accepted though it cannot be applied, and next leads on from there.
	w.check(writeFiles(w.repo, map[string]string{"a.txt": "mine\n"}))
	data, _ = c.result(c.begin("job_accept", jsonObject{"job": ready.ID, "tree": ready.Tree, "apply": true}))
	refusal = fromJSON[api.Failure](t, data).Error
	w.check(matches(refusal.Message+"\n"+refusal.Hint, `~(?s)is accepted, but not applied.*job_rebase\(job: `))
	if successor := c.follow(refusal.Next, "job_rebase", "", nil); successor.ID == ready.ID {
		t.Error("an accepted job has been moved")
	}
}

func TestMCPWaitReturnsTheFirstThatNeedsSomeone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.mcp("agent", "--brief")
	slow := c.delegate(mcpHang, nil).ID
	parent := c.delegate(`builder() { if [ $N = 1 ]; then ask "Which?"; else echo two >a.txt; fi; }`, nil).ID
	child := c.delegate(`builder() { cp a.txt b.txt; }`, jsonObject{"depends_on": []job.ID{parent}}).ID
	both := jsonObject{"job": slow + ", " + child}

	// The question of a parent holds its child up.
	asked := c.briefJob(job.NeedsInput, "job_wait", both)
	if asked.ID != parent || asked.Others != string(slow+","+child) {
		t.Errorf("the wait has returned %+v", asked)
	}
	c.follow(asked.Next, "job_answer", "", jsonObject{"text": "This."})
	// The child cannot be accepted before it.
	w.must("remit", "wait", string(child))
	applied := c.follow(c.briefJob(job.Ready, "job_wait", both).Next, "job_accept", job.Accepted, nil)
	c.follow(c.follow(applied.Next, "job_wait", job.Ready, nil).Next, "job_accept", job.Accepted, nil)
	w.check(matches(w.must("cat", "b.txt"), "two\n"))

	if j := w.mcp("agent").job(job.Accepted, "job_wait", both); j.ID != child {
		t.Errorf("the full set has returned job %s", j.ID)
	}
	again := c.briefJob(job.Running, "job_wait", jsonObject{"job": slow + "," + slow, "timeout_seconds": 0})
	w.check(matches(string(again.Next.Arguments.Job), string(slow+","+slow)))
	c.briefJob(job.Stopped, "job_stop", jsonObject{"job": slow})
	c.refused(fault.WrongState, "stopped", "job_start", jsonObject{"lane": "coding", "task": "x", "depends_on": []job.ID{slow}})
}

func TestMCPBriefBuildsOnItsParentsAndOnTheWorkTree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.mcp("agent", "--brief")
	applied := c.delegate(`builder() { echo first >first; }`, nil)
	unlucky := c.delegate(`builder() { [ $N != 1 ] || ask "Which?"; [ $N != 2 ] || fail 400 no; echo second >second; }`, nil)
	c.follow(c.follow(applied.Next, "job_wait", job.Ready, nil).Next, "job_accept", job.Accepted, nil)
	child := c.delegate(`builder() { cat first second >third; }`, jsonObject{"depends_on": []job.ID{applied.ID, unlucky.ID}})
	c.follow(c.follow(child.Next, "job_wait", job.NeedsInput, nil).Next, "job_answer", "", jsonObject{"text": "This."})

	// The parent that has failed comes up, and not the child that it has blocked.
	c.follow(c.follow(child.Next, "job_wait", job.Failed, nil).Next, "job_revise", "", nil)
	moving := c.follow(c.follow(child.Next, "job_wait", job.Blocked, nil).Next, "job_rebase", "", nil)
	w.run("remit", "wait", string(moving.ID))
	w.check(matches(w.must("remit", "diff", string(child.ID)), `~\+first\n\+second\n$`))
}

func TestMCPBriefStopsWhereTheOwnerHas(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.mcp("agent", "--brief")
	started := c.delegate(mcpHang, nil)
	w.must("remit", "lease", "revoke", string(decoded[api.Job](w, "show", "last").Lease))
	if next := c.follow(started.Next, "job_wait", job.Stopped, nil).Next; next.Tool != nil {
		t.Errorf("after a revocation it is to call %s", *next.Tool)
	}
	ready := c.follow(c.delegate(mcpEdit, nil).Next, "job_wait", job.Ready, nil)
	c.follow(ready.Next, "job_accept", job.Accepted, jsonObject{"apply": false})
	w.must("remit", "mission", "close", string(w.job(job.Accepted, "show", "last").Mission))
	c.refused(fault.MissionClosed, "not applied", "job_accept", jsonObject{"job": ready.ID, "tree": ready.Tree, "apply": true})
}

func TestMCPBriefTakesABatchJobByJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	const task = "[[tasks]]\nid = '%s'\ndepends_on = [%s]\ntask = '''%s'''\n"
	w.check(writeFiles(w.dir, map[string]string{
		"batch.toml": fmt.Sprintf(task+task, "a", "", fakeTask(mcpEdit), "b", "'a'", fakeTask("builder() { cp a.txt b.txt; }")),
	}))
	batch := jsonObject{"job": decoded[api.Batch](w, "batch", "../batch.toml").ID}
	c := w.mcp("agent", "--brief")
	for range 2 {
		c.follow(c.briefJob(job.Ready, "job_wait", batch).Next, "job_accept", job.Accepted, nil)
	}
	if last := c.briefJob(job.Accepted, "job_wait", batch); last.Next != nil || last.Others != "" || w.must("cat", "b.txt") != "round 1\n" {
		t.Errorf("it ends with %+v", last)
	}
}

func TestMCPBriefGivesALargeDiffInThreePlainPages(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.mcp("agent", "--brief")
	ready := c.follow(c.delegate(`builder() { seq -f '"line"	%09g' 3800 >big.txt; }`, nil).Next, "job_wait", job.Ready, nil)
	whole := w.must("remit", "diff", "last")
	if len(whole) < 68_000 || ready.Diff != "" || len(ready.Changes) != 1 {
		t.Fatalf("the diff has %d bytes, and the job is %+v", len(whole), ready)
	}
	var pages []string
	for args := (jsonObject{"job": ready.ID, "part": "diff"}); args != nil; {
		page := regexp.MustCompile(`(?s)^(.*?)(?:\n\[more: .* cursor (\S+)\])?$`).FindStringSubmatch(string(c.call("job_read", args)))
		pages, args["cursor"] = append(pages, page[1]), page[2]
		if page[2] == "" {
			args = nil
		}
	}
	if len(pages) > 3 || strings.Join(pages, "") != whole {
		t.Errorf("%d pages have %d bytes of %d", len(pages), len(strings.Join(pages, "")), len(whole))
	}
}

func TestMCPAppliesAChangeInTheWorkTreeWhereItWasStarted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	linked, beside := filepath.Join(w.repo, ".claude/worktrees/a b"), filepath.Join(w.dir, "beside")
	w.must("git", "worktree", "add", "-qb", "linked", linked)
	w.must("git", "worktree", "add", "-qb", "beside", beside)
	// The owner's policy holds there too, though it is not committed.
	w.check(writeFiles(w.repo, map[string]string{".remit.toml": `checks = [{name = "own", run = "grep round a.txt"}]`}))
	c := w.mcpWithRoots("claude-code", []string{w.dir, linked}, "--brief")
	for dir, more := range map[string]jsonObject{linked: nil, beside: {"repo": beside}} {
		started := c.delegate(mcpEdit, more)
		c.roots = []string{w.repo} // It has left since.
		ready := c.follow(started.Next, "job_wait", job.Ready, nil)
		w.check(matches(ready.Proved, "~^grep round a.txt: passed"))
		done := c.follow(ready.Next, "job_accept", job.Accepted, nil)
		if started.Repo != dir || done.AppliedTo != dir || w.must("cat", dir+"/a.txt") != "round 1\n" {
			t.Errorf("a job for %s has been started in %s, and applied to %s", dir, started.Repo, done.AppliedTo)
		}
		c.roots = []string{linked}
	}
	w.check(matches(w.must("git", "status", "--short", "--untracked-files=no"), ""))
	if jobs := fromJSON[api.BriefList](t, c.call("job_list", nil)).Jobs; len(jobs) != 2 {
		t.Errorf("it lists %+v", jobs)
	}

	full := w.mcpWithRoots("claude-code", []string{linked})
	if m := full.open(nil); m.Repo != linked {
		t.Errorf("the mission is in %s", m.Repo)
	}
	if open := fromJSON[api.MissionList](t, full.call("mission_show", nil)).Missions; len(open) != 3 {
		t.Errorf("it lists %d missions", len(open))
	}

	// Another repository's work tree is not let in for lying where one was.
	w.check(os.RemoveAll(beside))
	newWorld(t, nil).must("git", "worktree", "add", "-q", beside)
	c.refused(fault.OwnerRequired, "has not listed", "job_start", jsonObject{"lane": "coding", "task": "x", "repo": beside})
}
