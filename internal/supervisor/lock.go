package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"remit/internal/job"
)

// holdLock creates a file and locks it. The lock goes wherever the descriptor
// goes, and ends with the last process that has it.
func holdLock(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), f.Close())
	}
	return f, nil
}

// Alive reports whether a supervisor holds its lock.
func (h *Host) Alive(id job.SupervisorID) (bool, error) {
	f, err := os.Open(h.data().SupervisorLock(id))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("look for supervisor %s: %w", id, err)
	}
	defer f.Close()
	// Shared, so that two who ask at once do not take each other for it.
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
		return false, fmt.Errorf("look for supervisor %s: %w", id, err)
	}
	return err != nil, nil
}

// touch records that a supervisor lives now. If it dies, its jobs are charged
// for their time up to the last touch.
func (h *Host) touch(id job.SupervisorID) error {
	now := time.Now()
	return os.Chtimes(h.data().SupervisorLock(id), now, now)
}

// lockRetry is how often a lock that is held is tried again.
const lockRetry = 5 * time.Millisecond

// Lock waits for the lock at path, and returns the function that releases it.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	lock, err := newLock(path)
	if err != nil {
		return nil, err
	}
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { lock.Close() }, nil
}

// use keeps gc away from a project until release is called.
func (h *Host) use(ctx context.Context, repo string) (release func(), err error) {
	lock, err := newLock(h.data().UseLock(repo))
	if err != nil {
		return nil, err
	}
	if _, err := lock.TryRLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return func() { lock.Close() }, nil
}

func newLock(path string) (*flock.Flock, error) {
	return flock.New(path), os.MkdirAll(filepath.Dir(path), 0o700)
}
