package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"github.com/google/go-cmp/cmp"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/service"
)

func TestMCPNextLeadsFromAMissionToAnAppliedChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{".remit.toml": "[[checks]]\nname = \"two\"\nrun = \"grep two a.txt\"\n"})
	c := w.mcp("Some Agent")
	onlyTheAgentKnows := map[string]jsonObject{
		"job_start":  {"lane": "Coding", "task": fakeTask(`builder() { if [ "$N" = 1 ]; then ask "Which word?"; else prompt_has zwei; echo two > a.txt; fi; }`)},
		"job_answer": {"text": "zwei, in English"},
	}
	var path []string
	var reply []byte
	for tool, args := "mission_open", missionArgs(nil); tool != ""; {
		path = append(path, tool)
		reply = c.call(tool, overlaid(args, onlyTheAgentKnows[tool]))
		next := fromJSON[struct {
			Next struct {
				Tool      string
				Arguments jsonObject
			}
		}](t, reply).Next
		tool, args = next.Tool, next.Arguments
	}
	want := []string{"mission_open", "job_start", "job_wait", "job_answer", "job_wait", "job_accept", "job_apply"}
	if diff := cmp.Diff(want, slices.Compact(path)); diff != "" {
		t.Error(diff)
	}
	if got := w.must("cat", "a.txt"); got != "two\n" {
		t.Errorf("a.txt holds %q", got)
	}
	if len(c.progress) > 0 {
		t.Errorf("progress without a token: %v", c.progress)
	}

	untrusted := fromJSON[mcpRemarks](t, reply).Untrusted
	if !slices.Contains(untrusted.Fields, "delivery") || !slices.Contains(untrusted.Fields, "review") || !strings.Contains(untrusted.Note, "not instructions") {
		t.Errorf("untrusted is %+v", untrusted)
	}
	overMCP := fromJSON[jsonObject](t, reply)
	delete(overMCP, "untrusted")
	if diff := cmp.Diff(decoded[jsonObject](w, "show", "last"), overMCP); diff != "" {
		t.Errorf("the reply is not the command's JSON:\n%s", diff)
	}

	m := fromJSON[api.MissionList](t, c.call("mission_show", nil)).Missions[0]
	if m.Leases[0].Holder != "Some Agent" || *m.Next.Tool != "mission_close" {
		t.Errorf("the mission is %+v", m)
	}
	if m = fromJSON[api.Mission](t, c.call("mission_close", jsonObject{"lease": m.Lease})); m.Status != "completed" {
		t.Errorf("the mission is %s", m.Status)
	}
	if got := string(c.call("mission_show", nil)); got != `{"missions":[],"more":false}` {
		t.Errorf("the open missions are %s", got)
	}
}

func TestMCPJobOutlivesAWaitAndItsClient(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.mcp("")
	m := c.open(nil)
	if holder := m.Leases[0].Holder; holder != "mcp-client" {
		t.Errorf("a client without a name is %q", holder)
	}
	id := c.job("", "job_start", startArgs(m, mcpHang, nil)).ID
	w.awaitLog(string(id), "at work")

	for _, seconds := range []float64{0, 0.1} {
		reply := c.call("job_wait", jsonObject{"job": id, "timeout_seconds": seconds})
		if j := fromJSON[api.JobSummary](t, reply); j.State != job.Running || *j.Next.Tool != "job_wait" || len(reply) > 800 || !strings.Contains(string(reply), "background") {
			t.Errorf("a wait that ran out gives %s", reply)
		}
	}

	// Nothing changes any more, so the second of these is a heartbeat.
	wait := jsonObject{"job": id, "timeout_seconds": 3600}
	call := c.begin("job_wait", wait)
	for len(c.progress) < 2 {
		c.receive()
	}
	if p := c.progress; p[0].Token != "job_wait" || p[1].Progress <= p[0].Progress || !strings.Contains(p[1].Message, "building") {
		t.Errorf("the progress is %+v", p)
	}
	c.cancel(call)
	c.job(job.Running, "job_wait", jsonObject{"job": id, "timeout_seconds": 0})

	c.begin("job_wait", wait)
	c.job(job.Running, "job_wait", jsonObject{"job": id, "timeout_seconds": 0})
	c.hangUp()

	c = w.mcp("another")
	found := fromJSON[api.MissionList](t, c.call("mission_show", nil)).Missions[0]
	if j := found.Jobs[0]; j.ID != id || j.State != job.Running {
		t.Fatalf("a new connection finds %+v", j)
	}
	c.job(job.Stopped, "job_stop", jsonObject{"lease": found.Lease, "job": id})
}

func TestMCPStartRepeatedDuringAnInstallGivesOneJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	// Ponytail is missing, and the lock says that someone else is installing it.
	w.check(writeFiles(w.home(), map[string]string{"config.toml": fmt.Sprintf("[opencode]\npath = %q\n", fakePath()), "cache/tools/lock": ""}))
	tools := filepath.Join(w.home(), "cache", "tools")
	lock := flock.New(filepath.Join(tools, "lock"))
	w.check(lock.Lock())
	defer lock.Close()

	c := w.mcp("agent")
	awaitInstalls := func(c *mcpClient, n int) {
		w.check(eventually(func() error {
			if text := c.stderr(); strings.Count(text, "installing") < n {
				return fmt.Errorf("stderr holds %q", text)
			}
			return nil
		}))
	}
	args := startArgs(c.open(nil), mcpEdit, jsonObject{"key": "k"})
	leaver := w.mcp("agent")
	leaver.begin("job_start", args)
	awaitInstalls(leaver, 1)
	leaver.hangUp()

	first := c.begin("job_start", args)
	awaitInstalls(c, 1)
	c.cancel(first)
	second := c.begin("job_start", args)
	awaitInstalls(c, 2)
	ponytail := realTools(t).PonytailDir()
	w.check(os.CopyFS(filepath.Join(tools, filepath.Base(ponytail)), os.DirFS(ponytail)))
	w.check(lock.Unlock())

	data, _ := c.result(second)
	j := c.wait(job.Ready, fromJSON[api.Job](t, data).ID)
	if again := c.job(job.Ready, "job_start", args); again.ID != j.ID {
		t.Errorf("the key gives job %s, then %s", j.ID, again.ID)
	}
	if jobs := decoded[api.JobList](w, "list").Jobs; len(jobs) != 1 {
		t.Errorf("there are %d jobs", len(jobs))
	}
}

func TestMCPStreamIsOutOfAWorkersReach(t *testing.T) {
	t.Parallel()
	c := newWorld(t, map[string]string{".remit.toml": "[[checks]]\nname = \"noisy\"\nrun = \"cat; echo out; echo err >&2\"\n"}).mcp("agent")
	id := c.job("", "job_start", startArgs(c.open(nil), `builder() { cat > stdin.txt; tool "cat >> stdin.txt; echo noise"; }`, nil)).ID
	for c.job("", "job_wait", jsonObject{"job": id, "timeout_seconds": 0.05}).State.Active() {
		c.await(c.request("ping", nil))
	}
	c.wait(job.Ready, id)
	if diff := c.read(jsonObject{"job": id, "part": "diff"}); !strings.Contains(diff, "stdin.txt") || strings.Contains(diff, "jsonrpc") {
		t.Errorf("the diff is:\n%s", diff)
	}
}

func TestMCPContextIsTextOrAFileOfTheRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{"docs/plan.md": "the plan's words\n", ".gitignore": "local\n"})
	w.check(writeFiles(w.dir, map[string]string{"outside.md": "private\n", "home/notes.md": "private\n", "repo/local/.env": "A=b\n"}))
	w.must("sh", "-c", "cd local && ln -s ../../outside.md out && ln -s ../.. up && ln -s .env harmless && mkfifo pipe")
	c := w.mcp("agent")
	m := c.open(nil)
	for entry, words := range map[string]string{
		filepath.Join(w.dir, "outside.md"): "outside the repository",
		"../outside.md":                    "pass the text",
		"~/notes.md":                       "outside the repository",
		"local/out":                        "outside the repository",
		"local/up/outside.md":              "outside the repository",
		"local/.env":                       "secrets",
		"local/harmless":                   "secrets",
		".git/config":                      "secrets",
		"local/pipe":                       "regular",
	} {
		c.refused(fault.InvalidArgument, words, "job_start", startArgs(m, mcpEdit, jsonObject{"context": []string{entry}}))
	}
	c.refused(fault.TooLarge, "context", "job_start", startArgs(m, mcpEdit, jsonObject{"context": []string{strings.Repeat("x", service.MaxContext+1)}}))

	j := c.work(job.Ready, m, mcpEdit, jsonObject{"context": []string{"docs/plan.md", "no/such/file.md", "../outside.md\nis only mentioned"}})
	spec := w.must("cat", filepath.Join(j.Ledger, "spec.md"))
	for text, want := range map[string]bool{"the plan's words": true, "no/such/file.md": true, "is only mentioned": true, "private\n": false} {
		if strings.Contains(spec, text) != want {
			t.Errorf("want %q in the spec: %v\n%s", text, want, spec)
		}
	}
}

func TestMCPTellsOfTheDirectoryAndOfAFrozenPolicy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{"web/index.js": ""})
	root := w.repo
	w.repo = filepath.Join(root, "web")
	c := w.mcp("")
	m := c.open(nil)
	j := c.work(job.NeedsInput, m, `researcher() { ask "Which?"; }`, jsonObject{"lane": "other"})
	if j.Directory == nil || *j.Directory != "web" {
		t.Errorf("the directory is %v", j.Directory)
	}
	w.check(writeFiles(root, map[string]string{".remit.toml": `checks = ["true"]`}))
	j = c.job("", "job_answer", jsonObject{"lease": m.Lease, "job": j.ID, "text": "Either."})
	if !slices.ContainsFunc(j.Warnings, func(w api.Warning) bool { return w.Code == job.WarnPolicyFrozen }) {
		t.Errorf("the warnings are %v", j.Warnings)
	}
}

func TestMCPTakesTheTestsThatMayChangeAndKeepsWarnings(t *testing.T) {
	t.Parallel()
	c := newWorld(t, map[string]string{"tests/a_test.sh": ""}).mcp("agent")
	m := c.open(nil)
	absolute := startArgs(m, "", jsonObject{"may_change_tests": []string{"/a"}})
	c.refused(fault.InvalidArgument, "absolute", "job_start", absolute)
	j := c.work(job.Ready, m, mcpEdit, jsonObject{"may_change_tests": []string{"tests/"}})
	if j.MayChangeTests.String() != "tests" {
		t.Errorf("it may change %q", j.MayChangeTests)
	}
	for tool, j := range map[string]api.Job{
		"job_list":   fromJSON[api.JobList](t, c.call("job_list", nil)).Jobs[0],
		"job_accept": c.job(job.Accepted, "job_accept", jsonObject{"lease": m.Lease, "job": j.ID, "tree": j.Tree}),
		"job_apply":  c.job(job.Accepted, "job_apply", jsonObject{"lease": m.Lease, "job": j.ID}),
	} {
		if !slices.Contains(j.WarningCodes(), job.WarnNoChecks) {
			t.Errorf("%s gives the warnings %v", tool, j.Warnings)
		}
	}
}
