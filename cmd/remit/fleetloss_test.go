package main

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"remit/internal/job"
	"remit/internal/service"
)

// impatient is a lost_after that keeps the tests of losses short.
const impatient = "10s"

// A stalled job has a snapshot with a first line. In its second turn it has
// written another, and waits until it is released.
type stalled struct {
	*world
	id string
}

func stall(w *world) stalled {
	w.t.Helper()
	s := stalled{w, w.start(fmt.Sprintf(`builder() {
		echo $TURN >>%s/tally
		if ! grep -q first a.txt; then echo first >>a.txt; deliver '{"status": "working"}'; return; fi
		tool 'echo second >>a.txt'
		until [ -e %[1]s/released ]; do sleep 0.2; done
	}`, w.dir))}
	w.awaitLog(s.id, "step: bash")
	return s
}

func (s stalled) release() { s.check(writeFiles(s.dir, map[string]string{"released": ""})) }

// awaitLoss waits until the job is lost, and then until its machine must have
// stopped, which m then has.
func (s stalled) awaitLoss(m machine) {
	s.t.Helper()
	j := s.job(job.Lost, "wait", s.id)
	if j.StopsBy == nil || *j.Disposal != job.Uncertain {
		s.t.Fatalf("the lost job is not uncertain:\n%s", s.must("remit", "show", "--json", s.id))
	}
	// Past that time, which a busy machine may reach first, it would be no mistake.
	if r := s.run("remit", "--json", "revise", "--detach", s.id); time.Now().Before(*j.StopsBy) && r.status == 0 {
		s.t.Fatalf("the job went on while its machine may have been working:\n%s", r.stdout)
	}
	s.awaitDisposal(s.id)
	if time.Now().Before(*j.StopsBy) {
		s.t.Errorf("the job's processes read as gone before %s", j.StopsBy)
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
func (s stalled) finished(j service.Job, turns int) service.Job {
	s.t.Helper()
	s.check(matches(s.must("remit", "diff", s.id), `~\n one\n\+first\n\+second\n$`))
	if ran := strings.Fields(s.must("cat", filepath.Join(s.dir, "tally"))); len(ran) != turns || j.Usage.Turns != turns+1 {
		s.t.Errorf("the builder ran as %v, and the job counts %d turns; want %d and a review", ran, j.Usage.Turns, turns)
	}
	return j
}

func TestFleetLosesTheJobOfAKilledWorker(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.lostAfter = impatient
	doomed := f.worker("doomed", 1, unconfined)
	s := stall(f.submitter(nil))
	f.worker("spare", 1, unconfined)

	s.check(doomed.worker.Process.Kill())
	s.awaitLoss(doomed)
	if got := s.resume(); !slices.Equal(got, []string{"doomed", "spare"}) {
		t.Errorf("the job ran on %v", got)
	}
}

func TestFleetWorkerThatIsCutOffStopsItself(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.lostAfter = impatient
	link, beyond := newCable(t, f.temporal), f
	beyond.temporal = link.address
	remote := beyond.worker("remote", 1, unconfined)
	s := stall(f.submitter(nil))
	f.worker("spare", 1, unconfined)

	link.Lock()
	mend := sync.OnceFunc(link.Unlock)
	defer mend()
	// It still has the bucket, so its turn ends with a result that comes too late.
	s.release()
	s.awaitLoss(remote)
	remote.awaitOwnLog("job left")
	if got := s.resume(); !slices.Equal(got, []string{"remote", "spare"}) {
		t.Errorf("the job ran on %v", got)
	}

	// Back in touch, it takes work again. This time it is cut off for the whole turn.
	mend()
	hang := `builder() { tool true; sleep 7200; }`
	ids := []string{s.start(hang), s.start(hang)}
	for _, id := range ids {
		s.awaitLog(id, "step: bash")
	}
	link.Lock()
	defer link.Unlock()
	s.check(eventually(remote.idle))
}

func TestFleetWorkerStopsAJobThatNobodySupervises(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.lostAfter = impatient
	m := f.worker("only", 1, unconfined)
	s := stall(f.submitter(nil))

	s.check(syscall.Kill(*s.job(job.Running, "show", s.id).SupervisorPID, syscall.SIGKILL))
	s.awaitLoss(m)
	s.resume()
}

func TestFleetRunsNothingTwiceWhenTemporalRestarts(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	free := listenOnLoopback(t)
	free.Close()
	f.temporal = free.Addr().String()
	_, port, _ := net.SplitHostPort(f.temporal)
	database := filepath.Join(t.TempDir(), "temporal.db")
	var server *exec.Cmd
	kill := func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	start := func() {
		server = temporalCommand(t, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--namespace", f.namespace,
			"--db-filename", database, "--dynamic-config-value", "frontend.enableServerVersionCheck=false")
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
	}
	start()
	t.Cleanup(kill)
	err := eventually(func() error {
		return temporalCommand(t, "operator", "namespace", "describe", "--address", f.temporal, "--namespace", f.namespace).Run()
	})
	if err != nil {
		t.Fatal(err)
	}
	f.lostAfter = "3m"
	f.worker("steady", 1, unconfined)
	patient := stall(f.submitter(nil))
	f.lostAfter = impatient
	m := f.worker("hasty", 1, unconfined)
	hasty := stall(f.submitter(nil))

	// The server stays away for longer than one job waits, but not the other.
	kill()
	patient.release()
	hasty.awaitLoss(m)
	start()
	patient.finished(patient.job(job.Ready, "wait", patient.id), 2)
	hasty.check(eventually(func() error { return matches(hasty.run(fleetPath(), "status").stdout, `~(?s)hasty.*steady`) }))
	hasty.resume()
}
