package fleet

import (
	"context"
	"sync"
	"time"
)

// A lease is a supervisor's record of how long a worker may go on. It is never
// shorter than the worker's own, which counts from before each question.
type lease struct {
	length time.Duration

	// ctx ends when the lease does, for good.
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

// end ends the lease, and returns the time by which the worker's processes
// will be gone even if it hears of nothing.
func (l *lease) end() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancel()
	return l.renewed.Add(l.length + stopTime).UTC().Round(0)
}
