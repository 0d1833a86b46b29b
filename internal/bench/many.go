package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"remit/internal/job"
)

// manyJobs starts 20 jobs at capacity 8 and waits for all, then 200.
func (b *bench) manyJobs() error {
	few, fewWorkspaces, fewErr := b.timePerJob(20)
	many, manyWorkspaces, manyErr := b.timePerJob(200)
	if err := errors.Join(fewErr, manyErr); err != nil {
		return err
	}
	printRatio("Time per job, of 200", many, few, "of 20", 1.2)
	// Each side of the pool holds twice the capacity at most.
	fmt.Printf("| Workspaces after 200 jobs | %d | %d, after 20 | | 32 | %s |\n", manyWorkspaces, fewWorkspaces, yes(manyWorkspaces <= 32))
	return nil
}

func (b *bench) timePerJob(jobs int) (perJob span, workspaces int, err error) {
	d := b.newDesk(0)
	d.job([]string{"run", instantTask})
	began := time.Now()
	ids := make([]job.ID, jobs)
	for i := range ids {
		j, _ := d.job([]string{"run", "--detach", instantTask})
		ids[i] = j.ID
	}
	for _, id := range ids {
		d.job([]string{"wait", string(id)})
	}
	perJob = span(time.Since(began)) / span(jobs)
	found, err := filepath.Glob(filepath.Join(d.root, "remit/projects/*/workspaces/*"))
	return perJob, len(found), errors.Join(err, d.close())
}
