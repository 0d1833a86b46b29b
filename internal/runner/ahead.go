package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"remit/internal/contract"
	"remit/internal/lists"
)

// A headStart readies the clean workspace, and runs the checks on the base there, while a builder works.
type headStart struct {
	sink   Sink
	cancel context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	// waiting is true while it waits for another job, and late once the builder has finished.
	waiting, late bool
	refusal       error
}

// startAhead begins a head start, whose finish the caller must call.
func (w jobWorkspace) startAhead(ctx context.Context, checks []contract.Check, sink Sink) *headStart {
	ctx, cancel := context.WithCancel(ctx)
	h := &headStart{sink: sink, cancel: cancel, done: make(chan struct{})}
	w.scratch = w.data().BaseScratch(w.site.Job)
	go func() {
		defer close(h.done)
		// The builder's services have the clean workspace and the ports.
		if len(w.site.Policy.Services) == 0 {
			_ = w.runAhead(ctx, checks, h.report) // Whatever fails here fails again in a trial.
		}
	}()
	return h
}

func (w jobWorkspace) runAhead(ctx context.Context, checks []contract.Check, sink Sink) error {
	if !w.workspace.Exists() { // A recycled one has most of the base already.
		if err := w.fill(ctx, w.site.Base.Tree); err != nil {
			return err
		}
	}
	load := func(c contract.Check) baseline { return w.loadBaseline(c, time.Now().Add(-baselineLife)) }
	if lists.All(checks, func(c contract.Check) bool { return load(c).Status != "" }) {
		return nil
	}
	lock, err := w.lockBase(ctx, sink)
	if err != nil {
		return err
	}
	defer lock.Close()
	return w.runBase(ctx, checks, lists.Map(checks, load), sink)
}

// report passes on the events that are not mistaken for the builder's.
// To the job, a process that runs beside its turn is like a service.
func (h *headStart) report(e Event) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch e.Kind {
	case ProcessStarted:
		e.Kind = ServiceStarted
	case ProcessEnded:
		e.Kind = ServicesEnded
	case Progress:
		e.Text = "on the base: " + e.Text
	case WaitBegan, WaitEnded:
		if h.waiting = e.Kind == WaitBegan; h.waiting && h.late {
			h.cancel()
		}
		return nil
	default:
		return nil
	}
	err := h.sink(e)
	h.refusal = errors.Join(h.refusal, err)
	return err
}

// finish waits for the checks if their results are wanted next, and else stops them. It never
// waits for another job, which a trial can do without spending its own job's running time.
func (h *headStart) finish(wanted bool) error {
	h.mu.Lock()
	if h.late = true; !wanted || h.waiting {
		h.cancel()
	}
	h.mu.Unlock()
	<-h.done
	h.cancel()
	return h.refusal
}
