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
// A wake-up is only a hint: a process may die between its commit and that write.
type Listener struct {
	path   string
	fifo   *os.File // nil where the file system has none
	woken  chan struct{}
	closed atomic.Bool
}

// pollInterval is how often a listener without a FIFO wakes by itself.
const pollInterval = 50 * time.Millisecond

// Listeners returns the directory of the supervisors' FIFOs, each of which is named by its supervisor's id.
func (s *Store) Listeners() string { return filepath.Join(s.dir(), "bells") }

// Listen returns a listener that is woken when the state of one of a supervisor's
// jobs changes. The caller must close it.
func (s *Store) Listen(id job.SupervisorID) *Listener {
	return s.listenAt(filepath.Join(s.Listeners(), string(id)))
}

// watchers returns the directory of the FIFOs that every transaction writes to.
func (s *Store) watchers() string { return filepath.Join(s.dir(), "watchers") }

func (s *Store) listenAt(path string) *Listener {
	l := &Listener{path: path, woken: make(chan struct{}, 1)}
	draft := filepath.Join(s.Listeners(), rand.Text())
	err := errors.Join(os.MkdirAll(s.Listeners(), 0o700), os.MkdirAll(s.watchers(), 0o700), syscall.Mkfifo(draft, 0o600))
	if err != nil {
		return l
	}
	defer os.Remove(draft)
	// Opening it for writing too keeps reads from returning EOF between writers.
	fifo, err := os.OpenFile(draft, os.O_RDWR, 0)
	if err != nil {
		return l
	}
	// The FIFO gets its name only now that it has a reader, or a writer would remove it as abandoned.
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

// Limit returns how long to wait for [Listener.Woken]: most, or less if the listener has to poll.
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
		_ = os.Remove(l.path) // If this fails, the next writer removes it.
	}
}

// announce wakes all watchers, and the given supervisors.
func (s *Store) announce(supervisors map[job.SupervisorID]bool) {
	for id := range supervisors {
		if id != "" {
			wake(filepath.Join(s.Listeners(), string(id)))
		}
	}
	watchers, _ := os.ReadDir(s.watchers()) // The directory may not exist.
	for _, w := range watchers {
		wake(filepath.Join(s.watchers(), w.Name()))
	}
}

// wake writes to the FIFO at path, and never blocks. If the listener has died, it removes the FIFO.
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
	// Idle is the longest time between two looks. It catches changes that no transaction announces.
	Idle time.Duration
}

// Await calls look until it is done or fails, or ctx ends. The first call comes at once, and later ones follow
// the transactions of any process, as pace allows.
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
