package runner

import (
	"context"
	"errors"
	"sync"

	"remit/internal/fault"
	"remit/internal/proc"
	"remit/internal/procid"
	"remit/internal/sandbox"
)

// A process is one sandboxed command on a stage.
type process struct {
	*stage
	spec sandbox.Spec
	// announcement is the event that reports the start. run fills in its Process.
	announcement Event

	mu      sync.Mutex
	sinkErr error
	cancel  context.CancelFunc
}

func (s *stage) newProcess() *process {
	return &process{stage: s, spec: s.spec, announcement: Event{Kind: ProcessStarted}}
}

// emit passes an event on. Once the sink refuses one, the process is stopped.
func (p *process) emit(e Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.stage.emit(e)
	if err != nil && p.sinkErr == nil {
		p.sinkErr = err
		p.cancel()
	}
	return err
}

// report is like emit, but drops the sink's error, which run then returns.
func (p *process) report(e Event) { _ = p.emit(e) }

// run runs c to its end, and calls flush once its output is all written.
// Cancelling ctx stops it, which is no error.
func (p *process) run(ctx context.Context, c proc.Command, flush func()) (proc.Exit, error) {
	ctx, p.cancel = context.WithCancel(ctx)
	defer p.cancel()
	started := false
	onStarted := c.Started
	c.Started = func(record procid.Record) error {
		started = true
		p.announcement.Process = record
		if err := p.emit(p.announcement); err != nil || onStarted == nil {
			return err
		}
		return onStarted(record)
	}
	c.Locks = append(c.Locks, p.portLock, p.lock)
	exit, err := p.box.Run(ctx, p.spec, c)
	flush()
	exit.Gone = exit.Gone || err != nil // After an error the command never ran.
	if started && p.announcement.Kind == ProcessStarted {
		p.report(Event{Kind: ProcessEnded, Gone: exit.Gone})
	}
	if p.sinkErr != nil {
		return exit, p.sinkErr
	}
	if err != nil && !started && ctx.Err() == nil {
		// The level may have stopped working since its canary passed.
		err = errors.Join(err, sandbox.ProofsIn(p.Dirs.Cache).Forget())
		return exit, fault.New(fault.Unavailable, "the sandbox (%s) did not start: %w", p.box.Level, err).
			WithHint("revise the job, which tries each level anew; remit doctor says why one fails")
	}
	return exit, err
}
