package opencode

import (
	"bytes"
	"cmp"
	"unicode/utf8"
)

const (
	maxLine  = 4 << 20
	maxReply = 1 << 20
)

// A Stream turns the standard output of one turn into events, in bounded
// memory. It is not safe for concurrent use, but emit may call the methods that
// only read.
type Stream struct {
	emit func(Event)
	line []byte // the unfinished line, unless it is too long
	size int64  // its length

	session string
	worked  bool   // a step or a tool call was seen
	reply   []byte // the text of the latest step
	called  bool   // the latest step has called a tool
	joins   bool   // the latest step continues the text of a step that was cut off
	reason  string // why the latest step finished, if it has and nothing came after
	failure *Event // the latest error, unless a step finished after it
}

// NewStream returns a stream that calls emit with each event, in order, before
// the write that completed it returns.
func NewStream(emit func(Event)) *Stream {
	return &Stream{emit: emit}
}

// Write never fails.
func (s *Stream) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		piece, ended := bytes.CutSuffix(piece, []byte("\n"))
		s.size += int64(len(piece))
		if s.size <= maxLine {
			s.line = append(s.line, piece...)
		}
		if ended {
			s.endLine()
		}
	}
	return len(p), nil
}

// Close emits a last line that has no newline. It never fails.
func (s *Stream) Close() error {
	s.endLine()
	return nil
}

func (s *Stream) endLine() {
	line, size := bytes.TrimRight(s.line, " \t\r"), s.size
	s.line, s.size = s.line[:0], 0
	switch {
	case size > maxLine:
		s.emit(s.record(Event{Kind: Cut, Size: size}))
	case len(line) > 0:
		s.emit(s.record(parseEvent(line)))
	}
}

// record notes what e means for the turn, and returns it with the turn's session.
func (s *Stream) record(e Event) Event {
	s.session = cmp.Or(s.session, e.Session)
	e.Session = s.session
	switch e.Kind {
	case StepStart:
		s.joins = s.Truncated()
		if !s.joins {
			s.reply = s.reply[:0]
		}
		s.worked, s.called, s.reason = true, false, ""
	case Tool:
		s.worked, s.called = true, true
	case Text:
		if e.Synthetic {
			s.reason = ""
			break
		}
		if len(s.reply) > 0 && !s.joins {
			s.reply = append(s.reply, '\n')
		}
		s.reply = lastBytes(append(s.reply, e.Text...), maxReply)
		s.joins = false
	case StepFinish:
		s.worked, s.reason, s.failure = true, e.Reason, nil
	case Error:
		s.reason, s.failure = "", &e
	case Cut, Raw:
	}
	return e
}

// Finished reports whether the latest step ended with reason "stop", with no
// step or error after it. The reply is the last MiB of that step's text.
//
// While the process runs, ask again after every event. The summary that
// shortens a long session also ends with "stop", and is known for what it is
// only by the synthetic text that follows at once.
func (s *Stream) Finished() (reply string, ok bool) {
	if s.reason != "stop" {
		return "", false
	}
	return string(s.reply), true
}

// GoesOn reports whether the latest step has called a tool. OpenCode then asks
// the model again, even if a provider has given the step the reason "stop".
func (s *Stream) GoesOn() bool { return s.called }

// Truncated reports whether the latest step was cut off at the model's output limit.
func (s *Stream) Truncated() bool { return s.reason == "length" }

// lastBytes returns at most the last n bytes of text, in whole characters.
func lastBytes(text []byte, n int) []byte {
	start := max(len(text)-n, 0)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}
