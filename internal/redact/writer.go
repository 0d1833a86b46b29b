package redact

import (
	"bytes"
	"io"
	"slices"
)

// Writer returns a stream that passes to w what [Redactor.String] would make
// of everything written, however that is split. It holds back a bounded tail
// of an unfinished line or private key block, and nothing else. Close passes
// that on, and leaves w open. The stream is not safe for concurrent use.
func (r Redactor) Writer(w io.Writer) io.WriteCloser {
	s := &stream{redactor: r, w: w, reach: maxToken}
	if r.known != nil {
		s.reach = max(s.reach, r.known.longest)
	}
	return s
}

// chunkSize bounds how much of one write is held at a time.
const chunkSize = 64 << 10

type stream struct {
	redactor Redactor
	w        io.Writer
	err      error
	// reach is the longest that a credential within one line can be.
	reach int

	text []byte
	// Every credential that begins before text[scanned] has been replaced.
	// The last of them may end after it, so that written is greater.
	scanned, written int

	// Reused from one flush to the next.
	matches []match
	out     []byte
}

func (s *stream) Write(p []byte) (n int, err error) {
	for chunk := range slices.Chunk(p, chunkSize) {
		if s.err != nil {
			break
		}
		s.text = append(s.text, chunk...)
		// Waiting for twice the reach keeps many small writes linear.
		if newline := bytes.LastIndexByte(chunk, '\n'); newline >= 0 {
			s.flush(max(len(s.text)-len(chunk)+newline+1, len(s.text)-s.reach), false)
		} else if len(s.text)-s.scanned >= 2*s.reach {
			s.flush(len(s.text)-s.reach, false)
		}
		if s.err == nil {
			n += len(chunk)
		}
	}
	return n, s.err
}

func (s *stream) Close() error {
	if s.err == nil {
		s.flush(len(s.text), true)
	}
	return s.err
}

// flush passes on the text before cut, or before an open block if more may
// come. Any other credential that begins before cut must be whole.
func (s *stream) flush(cut int, final bool) {
	s.matches = s.matches[:0]
	s.redactor.scan(s.text, s.scanned, func(m match) {
		if m.open && !final {
			cut = min(cut, m.start)
		} else if m.end > m.start {
			s.matches = append(s.matches, m)
		}
	})
	slices.SortFunc(s.matches, func(a, b match) int { return a.start - b.start })

	s.out = s.out[:0]
	for _, m := range s.matches {
		if m.start >= cut {
			break
		}
		if m.start >= s.written {
			s.out = append(append(s.out, s.text[s.written:m.start]...), marker...)
		}
		s.written = max(s.written, m.end)
	}
	if s.written < cut {
		s.out = append(s.out, s.text[s.written:cut]...)
		s.written = cut
	}
	if len(s.out) > 0 {
		_, s.err = s.w.Write(s.out)
	}

	drop := max(0, cut-lookbehind)
	s.text = s.text[:copy(s.text, s.text[drop:])]
	s.scanned, s.written = cut-drop, s.written-drop
}
