package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Together these keep the logs of one step under 16 MiB.
const (
	jobLogHalf   = 7 << 20
	coderLogHalf = 512 << 10
)

// indent sets a process's output apart, so that it cannot forge a timed line.
const indent = "    "

// ParseLine splits a timed line of a log. For a line of output, ok is false.
func ParseLine(line string) (at time.Time, text string, ok bool) {
	stamp, text, _ := strings.Cut(line, " ")
	if stamp == "" {
		return at, "", false
	}
	at, err := time.Parse(time.RFC3339, stamp)
	return at, strings.TrimSpace(text), err == nil
}

// A Log records one step of a job. It is safe for concurrent use.
type Log struct {
	mu         sync.Mutex
	job, coder *boundedFile
	err        error
}

// OpenLog begins the record of a step. A builder's timed lines also go to the
// coder.log of its round; for any other step builderRound is 0.
func (l Ledger) OpenLog(builderRound int) (*Log, error) {
	var log Log
	var err error
	if log.job, err = openBounded(l.LogPath(), jobLogHalf); err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	if builderRound > 0 {
		if log.coder, err = openBounded(l.Path(builderRound, CoderLog), coderLogHalf); err != nil {
			return nil, errors.Join(fmt.Errorf("open the log: %w", err), log.job.close())
		}
	}
	return &log, nil
}

// Note appends one timed line to the job's log, outside any step.
func (l Ledger) Note(format string, args ...any) error {
	log, err := l.OpenLog(0)
	if err != nil {
		return err
	}
	log.Line(format, args...)
	return log.Close()
}

// maxLine is the length at which a timed line is cut.
const maxLine = 500

// Line records a timed line. [Log.Close] reports a failure.
func (g *Log) Line(format string, args ...any) {
	text := strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
	if len(text) > maxLine {
		text = strings.ToValidUTF8(text[:maxLine], "") + "…"
	}
	line := []byte(time.Now().Format(time.RFC3339) + " " + text + "\n")
	g.write(g.job, line)
	if g.coder != nil {
		g.write(g.coder, line)
	}
}

// Output records what a process wrote. [Log.Close] reports a failure.
func (g *Log) Output(text string) {
	if text = strings.TrimSuffix(text, "\n"); text != "" {
		g.write(g.job, []byte(indent+strings.ReplaceAll(text, "\n", "\n"+indent)+"\n"))
	}
}

func (g *Log) write(f *boundedFile, p []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err == nil {
		g.err = f.write(p)
	}
}

// Close writes what was held back of a long log.
func (g *Log) Close() error {
	err := errors.Join(g.err, g.job.close())
	if g.coder != nil {
		err = errors.Join(err, g.coder.close())
	}
	if err != nil {
		return fmt.Errorf("write the log: %w", err)
	}
	return nil
}

// A Tail reads a job's log from a position on, as the log grows.
type Tail struct {
	path   string
	offset int64
}

// WriteTo writes what has been logged since the last call.
func (t *Tail) WriteTo(w io.Writer) (int64, error) {
	f, err := os.Open(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("read the log: %w", err)
	}
	defer f.Close()
	if _, err := f.Seek(t.offset, io.SeekStart); err != nil {
		return 0, fmt.Errorf("read the log: %w", err)
	}
	n, err := io.Copy(w, f)
	t.offset += n
	return n, err
}

// Skip moves past all that has been logged so far.
func (t *Tail) Skip() { t.SkipAllBut(0) }

// SkipAllBut skips ahead to the last n bytes of the log, and reports whether it skipped anything.
func (t *Tail) SkipAllBut(n int64) bool {
	info, err := os.Stat(t.path)
	if err != nil || info.Size()-n <= t.offset {
		return false
	}
	t.offset = info.Size() - n
	return true
}

// Tail returns the position of the given offset in the job's log.
func (l Ledger) Tail(offset int64) *Tail { return &Tail{path: l.LogPath(), offset: offset} }

// A boundedFile appends a stream's head to a file as it comes, and its tail
// on Close. What lies between is replaced by a line that says so.
type boundedFile struct {
	file *os.File
	room int // what is left of the head

	// ring holds the tail. Once it is full, its oldest byte is at next.
	ring     []byte
	size     int
	next     int
	overflow int64 // how many bytes came after the head
}

// openBounded keeps at most half bytes of the head, and as many of the tail.
func openBounded(path string, half int) (*boundedFile, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return &boundedFile{file: f, room: half, size: half}, err
}

func (b *boundedFile) write(p []byte) error {
	if len(p) <= b.room {
		b.room -= len(p)
		_, err := b.file.Write(p)
		return err
	}
	b.room = 0
	b.overflow += int64(len(p))
	if b.ring == nil {
		b.ring = make([]byte, b.size)
	}
	for len(p) > 0 {
		n := copy(b.ring[b.next:], p)
		p, b.next = p[n:], (b.next+n)%b.size
	}
	return nil
}

func (b *boundedFile) close() error {
	older, newer := []byte(nil), b.ring[:b.next]
	var err error
	if b.overflow >= int64(b.size) {
		// Begin at a whole line.
		var found bool
		if _, older, found = bytes.Cut(b.ring[b.next:], []byte("\n")); !found {
			_, newer, _ = bytes.Cut(newer, []byte("\n"))
		}
		_, err = fmt.Fprintf(b.file, "%s[%d bytes cut]\n", indent, b.overflow-int64(len(older)+len(newer)))
	}
	_, olderErr := b.file.Write(older)
	_, newerErr := b.file.Write(newer)
	return errors.Join(err, olderErr, newerErr, b.file.Close())
}
