package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"remit/internal/api"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/store"
)

// capacity is what every fixture allows.
const capacity = 8

// manyJobs starts 20 jobs at once and waits for all, then 200, and so on in turn.
func (b *bench) manyJobs() error {
	var few, many manyResult
	var fewTimes, manyTimes []span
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
	f.job("run", instantTask)
	began := time.Now()
	var starters errgroup.Group
	starters.SetLimit(2 * capacity)
	for range jobs {
		starters.Go(f.remit("run", "--detach", instantTask).Run)
	}
	err = starters.Wait()
	list, _ := decode[api.JobList](f, []string{"list", "--all"})
	for _, j := range list.Jobs {
		if j.State != job.Ready {
			f.job("wait", string(j.ID))
		}
	}
	r.perJob = span(time.Since(began)) / span(jobs)

	audit, _ := decode[api.Audit](f, []string{"audit"})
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
			printLimit(name, median(times[many]), 25*ms, "")
			printRatio(name, median(times[many]), median(times[few]), "with 10", 1.5)
		}
	}
	return errors.Join(few.close(), many.close())
}

// seed runs one real job, and stores copies of it up to the given number.
func (f *fixture) seed(jobs int) {
	original, _ := f.job("run", instantTask)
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
		if err != nil {
			return err
		}
		for range jobs - 1 {
			j.ID = job.ID(host.NewID())
			if err := errors.Join(tx.SaveJob(ctx, j), tx.AddBrief(ctx, j, job.Brief{Task: instantTask})); err != nil {
				return err
			}
		}
		return nil
	}), db.Close())
}

// waiter measures what waiting on a job costs, and how soon it learns of a stop.
func (b *bench) waiter() error {
	f := b.newFixture(0)
	var delay []span
	var idle []percent
	var supervisor []memory
	for range b.runs {
		// One whole round first, so that the supervisor has done all that it does.
		j, _ := f.job("run", "--detach", "Edit.\n```fake\n"+
			`builder() { echo two >a.txt; [ "$ROUND" = 1 ] || sleep 600; }; reviewer() { reject Again; }`+"\n```")
		wait := f.remit("wait", "--json", string(j.ID))
		out, err := wait.StdoutPipe()
		if f.err != nil || err != nil || wait.Start() != nil {
			return errors.Join(errors.New("cannot start a waiter"), err, f.close())
		}
		const window = 3 * time.Second
		time.Sleep(time.Second)
		before := cpuTime(wait.Process.Pid)
		time.Sleep(window)
		idle = append(idle, percent(100*float64(cpuTime(wait.Process.Pid)-before)/float64(window)))
		supervisor = append(supervisor, peakMemory(*j.SupervisorPID))

		stop := f.remit("stop", string(j.ID))
		var stopped api.Job
		f.err = errors.Join(stop.Start(), json.NewDecoder(out).Decode(&stopped))
		delay = append(delay, span(time.Since(stopped.UpdatedAt)))
		f.err = errors.Join(f.err, stop.Wait())
		_ = wait.Wait() // It exits with 1, as the job is stopped.
	}
	if f.err == nil {
		printLimit("A state change reaches a waiter", median(delay), 50*ms, "")
		printLimit("An idle waiter's CPU", median(idle), 1, "")
		printLimit("Supervisor memory, 2 files", median(supervisor), 30e6, "")
	}
	return f.close()
}
