package runner

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/lists"
)

// A HeadStart readies the clean workspace, and runs the checks on the base there, while a builder works.
type HeadStart struct {
	sink   Sink
	cancel context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	// waiting is true while the head start waits for another job.
	waiting bool
	// late is true once the builder has finished.
	late bool
	// held is the tail of the current check's output. It is held back so as not to mingle with the builder's.
	held string
	// sinkErr is the first error that the sink returned.
	sinkErr error
}

// StartAhead begins a head start. The caller must finish it before any step other than a builder's turn. Its
// processes are reported to sink as services, because they run beside the job's own process.
func (r *Runner) StartAhead(ctx context.Context, site Site, checks []contract.Check, sink Sink) *HeadStart {
	ctx, cancel := context.WithCancel(ctx)
	h := &HeadStart{sink: sink, cancel: cancel, done: make(chan struct{})}
	w := r.workspaceOf(site, layout.Check)
	w.scratch = r.data().BaseScratch(site.Job)
	go func() {
		defer close(h.done)
		// If the job has services, they occupy the clean workspace and the ports during the builder's turn.
		if len(site.Policy.Services) == 0 {
			_ = w.runAhead(ctx, checks, h.report) // Whatever fails here fails again in a trial.
		}
	}()
	return h
}

func (w jobWorkspace) runAhead(ctx context.Context, checks []contract.Check, sink Sink) error {
	if !w.workspace.Exists() { // A recycled workspace has most of the base already.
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

func (h *HeadStart) report(e Event) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch e.Kind {
	case ProcessStarted:
		h.pass(Event{Kind: ServiceStarted, Process: e.Process})
	case ProcessEnded:
		h.pass(Event{Kind: ServicesEnded, Gone: e.Gone})
	case Progress:
		h.release()
		h.pass(Event{Kind: Progress, Text: "on the base: " + e.Text})
	case Output:
		h.held += e.Text
		h.held = h.held[max(0, len(h.held)-maxPiece):]
		if h.late {
			h.release()
		}
	case WaitBegan, WaitEnded:
		h.waiting = e.Kind == WaitBegan
		if h.waiting && h.late {
			h.cancel()
		}
	default:
	}
	return h.sinkErr
}

func (h *HeadStart) pass(e Event) {
	if err := h.sink(e); h.sinkErr == nil {
		h.sinkErr = err
	}
}

func (h *HeadStart) release() {
	if h.held != "" {
		h.pass(Event{Kind: Output, Text: strings.ToValidUTF8(h.held, "")})
	}
	h.held = ""
}

// Finish waits for the checks if their results are wanted, and otherwise stops them. It also
// stops them if they are waiting for another job: a trial can do that waiting later, without
// using up the job's running time. It returns the first error of the sink.
func (h *HeadStart) Finish(wanted bool) error {
	defer h.cancel()
	h.mu.Lock()
	h.release()
	h.late = true
	if !wanted || h.waiting {
		h.cancel()
	}
	h.mu.Unlock()
	<-h.done
	return h.sinkErr
}

// TurnAhead is [Runner.Turn] with a head start that ends with it, for a caller
// whose steps can leave nothing running.
func (r *Runner) TurnAhead(ctx context.Context, req TurnRequest, sink Sink) (TurnResult, error) {
	if req.Agent != job.Builder {
		return r.Turn(ctx, req, sink)
	}
	sink = sink.serial()
	ahead := r.StartAhead(ctx, req.Site, req.Checks, sink)
	result, err := r.Turn(ctx, req, sink)
	wanted := result.Reply != nil && result.Reply.Question == nil && result.Snapshot.Tree != req.Site.Base.Tree
	return result, errors.Join(err, ahead.Finish(wanted && err == nil))
}
