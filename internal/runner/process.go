package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/proc"
	"remit/internal/procid"
	"remit/internal/redact"
	"remit/internal/sandbox"
	"remit/internal/workspace"
)

// A process is one sandboxed command in a workspace, from before it starts until
// its scratch directory is gone.
type process struct {
	box      sandbox.Box
	proofs   sandbox.Proofs
	spec     sandbox.Spec
	redactor redact.Redactor
	// worker and instructions are reported with the start of a turn's OpenCode.
	worker       bool
	instructions *job.Instructions

	mu      sync.Mutex
	sink    Sink
	sinkErr error
	cancel  context.CancelFunc
}

// newProcess readies a process. The caller must call its close.
func (w jobWorkspace) newProcess(sink Sink) (*process, error) {
	scratch := w.data().Scratch(w.site.Job)
	if err := errors.Join(workspace.RemoveAll(scratch), os.MkdirAll(scratch, 0o700)); err != nil {
		return nil, fmt.Errorf("make a scratch directory: %w", err)
	}
	return &process{
		box:    sandbox.Box{Level: w.site.Sandbox, Self: w.Self},
		proofs: sandbox.ProofsIn(w.Dirs.Cache),
		spec: sandbox.Spec{
			Workspace: w.workspace.Dir(),
			Home:      w.data().Home(w.site.Repo, w.side),
			Scratch:   scratch,
			Hide:      w.Hidden(w.site.Repo),
			Read:      slices.Concat(w.project.Borrowed(w.site.Base.History), w.profile.Read),
			Sockets:   w.profile.Sockets,
			Environ:   w.Environ,
			Pass:      w.profile.Env,
		},
		redactor: w.Redactor(w.site.Repo, w.site.Policy),
		sink:     sink,
	}, nil
}

// Hidden lists what a sandbox hides from a job in repo, besides the user's home.
func (r *Runner) Hidden(repo string) []string {
	return slices.Concat(workspace.Extent(repo), []string{r.Dirs.Data, r.Dirs.Cache, filepath.Dir(r.Dirs.Config)}, r.Account.Files())
}

// close deletes the scratch directory. What it cannot delete, the job's next
// process or its end will.
func (p *process) close() { _ = workspace.RemoveAll(p.spec.Scratch) }

// emit passes an event on. Once the sink refuses one, the process is stopped.
func (p *process) emit(e Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.sink(e)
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
	started := false
	c.Started = func(record procid.Record) error {
		started = true
		return p.emit(Event{Kind: ProcessStarted, Process: record, Worker: p.worker, Instructions: p.instructions})
	}
	exit, err := p.box.Run(ctx, p.spec, c)
	flush()
	if started {
		// After an error the command never ran.
		p.report(Event{Kind: ProcessEnded, Gone: exit.Gone || err != nil})
	}
	if p.sinkErr != nil {
		return exit, p.sinkErr
	}
	if err != nil && !started && ctx.Err() == nil {
		// The level may have stopped working since its canary passed.
		return exit, fault.New(fault.Unavailable, "the sandbox (%s) did not start: %w", p.box.Level, errors.Join(err, p.proofs.Forget())).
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
