// Package filelock takes advisory locks on files, which end with their process.
// A lock's file and directory are created as needed.
package filelock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// ErrHeld says that another has the lock.
var ErrHeld = errors.New("it is in use")

// retry is how often a lock that is held is tried again.
const retry = 2 * time.Millisecond

// Lock waits until it alone has the lock at path.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	return take(path, func(l *flock.Flock) (bool, error) { return l.TryLockContext(ctx, retry) })
}

// Share waits until it has the lock at path, along with any who share it.
func Share(ctx context.Context, path string) (unlock func(), err error) {
	return take(path, func(l *flock.Flock) (bool, error) { return l.TryRLockContext(ctx, retry) })
}

// Try is [Lock], but gives [ErrHeld] instead of waiting.
func Try(path string) (unlock func(), err error) { return take(path, (*flock.Flock).TryLock) }

func take(path string, try func(*flock.Flock) (bool, error)) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if held, err := try(lock); !held {
		return nil, fmt.Errorf("lock %s: %w", path, cmp.Or(err, ErrHeld))
	}
	return func() { lock.Close() }, nil
}

// Hold waits in line until it alone has the lock at path, and calls waiting first
// if another has it. The lock lasts until the file is closed, in this process
// and in all that inherit it.
func Hold(ctx context.Context, path string, waiting func() error) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		return f, nil
	}
	if err := waiting(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	locked := make(chan error)
	go func() { locked <- syscall.Flock(int(f.Fd()), syscall.LOCK_EX) }()
	select {
	case err := <-locked:
		if err != nil {
			return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), f.Close())
		}
		return f, nil
	case <-ctx.Done():
		// The call cannot be cancelled, so its lock is given back when it comes.
		go func() { <-locked; f.Close() }()
		return nil, context.Cause(ctx)
	}
}
