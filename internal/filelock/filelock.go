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

// ErrHeld says that someone else holds the lock.
var ErrHeld = errors.New("it is in use")

// retry is how often a lock that is held is tried again.
const retry = 2 * time.Millisecond

// Lock waits until it holds the lock at path exclusively.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	return take(path, func(l *flock.Flock) (bool, error) { return l.TryLockContext(ctx, retry) })
}

// Share waits until it holds the lock at path, which other callers of Share may hold too.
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

// Hold takes the lock at path exclusively. If the lock is held, it calls waiting and then waits in the
// kernel's queue. The lock lasts until the file is closed, in this process and in all that inherit it.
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
		// Flock cannot be cancelled, so release the lock as soon as it is granted.
		go func() {
			<-locked
			f.Close()
		}()
		return nil, context.Cause(ctx)
	}
}
