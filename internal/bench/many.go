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

// capacity is what every fixture allows.
const capacity = 8

// manyJobs starts 20 jobs at once and waits for all, then 200, and so on in turn.
func (b *bench) manyJobs() error {
	var (
		few, many           manyResult
		fewTimes, manyTimes []span
	)
	for range min(b.runs, 3) {
		var fewErr, manyErr error
		few, fewErr = b.runMany(20)
		many, manyErr = b.runMany(200)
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

type manyResult struct {
	perJob span
	// running is the most jobs that ran at once. No workspace is ever deleted
	// here, so their number at the end is their peak too.
	running, workspaces int
}

func (b *bench) runMany(jobs int) (r manyResult, err error) {
	f := b.newFixture(0)
	f.job([]string{"run", instantTask})
	began := time.Now()
	var starters errgroup.Group
	starters.SetLimit(2 * capacity)
	for range jobs {
		starters.Go(f.remit("run", "--detach", instantTask).Run)
	}
	err = starters.Wait()
	var list api.JobList
	decode(f, &list, []string{"list", "--all"})
	for _, j := range list.Jobs {
		if j.State != job.Ready {
			f.job([]string{"wait", string(j.ID)})
		}
	}
	r.perJob = span(time.Since(began)) / span(jobs)

	var audit api.Audit
	decode(f, &audit, []string{"audit"})
	running := map[job.ID]bool{}
	for _, e := range audit.Events {
		if e.Detail.State == job.Running {
			running[e.Job] = true
		} else if e.Detail.State != "" {
			delete(running, e.Job)
		}
		r.running = max(r.running, len(running))
	}
	found, globErr := filepath.Glob(filepath.Join(f.root, "remit/projects/*/workspaces/*"))
	r.workspaces = len(found)
	return r, errors.Join(err, globErr, f.close())
}
