package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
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
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/store"
	"remit/internal/tier"
)

// In full, these and land.kills make 1,000 kills.
var (
	crashRuns     = flag.Int("crash.runs", tier.Sized(len(crashKinds), 750), "how many supervisors to kill")
	crashCommands = flag.Int("crash.commands", tier.Sized(1, 40), "how often to kill each of run, accept, rebase and apply")
	crashSeed     = flag.Uint64("crash.seed", 1, "the seed from which TestCrash draws its moments")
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

// A killCount counts kills by where they were aimed and where they fell. It is logged when its test ends.
type killCount struct {
	mu   sync.Mutex
	fell map[string]map[string]int
}

func countKills(t *testing.T, seed uint64) *killCount {
	t.Helper()
	k := &killCount{fell: map[string]map[string]int{}}
	t.Cleanup(func() {
		total := 0
		for _, aim := range slices.Sorted(maps.Keys(k.fell)) {
			n := 0
			for _, count := range k.fell[aim] {
				n += count
			}
			total += n
			t.Logf("%s: %d kills, which fell in %v", aim, n, k.fell[aim])
		}
		t.Logf("seed %d: %d kills in all", seed, total)
	})
	return k
}

func (k *killCount) add(aim, fell string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.fell[aim] == nil {
		k.fell[aim] = map[string]int{}
	}
	k.fell[aim][fell]++
}

// TestCrash kills a supervisor with SIGKILL. Each run holds a job at a gate of
// one kind, opens the gate, and kills after a random delay, which often
// reaches into a later phase. The first run of each kind leaves the gate
// shut, so that none is missed on any machine.
func TestCrash(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	kills := countKills(t, *crashSeed)
	for n := range *crashRuns {
		round, place := n/len(crashKinds), n%len(crashKinds)
		kind, level := crashKinds[place], levels()[(round+place)%len(levels())]
		t.Run(fmt.Sprintf("%d_%s_%s", n, kind.name, level), func(t *testing.T) {
			t.Parallel()
			c := newCrashWith(t, level, n, kind.files)
			c.staysShut = round == 0
			h := kind.hold(c)
			if !c.staysShut {
				h.open()
				// Short delays are the likelier, as some phases are short.
				time.Sleep(time.Duration(c.random.Float64() * c.random.Float64() * kind.beats * float64(c.beat)))
			}
			c.kill(h.supervisor)
			before := c.stored(h.id)
			fell := string(phaseOf(before))
			if h.isHeld(before) {
				fell = kind.name
			} else if c.staysShut {
				t.Errorf("the kill missed the gate, and fell in phase %s", fell)
			}
			kills.add(kind.name, fell)
			if c.staysShut {
				h.open()
			}
			after := c.recovers(before, h.revise...)
			if h.verify != nil {
				h.verify(after)
			}
		})
	}
}

// TestCrashOfACommand kills run, accept, rebase or apply, and gives the command again.
func TestCrashOfACommand(t *testing.T) {
	t.Parallel()
	kills := countKills(t, *crashSeed)
	for n := range *crashCommands {
		level := levels()[n%len(levels())]
		t.Run(fmt.Sprintf("%d_%s", n, level), func(t *testing.T) {
			t.Parallel()
			c := newCrash(t, level, n)
			// beats is about how long the command takes.
			killAndRepeat := func(beats float64, want job.State, args ...string) api.Job {
				cmd := c.command("remit", args...)
				c.check(cmd.Start())
				time.Sleep(time.Duration(c.random.Float64() * beats * float64(c.beat)))
				c.check(cmd.Process.Kill())
				_ = cmd.Wait() // Its state says whether it had finished.
				if cmd.ProcessState.Exited() {
					kills.add(args[0], "finished")
				} else {
					kills.add(args[0], "running")
				}
				return c.job(want, args...)
			}
			killAndRepeat(6, job.Ready, "run", "--key", "once", "--check", crashCheck, fakeTask(crashScript))
			j := killAndRepeat(2, job.Accepted, "accept", "last")
			if jobs := decoded[api.JobList](c.world, "list").Jobs; len(jobs) != 1 || j.Usage.Turns != 2 {
				t.Errorf("there are %d jobs, and the last had %d turns", len(jobs), j.Usage.Turns)
			}
			c.launchedAtMost(1, j)

			c.check(writeFiles(c.repo, map[string]string{movedFile: "moved\n"}))
			successor := killAndRepeat(6, job.Ready, "rebase", string(j.ID))
			jobs, checks := decoded[api.JobList](c.world, "list", "--all").Jobs, len(c.diary("check"))
			if len(jobs) != 2 || successor.Usage.Turns != 0 || checks != 2 {
				t.Errorf("the rebase has left %d jobs, taken %d turns, and made it %d checks", len(jobs), successor.Usage.Turns, checks)
			}
			id := string(successor.ID)
			c.job(job.Accepted, "accept", id)
			killAndRepeat(5, job.Accepted, "apply", id)
			c.must("remit", "verify", id)
			if status := c.must("git", "status", "--porcelain", "--ignored"); strings.Count(status, "\n") != 10 {
				t.Errorf("the work tree has more or less than the change and %s:\n%s", movedFile, status)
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
	// staysShut is true if the kill comes before the gate is opened.
	staysShut bool
	// earlier counts, by its word in the diary, what ran before the step that is killed.
	earlier map[string]int
}

func newCrash(t *testing.T, level contract.Confinement, n int) *crash {
	t.Helper()
	return newCrashWith(t, level, n, nil)
}

func newCrashWith(t *testing.T, level contract.Confinement, n int, files map[string]string) *crash {
	t.Helper()
	w := newWorld(t, files)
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

// servicesDir is the same for the services of a builder's turn.
func (c *crash) servicesDir() string {
	return filepath.Join(c.data.Caches(c.repo, layout.Build), ".npm/_cacache")
}

// shut closes a gate, and returns the function that opens it.
func (c *crash) shut(dir string, gate job.Phase) (open func()) {
	c.check(writeFiles(dir, map[string]string{string(gate): ""}))
	open = func() { c.check(os.RemoveAll(filepath.Join(dir, string(gate)))) }
	c.t.Cleanup(open)
	return open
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

// diary returns what the workers, the check and the service have noted after a word.
func (c *crash) diary(word string) (turns []string) {
	for _, dir := range []string{c.turnsDir(), c.checksDir(), c.servicesDir()} {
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
// It revises the job with the given flags, and returns it as it then is.
func (c *crash) recovers(before *job.Job, flags ...string) *job.Job {
	id, want := string(before.ID), job.Lost
	if !before.State.Active() {
		want = before.State
	}
	j := c.job(want, "show", id)
	c.nothingLingers()
	if j.SupervisorPID != nil || j.Usage.Turns > 0 && (j.Disposal == nil || *j.Disposal != job.Observed) {
		c.t.Errorf("the job's processes are not seen gone:\n%s", c.must("remit", "show", "--json", id))
	}
	c.isWhole()
	c.launchedAtMost(1, j)
	c.keptItsWork(id)
	after := c.stored(id)
	c.countsOn(before, after)
	if left := after.Processes(); len(left) > 0 {
		c.t.Errorf("the job still records the processes %+v", left)
	}

	j = c.job(job.Ready, append([]string{"revise", id}, flags...)...)
	c.launchedAtMost(2, j)
	c.keptItsWork(id)
	if j.Usage.Turns != after.Usage.Turns+2 {
		c.t.Errorf("%d turns, a build and a review make %d", after.Usage.Turns, j.Usage.Turns)
	}
	revised := c.stored(id)
	c.countsOn(after, revised)
	c.isWhole()
	return revised
}

// nothingLingers checks, without waiting, that the service and what the scripts left behind are gone.
func (c *crash) nothingLingers() {
	for pid, args := range c.alive() {
		if strings.HasPrefix(args, "sleep 7300") || strings.HasPrefix(args, serviceCommand) {
			c.t.Errorf("process %d outlives its job: %s", pid, args)
		}
	}
}

func (c *crash) countsOn(before, after *job.Job) {
	a, b := before.Usage, after.Usage
	if b.Turns < a.Turns || b.Steps < a.Steps || b.Tokens < a.Tokens || b.CostUSD < a.CostUSD || b.Time < a.Time || b.Waited < a.Waited {
		c.t.Errorf("the usage fell from %+v to %+v", a, b)
	}
}

// launchedAtMost checks that nothing ran more often than it was asked for,
// and that each turn that ran was recorded, and ran once.
func (c *crash) launchedAtMost(times int, j api.Job) {
	// A service starts for the builder, the checks of the base and of the change, and the reviewer.
	for word, each := range map[string]int{"builder": 1, "check": 1, "reviewer": 1, "service": 4} {
		if n := len(c.diary(word)) - c.earlier[word]; n > times*each {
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
