package main

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"remit/internal/job"
	"remit/internal/tier"
)

const editing = `builder() { echo two >a.txt; }`

// awaitSound checks that a job gets ready, on the machine "sound" alone.
func (w *world) awaitSound(id string) {
	w.t.Helper()
	if got := machinesOf(w.job(job.Ready, "wait", id)); !slices.Equal(got, []string{"sound"}) {
		w.t.Errorf("job %s ran on %v", id, got)
	}
}

// passesOver checks that a job fails while the machine "unfit" is the only one,
// and that others then wait for a second machine.
func (f fleetSettings) passesOver(w *world, why string, start func() string) {
	f.t.Helper()
	w.check(matches(*w.job(job.Failed, "wait", start()).Detail, "~^machine unfit cannot take the job: .*"+why))
	f.worker("sound", 1)
	for _, id := range []string{start(), start(), start()} {
		w.awaitSound(id)
	}
}

func TestFleetPassesOverAMachineWithoutAModel(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	f := newFleet(t)
	f.worker("unfit", 4, func(w *world) { w.check(os.RemoveAll(filepath.Join(w.dir, "home", ".config"))) })
	w := f.submitter(nil)
	f.passesOver(w, "model", func() string { return w.start(editing) })
}

func TestFleetPassesOverAMachineWithoutTheSandboxThatTheUserRequires(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	f := newFleet(t)
	f.worker("unfit", 4, unconfined)
	w := newWorld(t, nil)
	w.configure(`sandbox = "required"`)
	f.passesOver(f.enrol(w), "no sandbox", func() string { return w.start(editing) })
}

func TestFleetPassesOverAMachineWithoutASandboxForAnAgentsChecks(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	f := newFleet(t)
	f.worker("unfit", 4, unconfined)
	w := f.submitter(nil)
	c := w.mcp("agent")
	m := c.open(jsonObject{"checks": []string{"true"}})
	f.passesOver(w, "checks from an agent", func() string { return string(c.job("", "job_start", startArgs(m, editing, nil)).ID) })
}

func TestFleetPassesOverAMachineWithAnotherBucket(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	stray := f
	stray.bucket = "file://" + t.TempDir()
	f.worker("sound", 1, unconfined)
	w := f.submitter(nil)
	busy := stall(w)

	m := stray.worker("stray", 1)
	id := w.start(editing)
	w.check(eventually(func() error { return matches(m.must("cat", "../worker.log"), "~cannot read a claim") }))
	busy.release()
	w.awaitSound(id)
}

func TestFleetSeatsAJobOnceItsClaimCanBeRead(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	f := newFleet(t)
	f.lostAfter = impatient
	var mended atomic.Bool
	m := f.behind(func(r *http.Request) bool { return !mended.Load() && strings.HasSuffix(r.URL.Path, ".claim") }).worker("only", 1)
	w := f.submitter(nil)

	id := w.start(editing)
	w.check(eventually(func() error { return matches(m.must("cat", "../worker.log"), "~cannot read a claim") }))
	mended.Store(true)
	w.job(job.Ready, "wait", id)
}

func TestFleetFailsAJobThatOnlyAStrayMachineAnswers(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	f := newFleet(t)
	f.lostAfter = impatient
	stray := f
	stray.bucket = "file://" + t.TempDir()
	doomed := f.worker("doomed", 1, unconfined)
	w := f.submitter(nil)
	stall(w)
	stray.worker("stray", 4)
	id := w.start(editing)

	w.check(doomed.worker.Process.Kill())
	w.check(matches(*w.job(job.Failed, "wait", id).Detail, "no worker is up in the fleet"))
}
