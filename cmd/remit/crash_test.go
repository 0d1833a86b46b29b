package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/filelock"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/store"
)

var (
	crashRuns = flag.Int("crash.runs", sized(7, 30), "how many supervisors to kill, and three times how many commands")
	crashSeed = flag.Uint64("crash.seed", 1, "the seed from which TestCrash draws its moments")
)

// crashScript keeps a diary that Remit knows nothing of, in the one directory
// that every turn can write and that outlasts it.
const crashScript = `
note() { echo "$1 $TURN" >>"$XDG_CACHE_HOME/diary"; }
gate() { while [ -e "$XDG_CACHE_HOME/$1" ]; do sleep 0.01; done; }
builder() {
	note builder
	(setsid sleep 7300 &)
	gate building
	step
	echo "$TURN" >>a.txt
	note wrote
	for n in 1 2 3 4 5 6 7 8; do mkdir -p "d$n"; echo "$n" >"d$n/new.txt"; done
}
reviewer() { note reviewer; (setsid sleep 7300 &); gate reviewing; }`

// crashCheck leaves a process behind on the base too, and stops at its gate only on the change.
const crashCheck = `(setsid sleep 7300 &); [ -e d1 ] || exit 0
cd ~/.npm/_cacache; echo check >>diary; while [ -e checking ]; do sleep 0.01; done`

const queued = job.Phase(job.Queued)

// TestCrash kills a supervisor with SIGKILL. Each run holds a job at a gate in
// one phase, opens the gate, and kills after a random delay, which often
// reaches into a later phase. The first run of each phase leaves the gate
// shut, so that none is missed on any machine.
func TestCrash(t *testing.T) {
	t.Parallel()
	phases := []job.Phase{queued, job.Preparing, job.Building, job.Checking, job.Reviewing}
	var mu sync.Mutex
	kills := map[job.Phase]int{}
	t.Cleanup(func() { t.Logf("seed %d, kills in each phase: %v", *crashSeed, kills) })
	for n := range *crashRuns {
		aim, level := phases[n%len(phases)], levels()[n%len(levels())]
		t.Run(fmt.Sprintf("%d_%s_%s", n, aim, level), func(t *testing.T) {
			t.Parallel()
			c := newCrash(t, level, n)
			id, victim, open := c.holdIn(aim)
			if n >= len(phases) {
				open()
				// Short delays are the likelier, as some phases are short.
				time.Sleep(time.Duration(c.random.Float64() * c.random.Float64() * float64(6*c.beat)))
			}
			c.kill(victim)
			before := c.stored(id)
			open()
			hit := phaseOf(before)
			if n < len(phases) && hit != aim {
				t.Errorf("the kill fell in phase %s", hit)
			}
			mu.Lock()
			kills[hit]++
			mu.Unlock()
			c.recovers(before)
		})
	}
}

// TestCrashOfACommand kills run, accept or apply, and gives the command again.
func TestCrashOfACommand(t *testing.T) {
	t.Parallel()
	commands := []struct {
		args  []string
		beats float64 // about how long it takes
		state job.State
	}{
		{[]string{"run", "--key", "once", "--check", crashCheck, fakeTask(crashScript)}, 6, job.Ready},
		{[]string{"accept", "last"}, 2, job.Accepted},
		{[]string{"apply", "last"}, 5, job.Accepted},
	}
	for n := range *crashRuns / 3 {
		level := levels()[n%len(levels())]
		t.Run(fmt.Sprintf("%d_%s", n, level), func(t *testing.T) {
			t.Parallel()
			c := newCrash(t, level, n)
			var j api.Job
			for _, command := range commands {
				cmd := c.command("remit", command.args...)
				c.check(cmd.Start())
				time.Sleep(time.Duration(c.random.Float64() * command.beats * float64(c.beat)))
				c.check(cmd.Process.Kill())
				_ = cmd.Wait() // It may have finished first.
				j = c.job(command.state, command.args...)
			}
			if jobs := decoded[api.JobList](c.world, "list").Jobs; len(jobs) != 1 || j.Usage.Turns != 2 {
				t.Errorf("there are %d jobs, and the last had %d turns", len(jobs), j.Usage.Turns)
			}
			c.launchedAtMost(1, j)
			c.must("remit", "verify", "last")
			if status := c.must("git", "status", "--porcelain", "--ignored"); strings.Count(status, "\n") != 9 {
				t.Errorf("the work tree has more or less than the change:\n%s", status)
			}
			c.isWhole()
		})
	}
}

// A crash is a world in which something is killed.
type crash struct {
	*world
	data   layout.Data
	db     *store.Store
	random *rand.Rand
	// beat is how long a small command takes under the present load.
	beat   time.Duration
	gitDir string // the fingerprint of the source's
}

func newCrash(t *testing.T, level contract.Confinement, n int) *crash {
	t.Helper()
	w := newWorld(t, nil)
	w.configure("parallel = 1\n" + sandboxSetting(level))
	w.env = append(w.env, "TMPDIR="+w.dir)
	c := &crash{world: w, data: layout.Data(w.home()), random: rand.New(rand.NewPCG(*crashSeed, uint64(n)))}
	var err error
	c.db, err = store.Open(t.Context(), c.data.Database())
	w.check(err)
	t.Cleanup(func() { c.db.Close() })
	began := time.Now()
	w.must("remit", "list")
	c.beat = time.Since(began)
	c.gitDir, err = fingerprint(filepath.Join(w.repo, ".git"))
	w.check(err)
	return c
}

func (c *crash) turnsDir() string { return filepath.Join(c.home(), "cache", "worker") }

// checksDir is a shared cache, since nothing else of a check's outlasts it.
func (c *crash) checksDir() string {
	return filepath.Join(c.data.Caches(c.repo, layout.Check), ".npm/_cacache")
}

// shut closes a gate, and returns the function that opens it.
func (c *crash) shut(dir string, gate job.Phase) (open func()) {
	c.check(writeFiles(dir, map[string]string{string(gate): ""}))
	return func() { c.check(os.RemoveAll(filepath.Join(dir, string(gate)))) }
}

// holdIn starts a job that stays in a phase until open is called.
func (c *crash) holdIn(phase job.Phase) (id string, itsSupervisor *os.Process, open func()) {
	switch phase {
	case queued:
		open = c.shut(c.turnsDir(), queued)
		c.start(`builder() { while [ -e "$XDG_CACHE_HOME/queued" ]; do sleep 0.01; done; }`)
	case job.Preparing:
		unlock, err := filelock.Lock(c.t.Context(), c.data.UseLock(c.repo))
		c.check(err)
		open = sync.OnceFunc(unlock)
	case job.Checking:
		open = c.shut(c.checksDir(), phase)
	case job.Building, job.Reviewing:
		open = c.shut(c.turnsDir(), phase)
	}
	c.t.Cleanup(open)
	id = c.start(crashScript, "--check", crashCheck)
	c.check(eventually(func() error { return matches(string(phaseOf(c.stored(id))), string(phase)) }))
	return id, c.process(c.stored(id).Dispatch.PID), open
}

// stored reads a job without the reconciling that any command would do.
func (c *crash) stored(id string) *job.Job {
	j, err := c.db.Job(c.t.Context(), job.ID(id))
	c.check(err)
	return j
}

func phaseOf(j *job.Job) job.Phase {
	if j.State == job.Running {
		return j.Phase()
	}
	return job.Phase(j.State)
}

// process returns a handle on one of the world's processes, which is alive.
// Unlike its pid, the handle never comes to mean another.
func (c *crash) process(pid int) *os.Process {
	p, err := os.FindProcess(pid)
	c.check(err)
	if _, ours := c.alive()[pid]; !ours {
		c.t.Fatalf("process %d is not this test's", pid)
	}
	return p
}

// kill returns once p is dead, and has dropped its locks.
func (c *crash) kill(p *os.Process) {
	if err := p.Kill(); !errors.Is(err, os.ErrProcessDone) {
		c.check(err)
	}
	c.check(eventually(func() error {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
		if err != nil {
			return nil //nolint:nilerr // It has been collected.
		}
		return matches(string(stat), `~(?s)State:\s+Z.*Threads:\s+1\n`)
	}))
}

// alive returns the command line of each of the world's processes.
func (c *crash) alive() map[int]string {
	if runtime.GOOS != "linux" {
		c.t.Skip("these tests need /proc")
	}
	found, err := processesOf(c.dir, "")
	c.check(err)
	return found
}

// diary returns what the workers and the check have noted after a word.
func (c *crash) diary(word string) (turns []string) {
	for _, dir := range []string{c.turnsDir(), c.checksDir()} {
		text, err := os.ReadFile(filepath.Join(dir, "diary"))
		if !errors.Is(err, fs.ErrNotExist) {
			c.check(err)
		}
		for line := range strings.Lines(string(text)) {
			if rest, ok := strings.CutPrefix(line, word); ok {
				turns = append(turns, strings.TrimSpace(rest))
			}
		}
	}
	return turns
}

// recovers checks what the next commands make of a job that a crash left as before.
func (c *crash) recovers(before *job.Job) {
	id, want := string(before.ID), job.Lost
	if !before.State.Active() {
		want = before.State
	}
	j := c.job(want, "show", id)
	for pid, args := range c.alive() {
		if strings.HasPrefix(args, "sleep 7300") {
			c.t.Errorf("process %d outlives its job: %s", pid, args)
		}
	}
	if j.SupervisorPID != nil || j.Usage.Turns > 0 && (j.Disposal == nil || *j.Disposal != job.Observed) {
		c.t.Errorf("the job's processes are not seen gone:\n%s", c.must("remit", "show", "--json", id))
	}
	c.isWhole()
	c.launchedAtMost(1, j)
	c.keptItsWork(id)
	after := c.stored(id)
	c.countsOn(before, after)

	j = c.job(job.Ready, "revise", id)
	c.launchedAtMost(2, j)
	c.keptItsWork(id)
	if j.Usage.Turns != after.Usage.Turns+2 {
		c.t.Errorf("%d turns, a build and a review make %d", after.Usage.Turns, j.Usage.Turns)
	}
	c.countsOn(after, c.stored(id))
	c.isWhole()
}

func (c *crash) countsOn(before, after *job.Job) {
	if a, b := before.Usage, after.Usage; b.Turns < a.Turns || b.Steps < a.Steps || b.Tokens < a.Tokens || b.CostUSD < a.CostUSD || b.Time < a.Time {
		c.t.Errorf("the usage fell from %+v to %+v", a, b)
	}
}

// launchedAtMost checks that nothing ran more often than it was asked for,
// and that each turn that ran was recorded, and ran once.
func (c *crash) launchedAtMost(times int, j api.Job) {
	for _, word := range []string{"builder", "check", "reviewer"} {
		if n := len(c.diary(word)); n > times {
			c.t.Errorf("the %s was launched %d times", word, n)
		}
	}
	recorded := c.stored(string(j.ID)).Turns
	for _, id := range slices.Concat(c.diary("builder"), c.diary("reviewer")) {
		i := slices.IndexFunc(recorded, func(turn job.Turn) bool { return string(turn.ID) == id })
		if i < 0 {
			c.t.Fatalf("turn %s ran twice, or without a record", id)
		}
		recorded = slices.Delete(recorded, i, i+1)
	}
}

func (c *crash) keptItsWork(id string) {
	diff := c.must("remit", "diff", id)
	for _, turn := range c.diary("wrote") {
		if !strings.Contains(diff, "+"+turn+"\n") {
			c.t.Errorf("the snapshot lacks what turn %s wrote:\n%s", turn, diff)
		}
	}
}

// isWhole waits for the last process to go, and checks what must hold after any crash.
func (c *crash) isWhole() {
	c.check(eventually(func() error { return noneLeft(c.alive(), nil) }))
	if active, err := c.db.AllActive(c.t.Context()); err != nil || len(active) > 0 {
		c.t.Errorf("these jobs are still active: %v (%v)", active, err)
	}
	c.must("remit", "audit")
	c.must("git", "fsck", "--strict")
	if now, err := fingerprint(filepath.Join(c.repo, ".git")); err != nil || now != c.gitDir {
		c.t.Errorf("the source's git directory has changed (%v)", err)
	}
}
