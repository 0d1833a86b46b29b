package main

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/tier"
)

// A crowd is a batch of twelve jobs, on three machines with two slots each.
// Six jobs have stalled, and six wait. Its tests run alone: two crowds starve a
// small machine, whose healthy workers then pass for dead.
type crowd struct {
	*world
	jobs []stalled
	// on lists the stalled jobs of each machine.
	on map[string][]stalled
}

// newCrowdedFleet is [newFleet] for a crowd, which only a full run has time for.
// Every run loses a machine that has one job, in fleetloss_test.go.
func newCrowdedFleet(t *testing.T) fleetSettings {
	t.Helper()
	tier.OnlyInFull(t)
	return newFleet(t)
}

func newCrowd(f fleetSettings) crowd {
	f.t.Helper()
	c := crowd{world: f.submitter(map[string]string{".remit.toml": "[limits]\nparallel = 12\n"}), on: map[string][]stalled{}}
	c.check(writeFiles(c.dir, map[string]string{"tasks.toml": fleetBatch(12, stalling(c.world))}))
	id := string(decoded[api.Batch](c.world, "batch", "../tasks.toml").ID)
	var jobs []api.Job
	c.check(eventually(func() error {
		jobs = decoded[api.Batch](c.world, "show", id).Jobs
		if seated := slices.DeleteFunc(slices.Clone(jobs), func(j api.Job) bool { return len(j.Machines) == 0 }); len(seated) != 6 {
			return fmt.Errorf("%d jobs have a machine, want 6", len(seated))
		}
		return nil
	}))
	for _, j := range jobs {
		s := stalled{c.world, string(j.ID)}
		c.jobs = append(c.jobs, s)
		for _, label := range machinesOf(j) {
			c.awaitLog(s.id, "step: bash")
			c.on[label] = append(c.on[label], s)
		}
	}
	if len(c.on["a"]) != 2 || len(c.on["b"]) != 2 || len(c.on["c"]) != 2 {
		f.t.Fatalf("the jobs are not spread:\n%s", c.must(fleetPath(), "status"))
	}
	return c
}

// finish checks that all jobs but the given ones get ready on one machine each,
// with no turn run twice.
func (c crowd) finish(but ...stalled) {
	c.t.Helper()
	for _, s := range c.jobs {
		if slices.Contains(but, s) {
			continue
		}
		if got := machinesOf(s.finished(s.job(job.Ready, "wait", s.id), 2)); len(got) != 1 {
			c.t.Errorf("job %s ran on %v", s.id, got)
		}
	}
}

// lose checks that the jobs of machine m, which is "a", are lost and go on
// elsewhere, and that no other job notices.
func (c crowd) lose(m machine) {
	c.t.Helper()
	lost := c.on["a"]
	lost[0].release()
	for _, s := range lost {
		s.awaitUncertain("a, died or was cut off")
	}
	c.finish(lost...)
	for _, s := range lost {
		s.awaitStop(m)
		if got := s.resume(); len(got) != 2 {
			c.t.Errorf("job %s ran on %v", s.id, got)
		}
	}
}

func TestFleetOfThreeLosesOnlyTheJobsOfAKilledWorker(t *testing.T) {
	f := newCrowdedFleet(t)
	f.lostAfter = impatient
	doomed := f.worker("a", 2, unconfined)
	f.worker("b", 2, unconfined)
	f.worker("c", 2, unconfined)
	c := newCrowd(f)

	c.check(doomed.worker.Process.Kill())
	c.lose(doomed)
}

func TestFleetOfThreeIgnoresTheLateResultsOfAWorkerThatIsCutOff(t *testing.T) {
	f := newCrowdedFleet(t)
	f.lostAfter = impatient
	link, beyond := newCable(t, f.temporal), f
	beyond.temporal = link.address
	remote := beyond.worker("a", 2, unconfined)
	f.worker("b", 2, unconfined)
	f.worker("c", 2, unconfined)
	c := newCrowd(f)

	// It still has the bucket, so its turns end with results that come too late.
	link.Lock()
	defer link.Unlock()
	c.lose(remote)
}

func TestFleetOfThreeRunsNothingTwiceWhenTemporalRestarts(t *testing.T) {
	patient := newCrowdedFleet(t)
	server := newTemporal(t, patient.namespace, "hasty")
	patient.temporal, patient.lostAfter = server.address, "3m"
	for _, label := range []string{"a", "b", "c"} {
		patient.worker(label, 2, unconfined)
	}
	c := newCrowd(patient)
	hasty := patient
	hasty.namespace, hasty.lostAfter, hasty.bucket = "hasty", impatient, "file://"+t.TempDir()
	m := hasty.worker("only", 1, unconfined)
	s := stall(hasty.submitter(nil))

	// The server stays away for longer than one job waits, but not the twelve.
	server.kill()
	c.jobs[0].release()
	s.awaitLoss(m, "no Temporal server answers")
	server.start()
	c.finish()
	s.check(eventually(func() error { return matches(s.run(fleetPath(), "status").stdout, `~only +0/1`) }))
	s.resume()
}

// A temporal is a server of one test's own, whose state outlasts it.
type temporal struct {
	t       *testing.T
	address string
	args    []string
	kill    func()
}

func newTemporal(t *testing.T, namespaces ...string) *temporal {
	t.Helper()
	free := listenOnLoopback(t)
	free.Close()
	s := &temporal{t: t, address: free.Addr().String()}
	_, port, _ := net.SplitHostPort(s.address)
	s.args = []string{
		"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--db-filename", filepath.Join(t.TempDir(), "temporal.db"),
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false",
	}
	for _, name := range namespaces {
		s.args = append(s.args, "--namespace", name)
	}
	s.start()
	t.Cleanup(func() { s.kill() })
	for _, name := range namespaces {
		err := eventually(func() error {
			return temporalCommand(t, "operator", "namespace", "describe", "--address", s.address, "--namespace", name).Run()
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func (s *temporal) start() {
	s.t.Helper()
	cmd := temporalCommand(s.t, s.args...)
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}
