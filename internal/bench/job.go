package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"time"

	"remit/internal/service"
)

// worktreeByHand is the naive way to make one edit in private.
const worktreeByHand = `git worktree add -q --detach ../by-hand && cd ../by-hand && echo two >a.txt &&
	git add -A && git diff --cached >/dev/null && cd ../repo && git worktree remove --force ../by-hand`

// wholeJob times jobs with an instant worker, in turn with the baseline, in a
// repository of so many copies of the Go distribution.
func (b *bench) wholeJob(copies int, target float64) error {
	f := b.newFixture(copies)
	listed, _ := f.timed(f.command("git", "ls-files", "-z"))
	files := fmt.Sprintf("%d files", bytes.Count(listed, []byte{0}))
	runs := b.runs
	if copies > 1 {
		runs = min(runs, 3)
	}

	var first, baseline, whole, detach, started, status []span
	var firstSupervisor, supervisor []memory
	for range max(1, min(runs, 3)/copies) {
		f.sh(`cd "$REMIT_HOME" && rm -rf projects jobs private remit.db* && sync`)
		began := time.Now()
		j, _ := f.job([]string{"run", "--detach", instantTask})
		firstSupervisor = append(firstSupervisor, f.follow(j))
		first = append(first, span(time.Since(began)))
	}
	for range runs {
		// The source moves on between jobs, as it does in use.
		f.sh("for f in go0/README.md go0/src/fmt/print.go go0/src/os/file.go; do echo >>$f; done; git commit -qam next")
		// Each is timed once the disk has caught up with the one before.
		f.sh("sync")
		baseline = append(baseline, f.sh(worktreeByHand))
		f.sh("sync")
		status = append(status, f.sh("exec git status --short"))
		_, took := f.job([]string{"run", instantTask})
		whole = append(whole, took)
		j, took := f.job([]string{"run", "--detach", instantTask})
		detach = append(detach, took)
		supervisor = append(supervisor, f.follow(j))
		j, took = f.jobStart()
		started = append(started, took)
		f.follow(j)
	}
	if f.err == nil {
		printRatio("Whole job, "+files, median(whole), median(baseline), "a worktree by hand", target)
		printRatio("First job, "+files, median(first), median(baseline), "a worktree by hand", 2)
		printLimit("`run --detach`, "+files, median(detach), median(status)+millis(100), median(status).String()+", `git status`")
		printLimit("`job_start`, "+files, median(started), median(status)+millis(100), median(status).String()+", `git status`")
		printLimit("Supervisor memory, "+files, median(supervisor), 30e6, "")
		printLimit("Supervisor memory, first job", median(firstSupervisor), 30e6, "")
	}
	if ralphex, err := exec.LookPath("ralphex"); err == nil && copies == 1 {
		if took := f.ralphex(ralphex); f.err == nil {
			printRatio("Whole job, "+files, median(whole), took, "ralphex", 0)
		}
	}
	return f.close()
}

// follow waits until a job is ready, and returns its supervisor's peak memory.
func (f *fixture) follow(j service.Job) memory {
	peak := lastPeak(j.SupervisorPID)
	f.job([]string{"wait", string(j.ID)})
	return peak
}
