package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"remit/internal/api"
	"remit/internal/job"
)

func TestABatchResumesAfterACrashWithoutRepeatingFinishedTasks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.check(writeFiles(w.dir, map[string]string{
		"tasks.toml": batchTask("first", "", `builder() { echo 1 >first; }`) +
			batchTask("second", `"first"`, `builder() { [ -e second ] || { tool 'echo 2 >second'; sleep 7200; }; }`) +
			batchTask("third", `"second"`, `builder() { cat first second >third; }`),
	}))
	b := decoded[api.Batch](w, "batch", "../tasks.toml")
	w.awaitLog(string(b.Jobs[1].ID), "step: bash")
	w.check(syscall.Kill(*b.Jobs[1].SupervisorPID, syscall.SIGKILL))

	standing := func(b api.Batch) (states []job.State, turns []int) {
		for _, j := range b.Jobs {
			states, turns = append(states, j.State), append(turns, j.Usage.Turns)
		}
		return states, turns
	}
	if states, _ := standing(decoded[api.Batch](w, "wait", string(b.ID))); !slices.Equal(states, []job.State{job.Ready, job.Lost, job.Lost}) {
		t.Fatalf("after the crash the jobs are %v", states)
	}
	states, turns := standing(decoded[api.Batch](w, "revise", string(b.ID)))
	if !slices.Equal(states, []job.State{job.Ready, job.Ready, job.Ready}) || !slices.Equal(turns, []int{2, 3, 2}) {
		t.Errorf("after revise the jobs are %v, with %v turns", states, turns)
	}
}

func TestAnAgentFollowsNextThroughABatch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{
		"tasks.toml": batchTask("first", "", `builder() { echo 1 >first; }`) +
			batchTask("second", `"first"`, `builder() { cp first second; }`),
	})
	c := w.mcp("agent")
	c.call("batch_submit", jsonObject{"file": "tasks.toml", "preview": true})
	b := fromJSON[api.Batch](t, c.call("batch_submit", jsonObject{"file": "tasks.toml"}))
	if len(b.Missions) != 1 || b.Missions[0].Lease == "" || len(decoded[api.JobList](w, "list").Jobs) != 2 {
		t.Fatalf("the batch is %+v", b)
	}
	for b.Next != nil {
		c.call(*b.Next.Tool, fromJSON[jsonObject](t, mustJSON(t, b.Next.Arguments)))
		b = fromJSON[api.Batch](t, c.call("job_wait", jsonObject{"job": b.ID}))
	}
	if got := w.must("cat", "second"); got != "1\n" {
		t.Errorf("second holds %q", got)
	}
}

func mustJSON(t *testing.T, arguments api.Arguments) []byte {
	t.Helper()
	data, err := json.Marshal(arguments)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func batchTask(id, parents, script string) string {
	return fmt.Sprintf("[[tasks]]\nid = %q\ndepends_on = [%s]\ntask = %q\n", id, parents, fakeTask(script))
}
