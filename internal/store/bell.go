package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"remit/internal/job"
)

// A Bell tells a supervisor that the standing of one of its jobs has changed,
// so that hundreds can wait in line without polling. It is a FIFO, which every
// transaction that makes such a change writes to once it has committed.
//
// A ring is only a hint: a process may die between its commit and the ring.
type Bell struct {
	fifo *os.File // nil where the file system has none
	rung chan struct{}
}

// deafPoll is how often a bell without a FIFO rings by itself.
const deafPoll = 100 * time.Millisecond

// Bells returns the directory of the bells, each named after its supervisor.
func (s *Store) Bells() string { return filepath.Join(filepath.Dir(s.path), "bells") }

func (s *Store) bellPath(id job.SupervisorID) string { return filepath.Join(s.Bells(), string(id)) }

// Listen returns a supervisor's bell, which the caller must close.
func (s *Store) Listen(id job.SupervisorID) *Bell {
	b, path := &Bell{rung: make(chan struct{}, 1)}, s.bellPath(id)
	if errors.Join(os.MkdirAll(s.Bells(), 0o700), syscall.Mkfifo(path, 0o600)) != nil {
		return b
	}
	// With a writer of its own, it does not read as ended between rings.
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return b
	}
	b.fifo = fifo
	go func() {
		for rings := make([]byte, 64); ; {
			if _, err := fifo.Read(rings); err != nil {
				return
			}
			select {
			case b.rung <- struct{}{}:
			default:
			}
		}
	}()
	return b
}

// Wait returns once the bell has rung since the last Wait, or after limit.
func (b *Bell) Wait(ctx context.Context, limit time.Duration) error {
	if b.fifo == nil {
		limit = min(limit, deafPoll)
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-b.rung:
	case <-time.After(limit):
	}
	return nil
}

// Close takes the bell away.
func (b *Bell) Close() error {
	if b.fifo == nil {
		return nil
	}
	return errors.Join(os.Remove(b.fifo.Name()), b.fifo.Close())
}

// ring never blocks. A failure means that nobody listens, or that the bell is
// full of rings already.
func (s *Store) ring(id job.SupervisorID) {
	fd, err := syscall.Open(s.bellPath(id), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err == nil {
		_, _ = syscall.Write(fd, []byte{0})
		syscall.Close(fd)
	}
}
