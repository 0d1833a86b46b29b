package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/filelock"
	"remit/internal/job"
)

// crashKinds are the places at which [TestCrash] aims.
var crashKinds = []struct {
	name string
	// beats is the longest delay of a kill after the gate has opened.
	beats float64
	files map[string]string // of the repository
	hold  func(*crash) hold
}{
	{"queued", 6, nil, (*crash).holdQueued},
	{"preparing", 6, nil, (*crash).holdPreparing},
	{"building", 6, nil, func(c *crash) hold { return c.holdIn(job.Building, c.turnsDir()) }},
	{"checking", 6, nil, func(c *crash) hold { return c.holdIn(job.Checking, c.checksDir()) }},
	{"reviewing", 6, nil, func(c *crash) hold { return c.holdIn(job.Reviewing, c.turnsDir()) }},
	{"rebasing", 1, nil, (*crash).holdRebasing},
	{"service_starting", 2, serviceFiles, (*crash).holdServiceStarting},
	{"service_running", 2, serviceFiles, (*crash).holdServiceRunning},
	{"requesting", 3, nil, (*crash).holdRequesting},
	{"waiting", 1, nil, (*crash).holdWaiting},
}

// A hold is a job that stands at a gate until open is called.
type hold struct {
	id         string
	supervisor *os.Process
	open       func()
	// isHeld reports whether the job, as it is stored, is where the gate is.
	isHeld func(*job.Job) bool
	// revise has the flags that the job needs to go on after the crash.
	revise []string
	// verify, if set, checks what is particular to the kind, once the job is ready again.
	verify func(*job.Job)
}

func (c *crash) startChecked(script string, flags ...string) (id string) {
	return c.start(script, append(flags, "--check", crashCheck)...)
}

// await returns once a job is at its gate.
func (c *crash) await(id string, open func(), isHeld func(*job.Job) bool) hold {
	c.until(id, isHeld)
	return hold{id: id, supervisor: c.process(c.stored(id).Dispatch.PID), open: open, isHeld: isHeld}
}

func (c *crash) until(id string, reached func(*job.Job) bool) {
	c.check(eventually(func() error {
		j := c.stored(id)
		if reached(j) {
			return nil
		}
		if !j.State.Active() {
			c.t.Fatalf("the job has missed its gate:\n%s", c.run("remit", "logs", id).stdout)
		}
		return fmt.Errorf("job %s is not at its gate, but in phase %s", id, phaseOf(j))
	}))
}

func inPhase(phase job.Phase) func(*job.Job) bool {
	return func(j *job.Job) bool { return phaseOf(j) == phase }
}

// holdIn holds a job at the gate that its scripts have for a phase, in dir.
func (c *crash) holdIn(phase job.Phase, dir string) hold {
	open := c.shut(dir, phase)
	return c.await(c.startChecked(crashScript), open, inPhase(phase))
}

func (c *crash) holdQueued() hold {
	open := c.shut(c.turnsDir(), "queued")
	c.start(`builder() { while [ -e "$XDG_CACHE_HOME/queued" ]; do sleep 0.01; done; }`)
	return c.await(c.startChecked(crashScript), open, inPhase(job.Phase(job.Queued)))
}

func (c *crash) holdPreparing() hold {
	unlock, err := filelock.Lock(c.t.Context(), c.data.UseLock(c.repo))
	c.check(err)
	open := sync.OnceFunc(unlock)
	c.t.Cleanup(open)
	return c.await(c.startChecked(crashScript), open, inPhase(job.Preparing))
}

// movedFile is what the work tree gains, so that there is something to rebase onto.
const movedFile = "moved.txt"

// gatedGit is git, with a gate before a supervisor's merge. It takes the directory of the
// pinned executable, from which a supervisor runs, that of the gate, and the real git.
const gatedGit = `#!/bin/sh
case "$*" in *merge-tree*)
	if grep -qaF %s /proc/$PPID/cmdline; then
		(cd %s; echo merging >>diary; while [ -e rebasing ]; do sleep 0.01; done)
	fi
esac
exec %s "$@"
`

// holdRebasing holds a job that was ready while its change is merged onto the new base.
func (c *crash) holdRebasing() hold {
	id := string(c.job(job.Ready, "run", "--check", crashCheck, fakeTask(crashScript)).ID)
	c.earlier = map[string]int{"builder": 1, "check": 1, "reviewer": 1}
	c.check(writeFiles(c.repo, map[string]string{movedFile: "moved\n"}))

	git, err := exec.LookPath("git")
	c.check(err)
	shims, usual := filepath.Join(c.dir, "shims"), c.env
	pinned := filepath.Join(c.home(), "cache", "bin")
	shim := fmt.Sprintf(gatedGit, contract.Quote(pinned), contract.Quote(c.turnsDir()), contract.Quote(git))
	c.check(writeFiles(shims, map[string]string{"git": shim}))
	c.must("chmod", "+x", filepath.Join(shims, "git"))
	open := c.shut(c.turnsDir(), "rebasing")
	c.env = append(slices.Clip(usual), "PATH="+shims+":"+environ.Get(usual, "PATH"))
	c.must("remit", "rebase", "--detach", id)
	c.env = usual

	h := c.await(id, open, func(j *job.Job) bool { return j.Departure != nil && len(c.diary("merging")) > 0 })
	h.verify = func(j *job.Job) {
		if j.Base.Tree != j.Onto.Base.Tree || j.Departure != nil || strings.Contains(c.must("remit", "diff", id), movedFile) {
			c.t.Errorf("the job is on %s, and has not moved onto %s", j.Base.Tree, j.Onto.Base.Tree)
		}
	}
	return h
}

const serviceCommand = "sh serve.sh"

// serviceFiles declare a service that both leaves a daemon and stays in the foreground.
var serviceFiles = map[string]string{
	".remit.toml": "[[services]]\nrun = '" + serviceCommand + "'\nready = 'test -e \"$TMPDIR/up\"'\ntimeout = '4m'\n",
	"serve.sh": `(setsid sleep 7300 &); cd ~/.npm/_cacache; echo service >>diary
while [ -e starting ]; do sleep 0.01; done; touch "$TMPDIR/up"; exec sleep 7300`,
}

// holdServiceStarting holds the service of the builder's turn before it is ready.
func (c *crash) holdServiceStarting() hold {
	open := c.shut(c.servicesDir(), "starting")
	return c.await(c.startChecked(crashScript), open, func(j *job.Job) bool {
		return len(j.Services) > 0 && len(c.diary("service")) > 0 && len(c.diary("builder")) == 0
	})
}

// holdServiceRunning holds the builder or the check, beside which the service runs.
func (c *crash) holdServiceRunning() hold {
	phase, dir, word := job.Building, c.turnsDir(), "builder"
	if c.random.IntN(2) == 0 {
		phase, dir, word = job.Checking, c.checksDir(), "check"
	}
	open := c.shut(dir, phase)
	return c.await(c.startChecked(crashScript), open, func(j *job.Job) bool {
		return phaseOf(j) == phase && len(j.Services) > 0 && len(c.diary(word)) > 0
	})
}

// A slowProvider holds each request until gate is closed, and then streams its reply.
type slowProvider struct {
	gate chan struct{}
	// pause is the time between two parts of a reply.
	pause time.Duration

	mu sync.Mutex
	// calls counts the requests that came with the key, by the turn that sent them.
	calls map[string]int
	// begun and ended count all requests, and answered those whose reply was sent whole.
	begun, ended, answered int
}

const slowProviderKey = "dummy-key-of-the-slow-provider"

func (p *slowProvider) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *slowProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The server notices that a client has gone only once the body is read.
	_, _ = io.Copy(io.Discard, r.Body)
	p.locked(func() {
		p.begun++
		if r.Header.Get("Authorization") == "Bearer "+slowProviderKey {
			p.calls[r.Header.Get("Turn")]++
		}
	})
	defer p.locked(func() { p.ended++ })
	select {
	case <-p.gate:
	case <-r.Context().Done():
		return
	}
	for range 8 {
		fmt.Fprint(w, "data: {}\n\n")
		if http.NewResponseController(w).Flush() != nil || r.Context().Err() != nil {
			return
		}
		time.Sleep(p.pause)
	}
	p.locked(func() { p.answered++ })
}

// holdRequesting holds the builder's request at the provider, beyond the gateway.
func (c *crash) holdRequesting() hold {
	p := &slowProvider{gate: make(chan struct{}), pause: c.beat / 8, calls: map[string]int{}}
	server := httptest.NewServer(p)
	c.t.Cleanup(server.Close)
	release := sync.OnceFunc(func() { close(p.gate) })
	c.t.Cleanup(release)
	options := fmt.Sprintf(`%q, "apiKey": %q`, server.URL+"/v1", slowProviderKey)
	account := strings.Replace(fakeAccount, `"http://127.0.0.1:1/v1"`, options, 1)
	c.check(writeFiles(c.dir, map[string]string{"home/.config/opencode/opencode.json": account}))

	open := func() {
		if c.staysShut {
			// A provider goes on charging for a request that stays open.
			c.check(eventually(func() (err error) {
				p.locked(func() { err = matches(fmt.Sprint(p.begun-p.ended, " open requests"), "0 open requests") })
				return err
			}))
		}
		release()
	}
	script := strings.Replace(crashScript, "gate building", callProvider+` -H "Turn: $TURN"`, 1)
	h := c.await(c.startChecked(script), open, func(j *job.Job) (held bool) {
		p.locked(func() { held = p.begun > p.answered })
		return held && j.Custody() == job.ByGateway
	})
	h.verify = func(*job.Job) {
		p.locked(func() {
			turns := c.diary("builder")
			if p.begun != len(turns) || slices.ContainsFunc(turns, func(turn string) bool { return p.calls[turn] != 1 }) {
				c.t.Errorf("the turns %v have made %d requests, and with the key %v", turns, p.begun, p.calls)
			}
		})
	}
	return h
}

// refusedOnce has the first builder's turn write something, and end on a rate limit of some seconds.
const refusedOnce = `
if mkdir "$XDG_CACHE_HOME/refused" 2>/dev/null; then
	(setsid sleep 7300 &)
	gate refusing
	step
	echo early >>a.txt
	echo wrote early >>"$XDG_CACHE_HOME/diary"
	fail 429 '{"resets_in_seconds": %d}'
fi`

// holdWaiting holds a patient job in the wait for its provider. Only time opens that gate.
func (c *crash) holdWaiting() hold {
	seconds, revise := 1, []string(nil)
	if c.staysShut {
		// With the same model the job would take up its wait again.
		seconds, revise = 3600, []string{"--model", "fake/other"}
	}
	refuse := c.shut(c.turnsDir(), "refusing")
	id := c.startChecked(crashScript+fmt.Sprintf(refusedOnce, seconds), "--patience", "2h")
	// A short wait may be over before it is seen, and so the supervisor is found before it begins.
	h := c.await(id, refuse, inPhase(job.Building))
	refuse()
	c.until(id, func(j *job.Job) bool { return j.AwaitsProvider() || j.Usage.Waited > 0 })
	h.isHeld, h.revise = (*job.Job).AwaitsProvider, revise
	h.open = func() {
		if !c.staysShut {
			// Half of the delays count from within the wait, and half from its end.
			left := time.Until(c.stored(id).Cooldown.Until)
			time.Sleep(time.Duration(min(1, 2*c.random.Float64()) * float64(max(0, left))))
		}
	}
	h.verify = func(j *job.Job) {
		if j.Cooldown != (job.Cooldown{}) || j.Usage.Waited.Std() > patience {
			c.t.Errorf("the job has waited for %s, and keeps the cooldown %+v", j.Usage.Waited, j.Cooldown)
		}
	}
	return h
}
