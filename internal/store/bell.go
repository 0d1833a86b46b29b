package store

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"remit/internal/job"
)

// A Bell tells a process of transactions, so that hundreds can wait without
// polling. It is a FIFO, which a transaction writes to once it has committed.
//
// A ring is only a hint: a process may die between its commit and the ring.
type Bell struct {
	path   string
	fifo   *os.File // nil where the file system has none
	rung   chan struct{}
	closed atomic.Bool
}

// deafPoll is how often a bell without a FIFO rings by itself.
const deafPoll = 50 * time.Millisecond

// Bells returns the directory of the bells. That of a supervisor bears its id.
func (s *Store) Bells() string { return filepath.Join(filepath.Dir(s.path), "bells") }

// Listen returns a bell that rings when the standing of one of a supervisor's
// jobs changes. The caller must close it.
func (s *Store) Listen(id job.SupervisorID) *Bell {
	return s.hang(filepath.Join(s.Bells(), string(id)))
}

// watchers returns the directory of the bells that every transaction rings.
func (s *Store) watchers() string { return filepath.Join(filepath.Dir(s.path), "watchers") }

func (s *Store) hang(path string) *Bell {
	b, draft := &Bell{path: path, rung: make(chan struct{}, 1)}, filepath.Join(s.Bells(), rand.Text())
	if errors.Join(os.MkdirAll(s.Bells(), 0o700), os.MkdirAll(s.watchers(), 0o700), syscall.Mkfifo(draft, 0o600)) != nil {
		return b
	}
	defer os.Remove(draft)
	// With a writer of its own, it does not read as ended between rings.
	fifo, err := os.OpenFile(draft, os.O_RDWR, 0)
	if err != nil {
		return b
	}
	// It gets its name only now, or a ring could take it for abandoned.
	if os.Rename(draft, path) != nil {
		fifo.Close()
		return b
	}
	b.fifo = fifo
	go b.listen()
	return b
}

func (b *Bell) listen() {
	defer b.fifo.Close()
	for rings := make([]byte, 64); !b.closed.Load(); {
		if _, err := b.fifo.Read(rings); err != nil {
			return
		}
		select {
		case b.rung <- struct{}{}:
		default:
		}
	}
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
func (b *Bell) Close() {
	if b.fifo != nil {
		// On macOS, closing a FIFO does not end a read of it.
		b.closed.Store(true)
		ring(b.path)
		_ = os.Remove(b.path) // Or else the next ring will.
	}
}

// announce rings the bells of all watchers, and of the given supervisors.
func (s *Store) announce(supervisors map[job.SupervisorID]bool) {
	for id := range supervisors {
		if id != "" {
			ring(filepath.Join(s.Bells(), string(id)))
		}
	}
	watchers, _ := os.ReadDir(s.watchers()) // There need be none.
	for _, w := range watchers {
		ring(filepath.Join(s.watchers(), w.Name()))
	}
}

// ring never blocks. It removes a bell whose listener has died.
func ring(path string) {
	switch fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0); {
	case err == nil:
		_, _ = syscall.Write(fd, []byte{0}) // It may be full of rings already.
		syscall.Close(fd)
	case errors.Is(err, syscall.ENXIO):
		_ = os.Remove(path)
	}
}
