package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/store"
	"remit/internal/supervisor"
)

// fullStore times the quick commands with 10 jobs stored, in turn with 10,000.
func (b *bench) fullStore() error {
	few, many := b.newDesk(0), b.newDesk(0)
	few.seed(10)
	many.seed(10_000)
	for _, args := range [][]string{{"show", "last"}, {"list"}, {"guard"}} {
		times := map[*desk][]span{}
		for range 8 * b.runs {
			for _, d := range []*desk{few, many} {
				cmd := d.remit(args...)
				cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"tool_name": "Bash", "tool_input": {"command": "go test ./..."}, "cwd": %q}`, d.repo))
				_, took := d.timed(cmd)
				times[d] = append(times[d], took)
			}
		}
		if few.err == nil && many.err == nil {
			name := "`" + args[0] + "` with 10,000 jobs"
			printLimit(name, median(times[many]), millis(25), "")
			printRatio(name, median(times[many]), median(times[few]), "with 10", 1.5)
		}
	}
	return errors.Join(few.close(), many.close())
}

// seed runs one real job, and stores copies of it up to the given number.
func (d *desk) seed(jobs int) {
	original, _ := d.job([]string{"run", instantTask})
	if d.err != nil {
		return
	}
	ctx := context.Background()
	db, err := store.Open(ctx, layout.Data(filepath.Join(d.root, "remit")).Database())
	if err != nil {
		d.err = err
		return
	}
	d.err = errors.Join(db.Update(ctx, func(tx *store.Tx) error {
		j, err := tx.Job(ctx, original.ID)
		for i := 1; i < jobs && err == nil; i++ {
			j.ID = job.ID(supervisor.NewID())
			err = tx.AddJob(ctx, j, job.Brief{Task: instantTask})
		}
		return err
	}), db.Close())
}
