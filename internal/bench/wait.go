package main

import (
	"encoding/json"
	"errors"
	"time"

	"remit/internal/api"
)

// waiter measures what waiting on a job costs, and how soon it learns of a stop.
func (b *bench) waiter() error {
	f := b.newFixture(0)
	var delay []span
	var idle []percent
	var supervisor []memory
	for range b.runs {
		// One whole round first, so that the supervisor has done all that it does.
		j, _ := f.job([]string{"run", "--detach", "Edit.\n```fake\n" +
			`builder() { echo two >a.txt; [ "$ROUND" = 1 ] || sleep 600; }; reviewer() { reject Again; }` + "\n```"})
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
		printLimit("A state change reaches a waiter", median(delay), millis(50), "")
		printLimit("An idle waiter's CPU", median(idle), 1, "")
		printLimit("Supervisor memory, 2 files", median(supervisor), 30e6, "")
	}
	return f.close()
}
