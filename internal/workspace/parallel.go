package workspace

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"remit/internal/git"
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

// A limiter bounds the goroutines of a recursive walk. It holds a token for each
// that is at work.
type limiter chan struct{}

// newLimiter returns a limiter of which the caller holds a token. It has more tokens
// than threads, or a thread would idle while another is in a large directory.
func newLimiter() limiter {
	l := make(limiter, 2*parallelism())
	l <- struct{}{}
	return l
}

// share works through items, on further goroutines while l has tokens to spare.
// The caller must hold one.
func share[T any](l limiter, items []T, work func(T) error) error {
	var (
		helpers errgroup.Group
		helped  bool
		err     error
	)
	for i := 0; i < len(items) && err == nil; i++ {
		if i == len(items)-1 || !l.tryAcquire() {
			err = work(items[i])
			continue
		}
		helped = true
		helpers.Go(func() error {
			defer func() { <-l }()
			return work(items[i])
		})
	}
	if helped {
		<-l // Another may work while this one waits.
		err = errors.Join(err, helpers.Wait())
		l <- struct{}{}
	}
	return err
}

func (l limiter) tryAcquire() bool {
	select {
	case l <- struct{}{}:
		return true
	default:
		return false
	}
}

// readers lends each goroutine a reader of the store, and makes no more than
// are in use at once.
type readers struct {
	store git.Store

	mu   sync.Mutex
	idle []*git.Reader
}

func (r *readers) use(ctx context.Context, read func(*git.Reader) error) error {
	r.mu.Lock()
	var reader *git.Reader
	if last := len(r.idle) - 1; last >= 0 {
		reader, r.idle = r.idle[last], r.idle[:last]
	} else {
		reader = r.store.Reader(ctx)
	}
	r.mu.Unlock()

	err := read(reader)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = append(r.idle, reader)
	return err
}

func (r *readers) close() {
	for _, reader := range r.idle {
		reader.Close()
	}
}
