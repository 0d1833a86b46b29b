package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// awaitSupervisors waits until no supervisor holds its lock. It runs no command, and so reconciles nothing.
func (w *world) awaitSupervisors() {
	w.t.Helper()
	free := func(path string) error {
		lock, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		defer lock.Close()
		return syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	}
	w.check(eventually(func() error {
		paths, err := filepath.Glob(filepath.Join(w.home(), "supervisors", "*"))
		for _, path := range paths {
			err = errors.Join(err, free(path))
		}
		return err
	}))
}

func TestAJobThatCannotBeReconciledHidesNoOther(t *testing.T) {
	t.Parallel()
	b := newWorld(t, nil).using("remit")
	healthy := b.ok("run", namedTask("healthy", writes("healthy", ""))).get(".id")
	broken := b.ok("run", "--detach", namedTask("broken", "builder() { step; sleep 600; }")).get(".id")
	pid, err := strconv.Atoi(b.until(broken, ".usage.steps", "1").get(".supervisor_pid"))
	b.check(err)
	lock := filepath.Join(b.home(), "locks", broken)
	b.check(errors.Join(os.RemoveAll(lock), os.MkdirAll(lock, 0o700)))
	b.check(syscall.Kill(pid, syscall.SIGKILL))
	b.awaitSupervisors()

	b.ok("list").has(".jobs.*.id", broken+","+healthy)
	b.ok("show", healthy).has(".state", "ready")

	b.check(os.Remove(lock))
	b.ok("show", broken).has(".state", "lost")
}
