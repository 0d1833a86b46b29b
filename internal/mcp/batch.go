package mcp

import (
	"context"
	"fmt"
	"slices"
	"time"

	"remit/internal/api"
	"remit/internal/lists"
	"remit/internal/service"
)

type submitArguments struct {
	File    string `json:"file" jsonschema:"The batch file, as an absolute path or one from the server's directory."`
	Preview bool   `json:"preview,omitempty" jsonschema:"Only show what would run, and every problem in issues."`
	Holder  string `json:"holder,omitempty" jsonschema:"Your name on the leases. Default: the client's name."`
}

func (c *call) submitBatch(ctx context.Context, a submitArguments) (_ reply, err error) {
	caller := c.caller(ctx, "")
	if a.Holder != "" {
		if caller.Holder, err = service.ParseHolder(a.Holder); err != nil {
			return reply{}, err
		}
	}
	if a.Preview {
		plan, err := c.service.Preview(ctx, caller, a.File)
		return reply{body: plan, rest: "remit batch FILE --preview prints all of it."}, err
	}
	b, err := c.service.Submit(ctx, caller, a.File)
	return batchReply(b), err
}

// batchReply gives the whole batch if that fits, and else its jobs in brief.
func batchReply(b api.Batch) reply {
	if whole := (reply{body: b, untrusted: workerFieldsOfAll(b.Jobs)}); whole.fitsWhole() {
		return whole
	}
	return briefly(b, "The jobs are in brief; job_wait gives one in full.")
}

func briefly(b api.Batch, note string) reply {
	body := api.BriefBatch{Batch: b, Jobs: lists.Map(b.Jobs, api.Job.Summary), Note: note}
	return reply{body: body, rest: "job_list with a mission pages through its jobs."}
}

func (c *call) waitForBatch(ctx context.Context, ref string, timeout time.Duration) (reply, error) {
	b, err := c.service.WaitBatch(ctx, ref, timeout, func(b api.Batch) {
		active := slices.DeleteFunc(slices.Clone(b.Jobs), func(j api.Job) bool { return !j.State.Active() })
		c.progress.report(fmt.Sprintf("batch %s: %d of %d jobs are queued or running", b.ID, len(active), len(b.Jobs)))
	})
	if b.Moving {
		return briefly(b, waitNote("batch", ref)), err
	}
	return batchReply(b), err
}
