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

// An output makes what a process writes printable, redacts it however it is
// split across writes, reports it as events, and keeps its tail.
type output struct {
	pending  []byte
	redacted io.WriteCloser
	tail     string
}

// writerFunc is an [io.Writer] that cannot fail.
type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func (p *process) newOutput() *output {
	o := new(output)
	o.redacted = p.redactor.Writer(writerFunc(func(clean []byte) {
		text := string(clean)
		p.report(Event{Kind: Output, Text: text})
		o.tail = lastBytes(o.tail+lastBytes(text, tailSize), tailSize)
	}))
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
	_, _ = io.WriteString(o.redacted, redact.Printable(string(o.pending[:n]))) // A writerFunc is behind it.
	o.pending = append(o.pending[:0], o.pending[n:]...)
}

// flush passes on what was held back. Nothing may be written after it.
func (o *output) flush() {
	o.pass(len(o.pending))
	o.redacted.Close()
	o.tail = strings.ToValidUTF8(o.tail, "")
}

func lastBytes(s string, n int) string { return s[max(0, len(s)-n):] }
