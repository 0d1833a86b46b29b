package main

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"remit/internal/job"
	"remit/internal/tier"
)

func TestAFloodOfOutputIsCutInBoundedMemory(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	megabytes := tier.Sized(200, 1000) // Either is more than the supervisor may hold.
	if raceEnabled() {
		megabytes = 50 // The detector makes it slow, and its memory meaningless.
	}
	c := newCrash(t, levels()[0], 0)
	open := c.shut(c.turnsDir(), job.Reviewing)
	// A tenth is one line on stdout, and as much is one line on stderr.
	id := c.start(fmt.Sprintf(`
		line() { head -c %[1]d00000 /dev/zero | tr '\0' x; echo; }
		lines() { yes "$(seq -s ' ' 300)" | head -c $(($1 * %[1]d00000)); echo; }
		builder() { echo first words; line; lines 7; { line; lines 1; } >&2; echo last words; echo two >a.txt; }
		reviewer() { while [ -e "$XDG_CACHE_HOME/reviewing" ]; do sleep 0.01; done; }`, megabytes))
	c.check(eventually(func() error { return matches(string(phaseOf(c.stored(id))), string(job.Reviewing)) }))

	c.alive() // It skips the test where there is no /proc.
	status := c.must("cat", fmt.Sprintf("/proc/%d/status", c.stored(id).Dispatch.PID))
	peak, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(status)[1])
	c.check(err)
	t.Logf("the supervisor's peak was %d MB", peak*1024/1e6)
	if peak*1024 > 100e6 && !raceEnabled() {
		t.Error("that is over 100 MB")
	}
	open()
	j := c.job(job.Ready, "wait", id)

	log := c.must("remit", "logs", id)
	for _, want := range []string{"first words", fmt.Sprintf("[a line of %d00000 bytes cut]", megabytes), " bytes cut]\n    1 2 3", "last words"} {
		if !strings.Contains(log, want) {
			t.Errorf("the log lacks %q", want)
		}
	}
	size := 0
	c.check(eachFile(j.Ledger, func(_ string, _ fs.FileMode, content []byte) error {
		size += len(content)
		return nil
	}))
	if size > 16<<20 {
		t.Errorf("the ledger has %d bytes", size)
	}
}

func TestAnUnwritableDataDirectoryIsNamedAndLeftWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.dropRoot()
	task := fakeTask(`builder() { echo two >a.txt; }`)
	w.job(job.Ready, "run", task)
	w.check(eventually(func() error { return noSupervisors(w.home()) }))

	for _, dir := range []string{w.home(), filepath.Join(w.home(), "projects"), filepath.Join(w.home(), "jobs")} {
		w.must("chmod", "-R", "u-w", dir)
		r := w.run("remit", "run", "--json", task)
		w.must("chmod", "-R", "u+w", dir)
		if r.status != 1 || !strings.Contains(r.stdout, `"code":"unavailable"`) || !strings.Contains(r.stdout, dir) {
			t.Errorf("with %s read-only, remit exited with %d:\n%s%s", dir, r.status, r.stdout, r.stderr)
		}
	}
	w.job(job.Accepted, "accept", "last")
	w.must("remit", "audit")
}
