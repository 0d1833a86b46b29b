package opencode

import (
	"bytes"
	"cmp"
	"sync"
	"unicode/utf8"
)

const (
	maxLine  = 4 << 20
	maxReply = 1 << 20
)

// A Stream turns the standard output of one turn into events, in bounded
// memory. One goroutine writes to it and closes it; any may call its other
// methods, also from within emit.
type Stream struct {
	emit func(Event)
	line []byte // the unfinished line, unless it is too long
	size int64  // its length

	mu      sync.Mutex
	session string
	worked  bool   // a step or a tool call was seen
	reply   []byte // the text of the latest step
	reason  string // why it finished, if it has and nothing came after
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
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session = cmp.Or(s.session, e.Session)
	e.Session = s.session
	switch e.Kind {
	case StepStart:
		s.worked, s.reply, s.reason = true, s.reply[:0], ""
	case Tool:
		s.worked = true
	case Text:
		if e.Synthetic {
			s.reason = ""
			break
		}
		if len(s.reply) > 0 {
			s.reply = append(s.reply, '\n')
		}
		s.reply = append(s.reply, e.Text...)
		s.reply = lastBytes(s.reply, maxReply)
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reason != "stop" {
		return "", false
	}
	return string(s.reply), true
}

// lastBytes returns at most the last n bytes of text, in whole characters.
func lastBytes(text []byte, n int) []byte {
	start := max(len(text)-n, 0)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}
