package main

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"remit/internal/api"
	"remit/internal/job"
)

var measureFleet = flag.Bool("measure-fleet", false, "run TestMeasureFleet")

// TestMeasureFleet prints the fleet's timings, and judges none of them.
func TestMeasureFleet(t *testing.T) {
	if !*measureFleet {
		t.Skip("this is a benchmark: run it with -measure-fleet")
	}
	f := newFleet(t)
	m := f.worker("1", 1)
	w := f.enrol(newWorld(t, map[string]string{".remit.toml": "checks = [\"true\"]\n[limits]\nparallel = 8\n"}))

	// What the fleet adds does not depend on how long a turn takes.
	times := map[string][]time.Duration{}
	for range 5 {
		for _, on := range []string{"local", "fleet"} {
			began := time.Now()
			w.job(job.Ready, "run", "--on", on, fakeTask(`builder() { echo $JOB >a.txt; }`))
			times[on] = append(times[on], time.Since(began).Round(time.Millisecond))
		}
	}
	median := func(on string) time.Duration { return slices.Sorted(slices.Values(times[on]))[2] }
	t.Logf("one job: %s locally and %s on the fleet, which adds %s", median("local"), median("fleet"), median("fleet")-median("local"))

	stubborn := w.start("trap '' TERM; tool true; sleep 7200")
	w.awaitLog(stubborn, "step: bash")
	began := time.Now()
	w.job(job.Stopped, "stop", stubborn)
	t.Logf("remit stop, for a process that ignores TERM: %s", time.Since(began).Round(time.Millisecond))

	for name, end := range map[string]func(api.Job) []string{
		"stop":       func(j api.Job) []string { return []string{"stop", string(j.ID)} },
		"revocation": func(j api.Job) []string { return []string{"lease", "revoke", string(j.Lease)} },
		"expiry":     func(j api.Job) []string { return []string{"mission", "renew", string(j.Mission), "--ttl", "2s"} },
	} {
		var slowest time.Duration
		for range 5 {
			id := w.start("tool true; sleep 7203")
			m.awaitProcess("sleep 7203")
			args, began := end(w.job(job.Running, "show", id)), time.Now()
			if name == "expiry" {
				began = began.Add(2 * time.Second)
			}
			w.must("remit", args...)
			// The long pauses of eventually would be counted too.
			for noneLeft(processesOf(m.dir, "sleep 7203")) != nil && time.Since(began) < patience {
				time.Sleep(20 * time.Millisecond)
			}
			slowest = max(slowest, time.Since(began).Round(time.Millisecond))
			w.job(job.Stopped, "wait", id)
		}
		t.Logf("from %s until the remote process is gone, at worst of five: %s", name, slowest)
	}

	perMinute := func(jobs int) float64 {
		w.check(writeFiles(w.dir, map[string]string{"tasks.toml": fleetBatch(jobs, "sleep 10\nbuilder() { echo $JOB >a.txt; }")}))
		began := time.Now()
		w.must("remit", "wait", string(decoded[api.Batch](w, "batch", "../tasks.toml").ID))
		return float64(jobs) / time.Since(began).Minutes()
	}
	one := perMinute(2)
	for i := 2; i <= 4; i++ {
		f.worker(fmt.Sprint(i), 1)
	}
	four := perMinute(8)
	t.Logf("jobs a minute: %.2f with one worker and %.2f with four, which is %.2f times as many", one, four, four/one)
}
