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

// A Listener tells a process of transactions, so that hundreds can wait without
// polling. It is a FIFO, which a transaction writes to once it has committed.
//
// That is only a hint: a process may die between its commit and that write.
type Listener struct {
	path   string
	fifo   *os.File // nil where the file system has none
	woken  chan struct{}
	closed atomic.Bool
}

// pollInterval is how often a listener without a FIFO wakes by itself.
const pollInterval = 50 * time.Millisecond

// Listeners returns the directory of the FIFOs. That of a supervisor bears its id.
func (s *Store) Listeners() string { return filepath.Join(s.dir(), "bells") }

// Listen returns a listener that is woken when the state of one of a supervisor's
// jobs changes. The caller must close it.
func (s *Store) Listen(id job.SupervisorID) *Listener {
	return s.listenAt(filepath.Join(s.Listeners(), string(id)))
}

// watchers returns the directory of the FIFOs that every transaction writes to.
func (s *Store) watchers() string { return filepath.Join(s.dir(), "watchers") }

func (s *Store) listenAt(path string) *Listener {
	l, draft := &Listener{path: path, woken: make(chan struct{}, 1)}, filepath.Join(s.Listeners(), rand.Text())
	if errors.Join(os.MkdirAll(s.Listeners(), 0o700), os.MkdirAll(s.watchers(), 0o700), syscall.Mkfifo(draft, 0o600)) != nil {
		return l
	}
	defer os.Remove(draft)
	// With a writer of its own, it does not read as ended between writes.
	fifo, err := os.OpenFile(draft, os.O_RDWR, 0)
	if err != nil {
		return l
	}
	// It gets its name only now, or a writer could take it for abandoned.
	if os.Rename(draft, path) != nil {
		fifo.Close()
		return l
	}
	l.fifo = fifo
	go l.listen()
	return l
}

func (l *Listener) listen() {
	defer l.fifo.Close()
	for buffer := make([]byte, 64); !l.closed.Load(); {
		if _, err := l.fifo.Read(buffer); err != nil {
			return
		}
		select {
		case l.woken <- struct{}{}:
		default:
		}
	}
}

// Woken yields once after any number of transactions.
func (l *Listener) Woken() <-chan struct{} { return l.woken }

// Limit returns how long to wait for [Listener.Woken], if not for longer than most.
func (l *Listener) Limit(most time.Duration) time.Duration {
	if l.fifo == nil {
		return min(most, pollInterval)
	}
	return most
}

// Wait returns once it has been woken since the last Wait, or after limit.
func (l *Listener) Wait(ctx context.Context, limit time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-l.woken:
	case <-time.After(l.Limit(limit)):
	}
	return nil
}

// Close removes the FIFO.
func (l *Listener) Close() {
	if l.fifo != nil {
		// On macOS, closing a FIFO does not end a read of it.
		l.closed.Store(true)
		wake(l.path)
		_ = os.Remove(l.path) // Or else the next writer will.
	}
}

// announce wakes all watchers, and the given supervisors.
func (s *Store) announce(supervisors map[job.SupervisorID]bool) {
	for id := range supervisors {
		if id != "" {
			wake(filepath.Join(s.Listeners(), string(id)))
		}
	}
	watchers, _ := os.ReadDir(s.watchers()) // There need be none.
	for _, w := range watchers {
		wake(filepath.Join(s.watchers(), w.Name()))
	}
}

// wake never blocks. It removes a FIFO whose listener has died.
func wake(path string) {
	switch fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0); {
	case err == nil:
		_, _ = syscall.Write(fd, []byte{0}) // It may be full already.
		syscall.Close(fd)
	case errors.Is(err, syscall.ENXIO):
		_ = os.Remove(path)
	}
}

// A Pace says how often [Store.Await] looks.
type Pace struct {
	// Gap is the least time between two looks, however busy the store is.
	Gap time.Duration
	// Idle is the most, for what time alone changes.
	Idle time.Duration
}

// Await calls look until it is done or fails, or ctx ends: at once, and then
// after each transaction by any process, as far as pace allows.
func (s *Store) Await(ctx context.Context, pace Pace, look func() (done bool, err error)) error {
	listener := s.listenAt(filepath.Join(s.watchers(), rand.Text()))
	defer listener.Close()
	for {
		looked := time.Now()
		if done, err := look(); done || err != nil {
			return err
		}
		if err := listener.Wait(ctx, pace.Idle); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pace.Gap - time.Since(looked)):
		}
	}
}
