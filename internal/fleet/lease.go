package fleet

import (
	"context"
	"sync"
	"time"
)

// A lease is a supervisor's record of how long a worker may go on. It never ends before the worker's
// own deadline, because the worker counts from the moment before it sends each query.
type lease struct {
	length time.Duration

	// ctx ends when the lease does. An ended lease cannot be renewed.
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	renewed time.Time
	timer   *time.Timer // nil until a worker has asked
}

func newLease(ctx context.Context, length time.Duration) *lease {
	l := &lease{length: length}
	l.ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return l
}

// renew extends the lease, unless it has ended.
func (l *lease) renew() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	l.renewed = time.Now()
	if l.timer == nil {
		l.timer = time.AfterFunc(l.length, l.cancel)
	}
	l.timer.Reset(l.length)
	return true
}

// end ends the lease. It returns the time by which the worker's processes will be gone, even if the
// worker is never told.
func (l *lease) end() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancel()
	return l.renewed.Add(l.length + stopTime).UTC().Round(0)
}
