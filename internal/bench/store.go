package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/store"
)

// fullStore times the quick commands with 10 jobs stored, in turn with 10,000.
func (b *bench) fullStore() error {
	few, many := b.newFixture(0), b.newFixture(0)
	few.seed(10)
	many.seed(10_000)
	for _, args := range [][]string{{"show", "last"}, {"list"}, {"guard"}} {
		times := map[*fixture][]span{}
		for range 8 * b.runs {
			for _, f := range []*fixture{few, many} {
				cmd := f.remit(args...)
				const event = `{"tool_name": "Bash", "tool_input": {"command": "go test ./..."}, "cwd": %q}`
				cmd.Stdin = strings.NewReader(fmt.Sprintf(event, f.repo))
				_, took := f.timed(cmd)
				times[f] = append(times[f], took)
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
func (f *fixture) seed(jobs int) {
	original, _ := f.job([]string{"run", instantTask})
	if f.err != nil {
		return
	}
	ctx := context.Background()
	db, err := store.Open(ctx, layout.Data(filepath.Join(f.root, "remit")).Database())
	if err != nil {
		f.err = err
		return
	}
	f.err = errors.Join(db.Update(ctx, func(tx *store.Tx) error {
		j, err := tx.Job(ctx, original.ID)
		for i := 1; i < jobs && err == nil; i++ {
			j.ID = job.ID(host.NewID())
			err = errors.Join(tx.SaveJob(ctx, j), tx.AddBrief(ctx, j, job.Brief{Task: instantTask}))
		}
		return err
	}), db.Close())
}
