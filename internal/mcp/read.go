package mcp

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/service"
)

// Some clients give up on a call after a minute.
const (
	defaultWaitSeconds = 45
	maxWaitSeconds     = 3600
)

type waitArguments struct {
	Job     string   `json:"job" jsonschema:"The id of a job, or of a batch."`
	Seconds *float64 `json:"timeout_seconds,omitempty" jsonschema:"How long to wait: 45 by default, at most 3600. With 0 it only looks. Many clients give up after 60."`
}

func (c *call) waitForJob(ctx context.Context, a waitArguments) (reply, error) {
	seconds := *cmp.Or(a.Seconds, new(float64(defaultWaitSeconds)))
	if seconds < 0 || seconds > maxWaitSeconds {
		return reply{}, fault.New(fault.InvalidArgument, "timeout_seconds is %v, and must be from 0 to %d", seconds, maxWaitSeconds).
			WithHint("leave it out, and call again while the job runs")
	}
	timeout := time.Duration(seconds * float64(time.Second))
	if service.IsBatch(a.Job) {
		return c.waitForBatch(ctx, a.Job, timeout)
	}
	j, err := c.service.Wait(ctx, a.Job, timeout, func(j api.Job) { c.progress.report(standing(j)) })
	if err != nil || !j.State.Active() {
		return jobReply(j, err)
	}
	return reply{body: api.UnfinishedJob{JobSummary: j.Summary(), Note: waitNote("job", string(j.ID))}, rest: restOfJob}, nil
}

func waitNote(what, id string) string {
	return fmt.Sprintf("The %s goes on. Call job_wait again, or run `remit wait %s` in a background shell: it exits when the %[1]s needs you or ends.", what, id)
}

func standing(j api.Job) string {
	state := string(j.State)
	if j.Phase != nil {
		state = string(*j.Phase)
	}
	return fmt.Sprintf("job %s: %s, round %d, step %d", j.ID, state, j.Round, j.Usage.Steps)
}

type listArguments struct {
	Mission contract.MissionID `json:"mission,omitempty" jsonschema:"Only the jobs of this mission."`
	State   string             `json:"state,omitempty" jsonschema:"Only jobs in this state, or in one of several, such as: queued,running"`
	All     bool               `json:"all,omitempty" jsonschema:"List the jobs of all repositories."`
	Limit   int                `json:"limit,omitempty" jsonschema:"The most jobs to list in this reply."`
	Cursor  job.ID             `json:"cursor,omitempty" jsonschema:"The next_cursor of the previous reply."`
}

func (c *call) listJobs(ctx context.Context, a listArguments) (reply, error) {
	// No reply has room for more.
	const most = 20
	list, err := c.service.List(ctx, service.ListRequest{
		AllRepos: a.All, Mission: a.Mission, States: strings.Fields(strings.ReplaceAll(a.State, ",", " ")),
		Before: a.Cursor, Limit: min(cmp.Or(a.Limit, most), most),
	})
	if err != nil {
		return reply{}, err
	}
	return fullest(1, len(list.Jobs), func(n int) reply {
		page := api.JobPage{Jobs: list.Jobs[:n]}
		if n < len(list.Jobs) || list.Next != "" {
			page.Next = &page.Jobs[n-1].ID
		}
		return reply{body: page, untrusted: workerFieldsOfAll(page.Jobs), rest: restOfJob}
	}), nil
}

type readArguments struct {
	Job    string `json:"job" jsonschema:"The job's id. For the part mission, a mission's id will do."`
	Part   string `json:"part" jsonschema:"diff; log; checks (with their output); review (with every finding); evidence (what Remit saw, beside the builder's claims); changes (every changed path); question; answer (a researcher's); job or mission (the whole object)."`
	Path   string `json:"path,omitempty" jsonschema:"For the part diff: only this file or directory, from the repository's root."`
	Cursor string `json:"cursor,omitempty" jsonschema:"The next_cursor of the previous page."`
}

func (c *call) readJob(ctx context.Context, a readArguments) (reply, error) {
	part, err := parsePart(a.Part)
	if err != nil {
		return reply{}, err
	}
	// A reply holds its text twice.
	page, err := c.readPart(ctx, a.Job, partRequest{Part: part, Path: a.Path, Cursor: a.Cursor, Size: maxMessage / 2})
	if err != nil {
		return reply{}, err
	}
	var untrusted []string
	if part != partMission {
		untrusted = []string{"text"}
	}
	return fullest(utf8.UTFMax, len(page.Text), func(size int) reply { return reply{body: page.head(size).Page, untrusted: untrusted} }), nil
}
