package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/tier"
)

// The client checks the size of every reply. These tests make large ones.

func TestMCPDiffComesInPages(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	w := newWorld(t, nil)
	c := w.mcp("agent")
	m := c.open(nil)
	// Its characters take up to four bytes, and up to seven once escaped twice.
	const line = `日本語😀 "<é>" \ plain words`
	size := tier.Sized(1<<17, 1<<20)
	script := `builder() { yes '%s' | head -n %d > big.txt; echo "round $ROUND" > a.txt; }`
	j := c.work(job.Ready, m, fmt.Sprintf(script, line, size/32), nil)
	diff := jsonObject{"job": j.ID, "part": "diff"}
	if want := decoded[api.Page](w, "diff", string(j.ID)).Text; len(want) < size || c.read(diff) != want {
		t.Errorf("the pages do not add up to the diff of %d bytes", len(want))
	}
	if text := c.read(overlaid(diff, jsonObject{"path": "./a.txt"})); !strings.Contains(text, "+round 1") || strings.Contains(text, "big.txt") {
		t.Errorf("the diff of a.txt is %.300s", text)
	}
	if got := fromJSON[mcpRemarks](t, c.call("job_read", diff)).Untrusted.Fields; !slices.Equal(got, []string{"text"}) {
		t.Errorf("untrusted names %v", got)
	}
	if c.read(jsonObject{"job": j.ID, "part": "log"}) != w.must("remit", "logs", string(j.ID)) {
		t.Error("the pages do not add up to the log")
	}
	if text := c.read(jsonObject{"job": j.ID, "part": "evidence"}); !strings.Contains(text, "added big.txt") {
		t.Errorf("the evidence is %s", text)
	}

	cursor := *c.page(diff).Next
	for _, bad := range []jsonObject{{"cursor": "?"}, {"cursor": "-1"}, {"cursor": "1" + cursor}, {"cursor": cursor, "path": "big.txt"}, {"cursor": cursor, "part": "log"}} {
		c.refused(fault.InvalidArgument, "not a cursor", "job_read", overlaid(diff, bad))
	}
	c.refused(fault.InvalidArgument, "outside", "job_read", overlaid(diff, jsonObject{"path": "../a.txt"}))
	c.call("job_revise", jsonObject{"lease": m.Lease, "job": j.ID, "text": "Once more."})
	c.wait(job.Ready, j.ID)
	c.refused(fault.InvalidArgument, "has changed", "job_read", overlaid(diff, jsonObject{"cursor": cursor}))
}

func TestMCPCutsALargeJobAndReadsTheRest(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	w := newWorld(t, nil)
	c := w.mcp("agent")
	m := c.open(nil)
	const long = `long=$(yes '<"é">' | head -n 5000 | tr -d '\n'); `
	isCut := func(j api.Job, field string) {
		t.Helper()
		remarks := fromJSON[mcpRemarks](t, c.call("job_wait", jsonObject{"job": j.ID}))
		if top, _, _ := strings.Cut(field, "."); !slices.Contains(remarks.Cut.Fields, field) || !slices.Contains(remarks.Untrusted.Fields, top) {
			t.Errorf("%s is not both cut and untrusted: %+v", field, remarks)
		}
	}
	whole := func(j api.Job) api.Job { return decoded[api.Job](w, "show", string(j.ID)) }
	part := func(j api.Job, name string) []byte { return []byte(c.read(jsonObject{"job": j.ID, "part": name})) }

	built := c.work(job.Ready, m, long+`builder() { for i in $(seq 900); do echo $i > file-$i; done; }
		reviewer() { approve "{\"summary\": \"$(yes é | head -n 7000 | tr -d '\n')\"}"; }`, nil)
	isCut(built, "changes")
	if total := fromJSON[jsonObject](t, c.call("job_wait", jsonObject{"job": built.ID}))["changes_total"]; total != 900.0 || len(built.Changes) == 0 {
		t.Errorf("%d changes of %v are shown", len(built.Changes), total)
	}
	if diff := cmp.Diff(whole(built).Changes, fromJSON[[]api.File](t, part(built, "changes"))); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(whole(built).Review, fromJSON[*api.Review](t, part(built, "review"))); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(whole(built).Changes, fromJSON[api.Job](t, part(built, "job")).Changes); diff != "" {
		t.Error(diff)
	}
	c.job(job.Accepted, "job_accept", jsonObject{"lease": m.Lease, "job": built.ID, "tree": built.Next.Arguments.Tree})

	asked := c.work(job.NeedsInput, m, long+`builder() { ask "$long" yes no; }`, nil)
	isCut(asked, "question.text")
	if diff := cmp.Diff(whole(asked).Question, fromJSON[*api.Question](t, part(asked, "question"))); diff != "" {
		t.Error(diff)
	}

	answered := c.work(job.Done, m, long+`researcher() { say "$long"; }`, jsonObject{"lane": "other"})
	isCut(answered, "answer")
	if answer := *whole(answered).Answer; string(part(answered, "answer")) != answer || !strings.Contains(*answered.Answer, fmt.Sprint(len(answer), " bytes")) {
		t.Errorf("an answer of %d bytes is shown as %s", len(answer), *answered.Answer)
	}

	for range 12 {
		c.call("job_start", startArgs(m, "", jsonObject{"lane": "other", "executor": "self"}))
	}
	var want, got []job.ID
	for _, j := range decoded[api.JobList](w, "list").Jobs {
		want = append(want, j.ID)
	}
	for cursor := job.ID(""); got == nil || cursor != ""; {
		page := fromJSON[api.JobList](t, c.call("job_list", jsonObject{"cursor": cursor}))
		for _, j := range page.Jobs {
			got = append(got, j.ID)
		}
		cursor = page.Next
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pages list %v, want %v", got, want)
	}
}

func TestMCPCutsLargeMissionsAndErrors(t *testing.T) {
	t.Parallel()
	c := newWorld(t, nil).mcp("agent")
	criteria := make([]string, 100)
	for i := range criteria {
		criteria[i] = fmt.Sprint(i, strings.Repeat(`<"\>`, 50))
	}
	m := c.open(jsonObject{"objective": strings.Repeat("語", 5000), "criteria": criteria})
	if len(m.Criteria) == 0 || len(m.Criteria) == len(criteria) || m.Next.Arguments.Lease != *m.Lease {
		t.Errorf("the reply has %d criteria, and next is %+v", len(m.Criteria), m.Next)
	}
	whole := fromJSON[api.Mission](t, []byte(c.read(jsonObject{"job": m.ID, "part": "mission"})))
	if len(whole.Criteria) != len(criteria) || whole.Criteria[99].Text != criteria[99] {
		t.Errorf("the part has %d criteria", len(whole.Criteria))
	}
	c.refused(fault.InvalidArgument, "", "job_start", startArgs(m, "", jsonObject{"lane": strings.Repeat("<", 30_000)}))

	for range 19 {
		c.open(nil)
	}
	list := fromJSON[struct {
		api.MissionList
		Older []string
	}](t, c.call("mission_show", nil))
	if !list.More || len(list.Missions) < 2 || len(list.Missions)+len(list.Older) != 20 {
		t.Errorf("%d missions are shown and %d named; more is %v", len(list.Missions), len(list.Older), list.More)
	}
}
