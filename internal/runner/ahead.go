package runner

import (
	"cmp"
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
	// waiting is true while it waits for another job, and late once the builder has finished.
	waiting, late bool
	// held is the end of the current check's output, which must not mingle with the builder's.
	held    string
	refusal error
}

// StartAhead begins a head start, which the caller must finish before any step but a
// builder's turn. To its sink, its processes are like services: they run beside the job's own.
func (r *Runner) StartAhead(ctx context.Context, site Site, checks []contract.Check, sink Sink) *HeadStart {
	ctx, cancel := context.WithCancel(ctx)
	h := &HeadStart{sink: sink, cancel: cancel, done: make(chan struct{})}
	w := r.workspaceOf(site, layout.Check)
	w.scratch = r.data().BaseScratch(site.Job)
	go func() {
		defer close(h.done)
		// A builder's services have the clean workspace and the ports.
		if len(site.Policy.Services) == 0 {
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
		if h.held = h.held[max(0, len(h.held)-maxPiece):]; h.late {
			h.release()
		}
	case WaitBegan, WaitEnded:
		if h.waiting = e.Kind == WaitBegan; h.waiting && h.late {
			h.cancel()
		}
	default:
	}
	return h.refusal
}

func (h *HeadStart) pass(e Event) { h.refusal = cmp.Or(h.refusal, h.sink(e)) }

func (h *HeadStart) release() {
	if h.held != "" {
		h.pass(Event{Kind: Output, Text: strings.ToValidUTF8(h.held, "")})
	}
	h.held = ""
}

// Finish waits for the checks if their results are wanted, and else stops them. It never waits
// for another job, which a trial can do without spending its own job's running time.
// It returns the first error of the sink.
func (h *HeadStart) Finish(wanted bool) error {
	defer h.cancel()
	h.mu.Lock()
	h.release()
	if h.late = true; !wanted || h.waiting {
		h.cancel()
	}
	h.mu.Unlock()
	<-h.done
	return h.refusal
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
