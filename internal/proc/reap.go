package proc

import (
	"context"
	"os"
	"slices"
	"syscall"
	"time"

	"remit/internal/procid"
)

// MarkVariable names the environment variable that holds a [procid.Record.Mark].
const MarkVariable = "REMIT_MARK"

const (
	pollInterval = 10 * time.Millisecond
	// killTimeout is the time that processes get to vanish after KILL.
	killTimeout = time.Second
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
	if !eventually(ctx, stopTimeout, keeper.dead) {
		if ctx.Err() != nil {
			return false // KILL would keep the keeper from stopping its tree.
		}
		keeper.signal(syscall.SIGKILL)
	}
	return eventually(ctx, killTimeout, func() bool { return keeper.dead() && markUnused(r.Mark) })
}

// sweep does the work of a keeper that could not: it kills the descendants of
// this process that carry mark, and reports whether they and the keeper are gone.
func sweep(mark string, keeper process) (gone bool) {
	dying := []process{keeper}
	// Twice in a row, since a process shows no environment while it calls exec.
	const enough = 2
	quiet := 0
	eventually(context.Background(), stopTimeout, func() bool {
		for _, p := range new(family).members() {
			if p.carries(mark) {
				p.signal(syscall.SIGKILL)
				dying = append(dying, p)
			}
		}
		if len(dying) > 0 {
			dying = slices.DeleteFunc(dying, process.collect)
			quiet = 0
			return false
		}
		quiet++
		return quiet == enough
	})
	return quiet == enough && markUnused(mark)
}

// collect reports whether p is dead, and leaves no zombie if p was adopted.
func (p process) collect() bool {
	now, ok := p.refresh()
	if ok && now.zombie && now.parent == os.Getpid() {
		_, _ = syscall.Wait4(p.pid, nil, syscall.WNOHANG, nil)
	}
	return !ok
}

// markUnused reports whether the process table could be read, and no process in it carries mark.
func markUnused(mark string) bool {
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
