package fleet

import (
	"context"
	"errors"
	"sync"

	"remit/internal/procid"
	"remit/internal/redact"
	"remit/internal/runner"
)

// A reporter writes a step's events to the bucket, in numbered chunks.
type reporter struct {
	bucket bucket
	step   stepID

	mu      sync.Mutex
	pending []runner.Event
	size    int
	chunks  int
	err     error
}

// maxChunk is how many bytes of text are buffered. A process that writes faster than the bucket takes
// them has to wait.
const maxChunk = 1 << 20

// sink returns a sink that buffers events. It writes the start of a process to the bucket before the
// process may run, so that a turn is counted even if the machine then dies.
func (r *reporter) sink(ctx context.Context) runner.Sink {
	return func(e runner.Event) error {
		r.mu.Lock()
		e.Process = procid.Record{} // On the submitter's machine, it could name an unrelated process.
		r.pending = append(r.pending, e)
		r.size += len(e.Text)
		urgent := e.Kind == runner.ProcessStarted || e.Kind == runner.ServiceStarted || r.size > maxChunk
		err := r.err
		r.mu.Unlock()
		if urgent {
			return r.flush(ctx)
		}
		return err
	}
}

// flush writes what is pending. After one failure it always fails.
func (r *reporter) flush(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil && len(r.pending) > 0 {
		r.err = r.step.events(r.chunks).put(ctx, r.bucket, r.pending)
		r.chunks++
	}
	r.pending, r.size = nil, 0
	return r.err
}

// A relay passes what a [reporter] wrote to the supervisor's sink.
type relay struct {
	bucket bucket
	step   stepID
	sink   runner.Sink
	// turn is true if the step may start OpenCode. began is true once the sink has accepted that start.
	turn, began bool
	// refused is called with the sink's first error, which is kept in refusal.
	refused func(error)
	refusal error
	chunks  int
}

// follow passes events on until ctx ends, or the bucket fails.
func (r *relay) follow(ctx context.Context) error {
	for pause(ctx, pollInterval) {
		if err := r.drain(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// drain passes on all that has been written.
func (r *relay) drain(ctx context.Context) error {
	for ; ; r.chunks++ {
		events, err := r.step.events(r.chunks).get(ctx, r.bucket)
		if absent(err) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, e := range events {
			if err := r.pass(e); err != nil && r.refusal == nil {
				r.refusal = err
				r.refused(err)
			}
		}
	}
}

func (r *relay) pass(e runner.Event) error {
	starts := e.Kind == runner.ProcessStarted && e.Worker
	switch {
	case starts && !r.turn:
		return errors.New("the machine started a turn that nobody asked for")
	case e.Kind == runner.SessionOpened && !r.began:
		return nil // The sink refused this turn, and the machine has not heard of that yet.
	}
	e.Text = redact.Printable(e.Text)
	err := r.sink(e)
	r.began = r.began || starts && err == nil
	return err
}
