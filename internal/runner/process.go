package runner

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"remit/internal/fault"
	"remit/internal/proc"
	"remit/internal/procid"
	"remit/internal/redact"
	"remit/internal/sandbox"
)

// A process is one sandboxed command on a stage.
type process struct {
	*stage
	spec sandbox.Spec
	// announcement is the event that reports its start, but for its record.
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

// report is emit for callers that leave a refusal to run.
func (p *process) report(e Event) { _ = p.emit(e) }

// run runs c to its end, and calls flush once its output is all written.
// Cancelling ctx stops it, which is no error.
func (p *process) run(ctx context.Context, c proc.Command, flush func()) (proc.Exit, error) {
	ctx, p.cancel = context.WithCancel(ctx)
	defer p.cancel()
	started, then := false, c.Started
	c.Started = func(record procid.Record) error {
		started, p.announcement.Process = true, record
		if err := p.emit(p.announcement); err != nil || then == nil {
			return err
		}
		return then(record)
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

const (
	// maxPiece is how much of one line is held back until its end comes.
	maxPiece = 64 << 10
	// tailSize is how much of a process's output goes into a result.
	tailSize = 4 << 10
)

// An output makes what a process writes printable, and redacts it however it is
// split across writes, on its way to a transcript.
type output struct {
	pending  []byte
	redacted io.WriteCloser
	transcript
}

// A transcript reports text as events, and keeps its tail.
type transcript struct {
	report func(Event)
	tail   string
}

func (t *transcript) Write(text []byte) (int, error) {
	t.report(Event{Kind: Output, Text: string(text)})
	t.tail += string(text[max(0, len(text)-tailSize):])
	t.tail = t.tail[max(0, len(t.tail)-tailSize):]
	return len(text), nil
}

func (p *process) newOutput() *output {
	o := &output{transcript: transcript{report: p.report}}
	o.redacted = p.redactor.Writer(&o.transcript)
	return o
}

// newTail returns an output of which only the tail is kept.
func (p *process) newTail() *output {
	o := p.newOutput()
	o.report = func(Event) {}
	return o
}

func (o *output) Write(p []byte) (int, error) {
	// An escape sequence or a character may be split too, but not by a newline.
	o.pending = append(o.pending, p...)
	end := bytes.LastIndexByte(o.pending, '\n') + 1
	if len(o.pending)-end > maxPiece {
		end = len(o.pending)
	}
	o.pass(end)
	return len(p), nil
}

func (o *output) pass(n int) {
	_, _ = io.WriteString(o.redacted, redact.Printable(string(o.pending[:n]))) // A transcript never fails.
	o.pending = append(o.pending[:0], o.pending[n:]...)
}

// flush passes on what was held back. Nothing may be written after it.
func (o *output) flush() {
	o.pass(len(o.pending))
	o.redacted.Close()
	o.tail = strings.ToValidUTF8(o.tail, "")
}
