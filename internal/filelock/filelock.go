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
