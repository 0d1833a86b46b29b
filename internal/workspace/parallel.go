package workspace

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// parallelism returns how many threads to use. More than eight do not make a file system faster.
func parallelism() int { return min(runtime.GOMAXPROCS(0), 8) }

// fewestToShare is the smallest number of files that is worth another goroutine or process.
const fewestToShare = 200

// inParallel splits items into consecutive parts, and runs work on them concurrently. A short list
// makes a single part.
func inParallel[T any](items []T, work func(part []T) error) error {
	var g errgroup.Group
	for part := range slices.Chunk(items, max(len(items)/parallelism()+1, fewestToShare)) {
		g.Go(func() error { return work(part) })
	}
	return g.Wait()
}

// newLimiter returns a semaphore that bounds the goroutines of a recursive walk. Each goroutine holds
// a token while it works, and the caller starts with one. There are more tokens than threads, so that
// no thread is idle while another is in a large directory.
func newLimiter() *semaphore.Weighted {
	l := semaphore.NewWeighted(int64(2 * parallelism()))
	l.TryAcquire(1)
	return l
}

// fanOut runs work on each item: on a new goroutine if l has a spare token, and otherwise on the
// caller's. The caller must hold a token.
func fanOut[T any](l *semaphore.Weighted, items []T, work func(T) error) error {
	var (
		helpers errgroup.Group
		helped  bool
		err     error
	)
	for i, item := range items {
		if i == len(items)-1 || !l.TryAcquire(1) {
			if err = work(item); err != nil {
				break
			}
			continue
		}
		helped = true
		helpers.Go(func() error {
			defer l.Release(1)
			return work(item)
		})
	}
	if helped {
		l.Release(1) // Another goroutine may use the token while this one waits.
		err = errors.Join(err, helpers.Wait(), l.Acquire(context.Background(), 1))
	}
	return err
}
