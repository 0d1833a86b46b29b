package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/tier"
)

// impatient is a lost_after that keeps the tests of losses short.
const impatient = "10s"

// A stalled job has a snapshot with a first line. In its second turn it has
// written another, and waits until it is released.
type stalled struct {
	*world
	id string
}

// stalling returns the script of a stalled job, which tallies its builder's turns.
func stalling(w *world) string {
	return fmt.Sprintf(`builder() {
		echo $TURN >>%s/tally-$JOB
		if ! grep -q first a.txt; then echo first >>a.txt; deliver '{"status": "working"}'; return; fi
		tool 'grep -q second a.txt || echo second >>a.txt'
		until [ -e %[1]s/released ]; do sleep 0.2; done
	}`, w.dir)
}

func stall(w *world) stalled {
	w.t.Helper()
	s := stalled{w, w.start(stalling(w))}
	w.awaitLog(s.id, "step: bash")
	return s
}

func (s stalled) release() { s.check(writeFiles(s.dir, map[string]string{"released": ""})) }

// awaitLoss waits until the job is lost, and then until its machine must have
// stopped, which m then has. The job must blame what matches culprit.
func (s stalled) awaitLoss(m machine, culprit string) {
	s.t.Helper()
	s.awaitUncertain(culprit)
	s.awaitStop(m)
}

func (s stalled) awaitUncertain(culprit string) {
	s.t.Helper()
	j := s.job(job.Lost, "wait", s.id)
	if j.StopsBy == nil || *j.Disposal != job.Uncertain {
		s.t.Fatalf("the lost job is not uncertain:\n%s", s.must("remit", "show", "--json", s.id))
	}
	s.check(matches(*j.Detail, "~"+culprit))
	// Past that time, which a busy machine may reach first, it would be no mistake.
	if r := s.run("remit", "--json", "revise", "--detach", s.id); time.Now().Before(*j.StopsBy) && r.status == 0 {
		s.t.Fatalf("the job went on while its machine may have been working:\n%s", r.stdout)
	}
}

func (s stalled) awaitStop(m machine) {
	s.t.Helper()
	stopsBy := s.job(job.Lost, "show", s.id).StopsBy
	s.awaitDisposal(s.id)
	if stopsBy != nil && time.Now().Before(*stopsBy) {
		s.t.Errorf("the job's processes read as gone before %s", stopsBy)
	}
	s.check(m.idle())
}

// resume takes the lost job to its end, and returns where it ran.
func (s stalled) resume() []string {
	s.t.Helper()
	s.release()
	if j := s.job(job.Lost, "show", s.id); j.Usage.Turns != 2 || strings.Contains(s.must("remit", "diff", s.id), "second") {
		s.t.Errorf("the lost job has moved:\n%s", s.must("remit", "logs", s.id))
	}
	return machinesOf(s.finished(s.job(job.Ready, "revise", s.id), 3))
}

// finished checks that the job has each line once, and had so many builder turns.
func (s stalled) finished(j api.Job, turns int) api.Job {
	s.t.Helper()
	s.check(matches(s.must("remit", "diff", s.id), `~\n one\n\+first\n\+second\n$`))
	if ran := strings.Fields(s.must("cat", filepath.Join(s.dir, "tally-"+s.id))); len(ran) != turns || j.Usage.Turns != turns+1 {
		s.t.Errorf("the builder ran as %v, and the job counts %d turns; want %d and a review", ran, j.Usage.Turns, turns)
	}
	return j
}

func TestFleetWorkerThatIsCutOffStopsItself(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.lostAfter = impatient
	link, beyond := newCable(t, f.temporal), f
	beyond.temporal = link.address
	remote := beyond.worker("remote", 1, unconfined)
	s := stall(f.submitter(nil))

	link.Lock()
	mend := sync.OnceFunc(link.Unlock)
	defer mend()
	s.awaitLoss(remote, "remote, died or was cut off")

	// Back in touch, it takes work again.
	mend()
	s.check(eventually(func() error { return matches(s.must(fleetPath(), "status"), `~remote +0/1`) }))
	s.resume()
}

func TestFleetWorkerStopsAJobThatNobodySupervises(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.lostAfter = impatient
	m := f.worker("only", 1, unconfined)
	s := stall(f.submitter(nil))

	s.check(syscall.Kill(*s.job(job.Running, "show", s.id).SupervisorPID, syscall.SIGKILL))
	s.awaitLoss(m, "supervisor")
	s.resume()
}

func TestFleetWorkerThatIsShutDownHandsItsWorkBack(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) {
			t.Parallel()
			// While it is caught here, a worker does not inherit that nohup ignores it.
			_, restore := signal.NotifyContext(t.Context(), syscall.SIGHUP)
			f := newFleet(t)
			leaving := f.worker("leaving", 1, unconfined)
			restore()
			s := stall(f.submitter(nil))
			f.worker("spare", 1, unconfined)

			s.check(leaving.worker.Process.Signal(sig))
			s.check(leaving.worker.Wait())
			s.check(leaving.idle())
			if j := s.job(job.Lost, "wait", s.id); *j.Detail != "its machine, leaving, was shut down" || *j.Disposal != job.Observed || j.StopsBy != nil {
				t.Errorf("the job is:\n%s", s.must("remit", "show", "--json", s.id))
			}
			s.check(matches(s.must("remit", "diff", s.id), `~\+second`))
			s.release()
			if got := machinesOf(s.finished(s.job(job.Ready, "revise", s.id), 3)); !slices.Equal(got, []string{"leaving", "spare"}) {
				t.Errorf("the job ran on %v", got)
			}
		})
	}
}

func TestFleetSendsAgainAStepThatNeverArrived(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	f := newFleet(t)
	f.lostAfter = impatient
	const drops = 2
	var sent atomic.Int32
	lossy := newGRPCProxy(f.temporal)
	lossy.ErrorLog = log.New(t.Output(), "", 0)
	lossy.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		if bytes.Contains(grpcMessage(body), []byte("-step-2")) && sent.Add(1) <= drops {
			return errors.New("the builder's turn is dropped")
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		return err
	}
	gate := httptest.NewUnstartedServer(lossy)
	gate.Config.Protocols = cleartextHTTP2()
	gate.Start()
	t.Cleanup(gate.Close)
	beyond := f
	beyond.temporal = gate.Listener.Addr().String()
	beyond.worker("only", 1, unconfined)
	w := f.submitter(nil)

	s := stalled{w, w.start(stalling(w))}
	s.release()
	s.finished(s.job(job.Ready, "wait", s.id), 2)
	if n := sent.Load(); n <= drops {
		t.Errorf("the step was sent %d times, want more than %d", n, drops)
	}
}
