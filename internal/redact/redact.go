// Package redact keeps credentials out of text. It finds the values that it
// is told of, in their common encodings, and a short list of key shapes.
//
// An escape sequence can split a key and so hide it. For text that a person
// will see, call [Printable] first: r.String(Printable(s)).
package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"iter"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"remit/internal/lists"
)

// marker stands in for each credential.
const marker = "[redacted]"

// A Redactor finds credentials. It is immutable and safe for concurrent use.
// The zero value knows only key shapes.
type Redactor struct {
	known             *index // nil without secrets
	origins           map[string]origin
	noShapes, noWords bool
}

// An origin says what a known literal is a form of.
type origin struct {
	source string
	// ordinary is true of a secret that is a plain word, such as a weak password.
	ordinary bool
}

// New returns a Redactor for key shapes and the given secrets. It also finds
// a secret when JSON-escaped, URL-escaped or in base64, and finds a secret of
// several lines by each long line. It ignores secrets under 8 bytes,
// placeholders, and the examples in vendors' manuals.
func New(secrets ...string) Redactor { return Redactor{}.With(secrets...) }

// With returns a Redactor that knows further secrets.
func (r Redactor) With(secrets ...string) Redactor { return r.From(Source{Secrets: secrets}) }

// From is [Redactor.With] for secrets whose sources [Redactor.Introduces] is to
// name. Of several sources for one secret, the first counts.
func (r Redactor) From(sources ...Source) Redactor {
	origins := map[string]origin{}
	for _, s := range slices.Backward(sources) {
		for _, secret := range distinct(lists.Map(s.Secrets, strings.TrimSpace)) {
			o := origin{s.Name, isOrdinary(secret)}
			for _, form := range forms(secret) {
				origins[form] = o
			}
		}
	}
	if len(origins) == 0 {
		return r
	}
	maps.Copy(origins, r.origins)
	r.known, r.origins = newIndex(slices.Sorted(maps.Keys(origins))), origins
	return r
}

// Sparing returns a Redactor for code and instructions, which must stay intact.
// It leaves a secret alone that is an ordinary word or identifier.
func (r Redactor) Sparing() Redactor {
	r.noWords = true
	return r
}

// KnownOnly returns a [Redactor.Sparing] one that also ignores key shapes.
func (r Redactor) KnownOnly() Redactor {
	r.noShapes = true
	return r.Sparing()
}

// String returns s with "[redacted]" for each credential.
// Credentials that overlap become one.
func (r Redactor) String(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	w := r.Writer(&out)
	// A strings.Builder never fails.
	_, _ = w.Write([]byte(s))
	_ = w.Close()
	return out.String()
}

// A Leak is a credential in some text.
type Leak struct {
	// Text is as it was found, at the offset Start.
	Text  string
	Start int
	// Known is true of a secret that the Redactor was given, by Source if that
	// has a name. Anything else only has the shape of a key.
	Known  bool
	Source string
}

var base64Run = regexp.MustCompile(`[[:alnum:]+/=]{32,}`)

// Parts returns the strings, each within a line, that another text must hold
// to hold l too. A private key may be indented or quoted differently there.
func (l Leak) Parts() []string {
	if strings.HasPrefix(l.Text, blockPrefix) {
		if runs := base64Run.FindAllString(unescape(l.Text), -1); runs != nil {
			return runs
		}
	}
	return []string{l.Text}
}

// Introduces returns the credentials that after holds more often than before
// does, each once and in order. An ordinary word is none.
func (r Redactor) Introduces(before, after []byte) []Leak {
	var (
		leaks []Leak
		added = map[Leak]int{} // without their offsets
	)
	count := func(text []byte, step int) {
		r.Sparing().scan(text, 0, func(m match) {
			leak := Leak{Text: string(text[m.start:m.end]), Known: m.known}
			if added[leak] += step; added[leak] == 1 && step > 0 && leak.Text != "" {
				leak.Start, leak.Source = m.start, r.origins[leak.Text].source
				leaks = append(leaks, leak)
			}
		})
	}
	if count(after, +1); len(leaks) == 0 {
		return nil
	}
	count(before, -1)
	slices.SortStableFunc(leaks, func(a, b Leak) int { return a.Start - b.Start })
	return slices.DeleteFunc(leaks, func(l Leak) bool { return added[Leak{Text: l.Text, Known: l.Known}] <= 0 })
}

// A match is the range of a credential within some text.
type match struct {
	start, end int
	known      bool
	// open marks a private key block that further text could lengthen.
	// Only an open match can be empty.
	open bool
}

// scan reports, in no order, each credential that begins in text[from:].
// No match depends on another, so a stream may be scanned in pieces.
func (r Redactor) scan(text []byte, from int, found func(match)) {
	if r.known != nil {
		for start, literal := range r.known.all(text, from) {
			if !r.noWords || !r.origins[literal].ordinary {
				found(match{start: start, end: start + len(literal), known: true})
			}
		}
	}
	if r.noShapes {
		return
	}
	for start, prefix := range shapePrefixes.all(text, from) {
		if n, open := measureShape(text, start, prefix); n > 0 || open {
			found(match{start: start, end: start + n, open: open})
		}
	}
}

// Anything shorter than these would turn up in innocent text.
const (
	minSecret = 8
	minLine   = 16
)

// forms lists the ways in which secret may appear. None spans lines, which
// lets a stream pass each line on at once.
func forms(secret string) []string {
	query := url.QueryEscape(secret)
	all := []string{
		secret, jsonEscape(secret, true), jsonEscape(secret, false),
		query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(secret), url.User(secret).String(),
	}
	all = append(all, base64Forms(secret, base64.StdEncoding)...)
	all = append(all, base64Forms(secret, base64.RawURLEncoding)...)
	for line := range strings.Lines(secret) {
		// Every key and certificate has the same first and last line.
		line = strings.TrimSpace(line)
		if len(line) >= minLine && !strings.HasPrefix(line, "-----") {
			all = append(all, line)
		}
	}
	return slices.DeleteFunc(all, func(form string) bool { return strings.Contains(form, "\n") })
}

func jsonEscape(s string, html bool) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(html)
	_ = enc.Encode(s) // Any string encodes.
	return strings.TrimSuffix(strings.TrimPrefix(b.String(), `"`), "\"\n")
}

// base64Forms encodes secret alone, and as it appears within longer data such
// as "user:secret": at each of three alignments, without the characters that
// also depend on its neighbours.
func base64Forms(secret string, enc *base64.Encoding) []string {
	all := []string{enc.EncodeToString([]byte(secret))}
	for shift := range 3 {
		data := append(make([]byte, shift), secret...)
		all = append(all, enc.EncodeToString(data)[(shift*8+5)/6:len(data)*8/6])
	}
	return all
}

// An index finds any number of literals in one pass over a text.
type index struct {
	literals []string
	longest  int
	// filter rules out nearly every position before byHead is consulted.
	filter [1 << 16]bool
	byHead map[head][]string
}

// A head is the first three bytes of a literal.
type head uint32

const headLen = 3

func headOf[Text string | []byte](t Text) head { return head(t[0])<<16 | head(t[1])<<8 | head(t[2]) }

// hash is Knuth's multiplicative hash.
func (h head) hash() uint16 { return uint16(h * 2654435761 >> 16) }

// newIndex takes distinct literals of at least headLen bytes.
func newIndex(literals []string) *index {
	x := &index{literals: literals, byHead: map[head][]string{}}
	for _, literal := range literals {
		h := headOf(literal)
		x.filter[h.hash()] = true
		x.byHead[h] = append(x.byHead[h], literal)
		x.longest = max(x.longest, len(literal))
	}
	return x
}

// all yields each occurrence of a literal in text[from:] with its offset in
// text. Occurrences may overlap.
func (x *index) all(text []byte, from int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i := x.candidate(text, from); i >= 0; i = x.candidate(text, i+1) {
			for _, literal := range x.byHead[headOf(text[i:])] {
				if end := i + len(literal); end <= len(text) && string(text[i:end]) == literal && !yield(i, literal) {
					return
				}
			}
		}
	}
}

// candidate returns the next offset that passes the filter, or -1.
func (x *index) candidate(text []byte, from int) int {
	if len(text)-from < headLen {
		return -1
	}
	h := headOf(text[from:]) >> 8
	for i, b := range text[from+headLen-1:] {
		h = h&0xFFFF<<8 | head(b)
		if x.filter[h.hash()] {
			return from + i
		}
	}
	return -1
}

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
