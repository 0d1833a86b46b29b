package workspace

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// parallelism is as many threads as a file system rewards.
func parallelism() int { return min(runtime.GOMAXPROCS(0), 8) }

// fewestToShare is how many files it takes to repay a goroutine or a process.
const fewestToShare = 200

// inParallel gives work consecutive parts of items, or all of them if they are few.
func inParallel[T any](items []T, work func(part []T) error) error {
	var g errgroup.Group
	for part := range slices.Chunk(items, max(len(items)/parallelism()+1, fewestToShare)) {
		g.Go(func() error { return work(part) })
	}
	return g.Wait()
}

// newLimiter returns what bounds the goroutines of a recursive walk: each that is
// at work holds a token, as the caller does. It has more tokens than threads, or
// a thread would idle while another is in a large directory.
func newLimiter() *semaphore.Weighted {
	l := semaphore.NewWeighted(int64(2 * parallelism()))
	l.TryAcquire(1)
	return l
}

// share works through items, on further goroutines while l has tokens to spare.
// The caller must hold one.
func share[T any](l *semaphore.Weighted, items []T, work func(T) error) error {
	var (
		helpers errgroup.Group
		helped  bool
		err     error
	)
	for i := 0; i < len(items) && err == nil; i++ {
		if i == len(items)-1 || !l.TryAcquire(1) {
			err = work(items[i])
			continue
		}
		helped = true
		helpers.Go(func() error {
			defer l.Release(1)
			return work(items[i])
		})
	}
	if helped {
		l.Release(1) // Another may work while this one waits.
		err = errors.Join(err, helpers.Wait(), l.Acquire(context.Background(), 1))
	}
	return err
}
