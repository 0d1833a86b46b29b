package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"remit/internal/api"
	"remit/internal/job"
)

// capacity is what every desk allows.
const capacity = 8

// manyJobs starts 20 jobs at once and waits for all, then 200, and so on in turn.
func (b *bench) manyJobs() error {
	var (
		few, many           crowdResult
		fewTimes, manyTimes []span
	)
	for range min(b.runs, 3) {
		var fewErr, manyErr error
		few, fewErr = b.crowd(20)
		many, manyErr = b.crowd(200)
		if err := errors.Join(fewErr, manyErr); err != nil {
			return err
		}
		fewTimes, manyTimes = append(fewTimes, few.perJob), append(manyTimes, many.perJob)
	}
	printRatio(fmt.Sprintf("Time per job, of 200 (%d ran at once)", many.running), median(manyTimes), median(fewTimes), "of 20", 1.2)
	// Each side of the pool holds twice the capacity at most.
	const bound = 4 * capacity
	fmt.Printf("| Workspaces after 200 jobs | %d | %d, after 20 | | %d | %s |\n", many.workspaces, few.workspaces, bound, yes(many.workspaces <= bound))
	return nil
}

type crowdResult struct {
	perJob span
	// running is the most jobs that ran at once. No workspace is ever deleted
	// here, so their number at the end is their peak too.
	running, workspaces int
}

func (b *bench) crowd(jobs int) (r crowdResult, err error) {
	d := b.newDesk(0)
	d.job([]string{"run", instantTask})
	began := time.Now()
	var starters errgroup.Group
	starters.SetLimit(2 * capacity)
	for range jobs {
		starters.Go(d.remit("run", "--detach", instantTask).Run)
	}
	err = starters.Wait()
	var list api.JobList
	decode(d, &list, []string{"list", "--all"})
	for _, j := range list.Jobs {
		if j.State != job.Ready {
			d.job([]string{"wait", string(j.ID)})
		}
	}
	r.perJob = span(time.Since(began)) / span(jobs)

	var audit api.Audit
	decode(d, &audit, []string{"audit"})
	running := map[job.ID]bool{}
	for _, e := range audit.Events {
		if e.Detail.State == job.Running {
			running[e.Job] = true
		} else if e.Detail.State != "" {
			delete(running, e.Job)
		}
		r.running = max(r.running, len(running))
	}
	found, globErr := filepath.Glob(filepath.Join(d.root, "remit/projects/*/workspaces/*"))
	r.workspaces = len(found)
	return r, errors.Join(err, globErr, d.close())
}
