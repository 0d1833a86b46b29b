package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/tier"
)

// lingering is a builder whose first turn stays, as "sleep 7301".
const lingering = `builder() {
	echo "$TURN" >>a.txt
	if mkdir "$XDG_CACHE_HOME/once"; then step; exec sleep 7301; fi
}`

// startLingering returns once the builder of a new job has settled down.
func (c *crash) startLingering() (j *job.Job, worker *os.Process) {
	id := c.start(lingering)
	c.check(eventually(func() error {
		for pid, args := range c.alive() {
			if j = c.stored(id); strings.HasPrefix(args, "sleep 7301") && j.Usage.Steps == 1 {
				worker = c.process(pid)
				return nil
			}
		}
		return fmt.Errorf("job %s has no worker", id)
	}))
	c.t.Cleanup(func() { c.kill(worker) })
	return j, worker
}

// orphan kills a job's supervisor and its keeper, before either can act on the
// other's death.
func (c *crash) orphan(j *job.Job) {
	itsSupervisor, keeper := c.process(j.Dispatch.PID), c.process(j.Process.PID)
	c.freeze(itsSupervisor)
	c.kill(keeper)
	c.kill(itsSupervisor)
}

func (c *crash) freeze(p *os.Process) {
	c.check(p.Signal(syscall.SIGSTOP))
	c.check(eventually(func() error {
		return matches(c.must("ps", "-L", "-o", "state=", "-p", fmt.Sprint(p.Pid)), `~^(T\n)+$`)
	}))
}

func TestAQueueMovesOnPastADeadSupervisorWithNobodyLooking(t *testing.T) {
	t.Parallel()
	c := newCrash(t, levels()[0], 0)
	ahead, _ := c.startLingering()
	behind := c.start(lingering)
	if state := c.stored(behind).State; state != job.Queued {
		t.Fatalf("the second job is %s", state)
	}
	c.kill(c.process(ahead.Dispatch.PID))

	c.check(eventually(func() error { return matches(string(c.stored(behind).State), string(job.Ready)) }))
	if j := c.stored(string(ahead.ID)); j.State != job.Lost || j.Disposal != job.Observed || len(j.Work().Changes) != 1 {
		t.Errorf("the first job is %s, its disposal %s, and it changed %v", j.State, j.Disposal, j.Work().Changes)
	}
	c.isWhole()
}

func TestASupervisorDiesWhileTwoClientsSubmit(t *testing.T) {
	t.Parallel()
	c := newCrash(t, levels()[0], 0)
	victim, _ := c.startLingering()
	results := make(chan result)
	for range 2 {
		go func() { results <- c.run("remit", "run", fakeTask(lingering)) }()
	}
	c.kill(c.process(victim.Dispatch.PID))
	for range 2 {
		if r := <-results; r.status != 0 {
			t.Errorf("remit run exited with %d:\n%s%s", r.status, r.stdout, r.stderr)
		}
	}
	c.job(job.Lost, "show", string(victim.ID))
	c.isWhole()
}

func TestASurvivorBlocksItsJob(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	orphaned := func(t *testing.T) (c *crash, id string, survivor *os.Process) {
		t.Helper()
		t.Parallel()
		c = newCrash(t, contract.Unconfined, 0)
		j, survivor := c.startLingering()
		c.orphan(j)
		id = string(j.ID)
		r := c.run("remit", "revise", id, "--json")
		if j = c.stored(id); r.status != 3 || !strings.Contains(r.stdout, "owner_required") || j.State != job.Lost || j.Disposal != job.Uncertain {
			t.Fatalf("the job is %s and %s, and revise exited with %d:\n%s", j.State, j.Disposal, r.status, r.stdout)
		}
		return c, id, survivor
	}
	t.Run("until a later look finds it gone", func(t *testing.T) {
		c, id, survivor := orphaned(t)
		c.kill(survivor)
		c.check(eventually(func() error { return matches(string(*c.job(job.Lost, "show", id).Disposal), string(job.Observed)) }))
		c.job(job.Ready, "revise", id)
	})
	t.Run("until the owner resumes it elsewhere", func(t *testing.T) {
		c, id, survivor := orphaned(t)
		j := c.job(job.Ready, "revise", id, "--owner")
		if diff := c.must("remit", "diff", id); !strings.Contains(diff, "@@ -1 +1,3 @@") {
			t.Errorf("the change is not that of both turns:\n%s", diff)
		}
		// Remit cannot prove that the survivor is its own, and so leaves it be.
		theirs, err := os.Stat(fmt.Sprintf("/proc/%d/cwd", survivor.Pid))
		c.check(err)
		if ours, err := os.Stat(*j.Workspace); err != nil || os.SameFile(theirs, ours) {
			t.Errorf("the survivor shares the workspace (%v)", err)
		}
	})
}

func TestARecordThatMatchesNoProcessSignalsNobody(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]string{
		"after a reboot": `'$.process.boot', 'an earlier boot', '$.process.start', %d`,
		"a reused pid":   `'$.process.start', %d - 1`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCrash(t, contract.Unconfined, 0)
			j, _ := c.startLingering()
			c.kill(c.process(j.Dispatch.PID))
			c.check(eventually(func() error { return matches(fmt.Sprint(len(c.alive())), "0") }))

			stranger := c.command("sleep", "7302")
			c.check(stranger.Start())
			defer c.kill(stranger.Process)
			var start uint64
			_, err := fmt.Sscan(c.must("cut", "-d ", "-f22", fmt.Sprintf("/proc/%d/stat", stranger.Process.Pid)), &start)
			c.check(err)
			c.execSQL(fmt.Sprintf(`UPDATE jobs SET doc = json_set(doc, '$.process.pid', %d, `+edit+`)`, stranger.Process.Pid, start))

			if lost := c.job(job.Lost, "show", "last"); *lost.Disposal != job.Observed || len(lost.Changes) != 1 {
				t.Errorf("the disposal is %s, and the changes are %v", *lost.Disposal, lost.Changes)
			}
			c.check(stranger.Process.Signal(syscall.SIGUSR1))
			c.check(matches(stranger.Wait().Error(), "signal: "+syscall.SIGUSR1.String()))
		})
	}
}

func TestStopEndsTheWorkerOfASuspendedSupervisor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.start(`builder() { tool 'echo two >a.txt'; sleep 7205; }`)
	w.awaitProcess("sleep 7205")
	pid := *w.job(job.Running, "show", id).SupervisorPID
	// Not in the middle of a transaction, which would hold every command up.
	w.check(eventually(func() error {
		if w.job(job.Running, "show", id).Usage.Steps == 0 {
			return errors.New("the step is not stored yet")
		}
		return nil
	}))
	w.check(syscall.Kill(pid, syscall.SIGSTOP))
	r := w.run("remit", "stop", id)
	survivors := noneLeft(processesOf(w.dir, "sleep 7205"))
	w.check(errors.Join(syscall.Kill(pid, syscall.SIGCONT), survivors))
	if r.status != 1 || !strings.Contains(r.stderr, "does not respond") {
		t.Errorf("stop exited with %d: %s", r.status, r.stderr)
	}
	if j := decoded[api.Job](w, "wait", id); !j.State.Interrupted() || len(j.Changes) != 1 {
		t.Errorf("the job is %s, with the changes %v", j.State, j.Changes)
	}
}
