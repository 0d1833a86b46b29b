package mcp

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/service"
)

const (
	// shortWait is the default, since some clients give up on a call after a minute.
	shortWait = 45 * time.Second
	// longWait is the default for a client that is known to allow it.
	longWait = 25 * time.Minute
	maxWait  = time.Hour
)

type waitArguments struct {
	Job     string   `json:"job" jsonschema:"The id of a job, or of a batch. Of several, with commas, the first that needs someone is returned."`
	Seconds *float64 `json:"timeout_seconds,omitempty" jsonschema:"How long to wait: 45 by default, at most 3600. With 0 it only looks. Many clients give up after 60. Leave it out: the default is longer where that is known to work."`
}

func (a waitArguments) refs() []string { return splitList(a.Job) }

// splitList splits an argument whose items are separated by commas or spaces.
func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func (c *call) timeout(a waitArguments) (time.Duration, error) {
	switch {
	case len(a.refs()) == 0:
		return 0, fault.New(fault.InvalidArgument, "the argument job names no job").WithHint("remit list lists them")
	case a.Seconds == nil && c.allows(c.clientName()) > longWait:
		return longWait, nil
	case a.Seconds == nil:
		return shortWait, nil
	case *a.Seconds < 0 || *a.Seconds > maxWait.Seconds():
		return 0, fault.New(fault.InvalidArgument, "timeout_seconds is %v, and must be from 0 to %v", *a.Seconds, maxWait.Seconds()).
			WithHint("leave it out, and call again while the job runs")
	}
	return time.Duration(*a.Seconds * float64(time.Second)), nil
}

func (c *call) watch(j api.Job) { c.progress <- progressLine(j) }

// waitForAny is job_wait of the brief set. It returns a single job, even when it waits for a batch.
func (c *call) waitForAny(ctx context.Context, a waitArguments) (reply, error) {
	timeout, err := c.timeout(a)
	if err != nil {
		return reply{}, err
	}
	first, err := c.service.WaitAny(ctx, a.refs(), timeout, c.watch)
	if err != nil {
		return reply{}, err
	}
	b := c.brief(ctx, first.Job)
	if b.State.Active() {
		b.Next.Arguments.Job = job.ID(strings.Join(a.refs(), ","))
	} else if len(first.Others) > 0 {
		b.Others = api.Commas(first.Others)
		b.Next = cmp.Or(b.Next, api.WaitFor(first.Others...))
	}
	return briefReply(b, first.Job), nil
}

func (c *call) waitForJob(ctx context.Context, a waitArguments) (reply, error) {
	timeout, err := c.timeout(a)
	if err != nil {
		return reply{}, err
	}
	var first service.Arrival
	switch refs := a.refs(); {
	case len(refs) > 1:
		first, err = c.service.WaitAny(ctx, refs, timeout, c.watch)
		if first.Job.State.Active() {
			first.Job.Next.Arguments.Job = job.ID(strings.Join(refs, ","))
		}
	case service.IsBatch(refs[0]):
		return c.waitForBatch(ctx, refs[0], timeout)
	default:
		first.Job, err = c.service.Wait(ctx, refs[0], timeout, c.watch)
	}
	j := first.Job
	if err != nil || !j.State.Active() {
		return c.jobReply(ctx, j, err)
	}
	return replyOf(api.UnfinishedJob{JobSummary: j.Summary(), Note: waitNote("job", string(j.ID))}, restOfJob), nil
}

func waitNote(what, id string) string {
	return fmt.Sprintf("The %s goes on. Call job_wait again, or run `remit wait %s` in a background shell: "+
		"it exits when the %[1]s needs you or ends.", what, id)
}

func progressLine(j api.Job) string {
	state := string(j.State)
	if j.Phase != nil {
		state = string(*j.Phase)
	}
	return fmt.Sprintf("job %s: %s, round %d, step %d", j.ID, state, j.Round, j.Usage.Steps)
}

func (c *call) waitForBatch(ctx context.Context, ref string, timeout time.Duration) (reply, error) {
	b, err := c.service.WaitBatch(ctx, ref, timeout, func(b api.Batch) {
		active := lists.Filter(b.Jobs, func(j api.Job) bool { return j.State.Active() })
		c.progress <- fmt.Sprintf("batch %s: %d of %d jobs are queued or running", b.ID, len(active), len(b.Jobs))
	})
	if b.Moving {
		return briefly(b, waitNote("batch", ref)), err
	}
	return batchReply(b), err
}
