package proc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"remit/internal/procid"
)

// A process is an entry of the kernel's table, as it was when it was read.
// Its pid and start time together identify it; the zero value is no process.
type process struct {
	pid, parent int
	session     int // 0 on a system that [seesOrphans], which has no use for it
	start       uint64
	zombie      bool
}

// refresh reads p again. It fails if p has gone, even if its pid is in use.
func (p process) refresh() (process, bool) {
	if p.pid <= 0 {
		return process{}, false
	}
	now, ok := find(p.pid)
	return now, ok && now.start == p.start
}

func (p process) dead() bool {
	now, ok := p.refresh()
	return !ok || now.zombie
}

// signal signals p, and never a later holder of its pid.
func (p process) signal(signals ...syscall.Signal) {
	// On Linux the handle is a pidfd: taken before the check, it leaves no race.
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return
	}
	defer func() { _ = handle.Release() }()
	if p.dead() {
		return
	}
	for _, sig := range signals {
		_ = handle.Signal(sig) // Callers look for the effect.
	}
}

func (p process) carries(mark string) bool {
	return slices.Contains(strings.Split(environment(p.pid), "\x00"), markEntry(mark))
}

// childOf returns a child of the process pid.
func childOf(pid int) (process, bool) {
	// Where the kernel lists them, the cost does not grow with the machine's processes.
	var child int
	if children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)); err == nil {
		if _, err := fmt.Sscan(string(children), &child); err == nil {
			p, ok := find(child)
			return p, ok && p.parent == pid
		}
	}
	all, _ := processes()
	for _, p := range all {
		if p.parent == pid {
			return p, true
		}
	}
	return process{}, false
}

// MarkVariable names the environment variable that holds a [procid.Record.Mark].
const MarkVariable = "REMIT_MARK"

const (
	pollInterval = 10 * time.Millisecond
	// settle is the time that processes get to vanish once they are doomed.
	settle = time.Second
)

// Reap stops the command that r records, and reports whether it is gone: either
// the machine has restarted, or the keeper is dead and no process carries the
// mark. It signals only the keeper, and only if pid, start time and boot match.
// It takes a few seconds at most, and does not wait if nothing is left.
func Reap(ctx context.Context, r procid.Record) (gone bool) {
	boot, err := bootID()
	if err != nil {
		return false
	}
	if boot != r.Boot {
		return true
	}
	keeper := process{pid: r.PID, start: r.Start}
	keeper.signal(syscall.SIGTERM, syscall.SIGCONT)
	if !eventually(ctx, patience, keeper.dead) {
		if ctx.Err() != nil {
			return false // KILL would keep it from finishing the job.
		}
		keeper.signal(syscall.SIGKILL)
	}
	return eventually(ctx, settle, func() bool { return keeper.dead() && unused(r.Mark) })
}

// sweep does the work of a keeper that could not: it kills the descendants of
// this process that carry mark, and reports whether they and the keeper are gone.
func sweep(mark string, keeper process) (gone bool) {
	doomed := []process{keeper}
	// Twice in a row, since a process shows no environment while it calls exec.
	const enough = 2
	quiet := 0
	eventually(context.Background(), patience, func() bool {
		for _, p := range new(family).members() {
			if p.carries(mark) {
				p.signal(syscall.SIGKILL)
				doomed = append(doomed, p)
			}
		}
		if len(doomed) > 0 {
			doomed = slices.DeleteFunc(doomed, process.collect)
			quiet = 0
			return false
		}
		quiet++
		return quiet == enough
	})
	return quiet == enough && unused(mark)
}

// collect reports whether p is dead, and leaves no zombie if p was adopted.
func (p process) collect() bool {
	now, ok := p.refresh()
	if ok && now.zombie && now.parent == os.Getpid() {
		_, _ = syscall.Wait4(p.pid, nil, syscall.WNOHANG, nil)
	}
	return !ok
}

// unused reports whether a look at every process finds none that carries mark.
func unused(mark string) bool {
	all, err := processes()
	return err == nil && !slices.ContainsFunc(all, func(p process) bool { return p.carries(mark) })
}

func markEntry(mark string) string { return MarkVariable + "=" + mark }

// eventually reports whether done came true within limit.
func eventually(ctx context.Context, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollInterval):
		}
	}
	return true
}

// WorksIn reports whether some process is seen to have its working directory in
// dir. It only looks.
func WorksIn(dir string) bool {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return false
	}
	all, _ := processes()
	return slices.ContainsFunc(all, func(p process) bool { return strings.HasPrefix(workingDir(p.pid)+"/", dir+"/") })
}
