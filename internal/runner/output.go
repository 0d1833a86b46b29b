package runner

import (
	"bytes"
	"io"
	"strings"

	"remit/internal/redact"
)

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
