package job_test

import (
	"testing"

	"remit/internal/contract"
	"remit/internal/job"
)

func TestWhereAShellOpens(t *testing.T) {
	t.Parallel()
	const refused, own, copied = "refused", "the job's own workspace", "a copy"
	for name, c := range map[string]struct {
		job    job.Job
		want   string
		checks bool
	}{
		"ready":     {job.Job{State: job.Ready, Lane: contract.Coding}, own, true},
		"failed":    {job.Job{State: job.Failed, Lane: contract.Coding}, own, true},
		"queued":    {job.Job{State: job.Queued, Lane: contract.Coding}, refused, true},
		"running":   {job.Job{State: job.Running, Lane: contract.Coding}, refused, true},
		"accepted":  {job.Job{State: job.Accepted, Lane: contract.Coding}, copied, true},
		"other":     {job.Job{State: job.NeedsInput, Lane: contract.Other}, copied, true},
		"fleet":     {job.Job{State: job.Ready, Lane: contract.Coding, On: contract.Fleet}, copied, true},
		"uncertain": {job.Job{State: job.Lost, Lane: contract.Coding, Disposal: job.Uncertain}, copied, true},
		"abandoned": {job.Job{State: job.Stopped, Lane: contract.Coding, Abandoned: true}, copied, true},
		"declined":  {job.Job{State: job.Declined}, refused, false},
		"discarded": {job.Job{State: job.Discarded}, refused, false},
		"self":      {job.Job{State: job.Done, Worker: job.Worker{Executor: contract.ExecutorSelf}}, refused, false},
	} {
		got := own
		if c.job.TakesShell(false) != nil {
			got = refused
		} else if c.job.Uneditable() != "" {
			got = copied
		}
		if checks := c.job.TakesShell(true) == nil; got != c.want || checks != c.checks {
			t.Errorf("%s: got %s, and with the checks %t; want %s and %t", name, got, checks, c.want, c.checks)
		}
	}
}
