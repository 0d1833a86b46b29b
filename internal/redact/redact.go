// Package redact keeps credentials out of text. It finds the values that it
// is told of, in their common encodings, and a short list of key shapes.
//
// An escape sequence can split a key and so hide it. For text that a person
// will see, call [Printable] first: r.String(Printable(s)).
package redact

import (
	"slices"
	"strings"
)

// marker stands in for each credential.
const marker = "[redacted]"

// A Redactor finds credentials. It is immutable and safe for concurrent use.
// The zero value knows only key shapes.
type Redactor struct {
	known    *index // nil without secrets
	noShapes bool
}

// New returns a Redactor for key shapes and the given secrets. It also finds
// a secret when JSON-escaped, URL-escaped or in base64, and finds a secret of
// several lines by each long line. It ignores secrets under 8 bytes.
func New(secrets ...string) Redactor { return Redactor{}.With(secrets...) }

// With returns a Redactor that knows further secrets.
func (r Redactor) With(secrets ...string) Redactor {
	var literals []string
	for _, secret := range secrets {
		literals = append(literals, forms(secret)...)
	}
	if len(literals) == 0 {
		return r
	}
	if r.known != nil {
		literals = append(literals, r.known.literals...)
	}
	slices.Sort(literals)
	r.known = newIndex(slices.Compact(literals))
	return r
}

// KnownOnly returns a Redactor that ignores key shapes.
func (r Redactor) KnownOnly() Redactor {
	r.noShapes = true
	return r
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

// A Leak says how sure it is that text holds a credential.
// A greater one is surer.
type Leak int

// The kinds of leak.
const (
	None  Leak = iota
	Shape      // something has the shape of a key
	Known      // a secret that the Redactor was given
)

// Introduces reports the surest credential that after holds more often than
// before does.
func (r Redactor) Introduces(before, after []byte) Leak {
	type credential struct {
		leak Leak
		text string
	}
	added := map[credential]int{}
	count := func(text []byte, step int) {
		r.scan(text, 0, func(m match) {
			if m.end > m.start {
				added[credential{m.leak, string(text[m.start:m.end])}] += step
			}
		})
	}
	count(after, +1)
	if len(added) == 0 {
		return None
	}
	count(before, -1)
	leak := None
	for c, n := range added {
		if n > 0 {
			leak = max(leak, c.leak)
		}
	}
	return leak
}

// A match is the range of a credential within some text.
type match struct {
	start, end int
	leak       Leak
	// open marks a private key block that further text could lengthen.
	// Only an open match can be empty.
	open bool
}

// scan reports, in no order, each credential that begins in text[from:].
// No match depends on another, so a stream may be scanned in pieces.
func (r Redactor) scan(text []byte, from int, found func(match)) {
	if r.known != nil {
		for start, literal := range r.known.all(text, from) {
			found(match{start: start, end: start + len(literal), leak: Known})
		}
	}
	if r.noShapes {
		return
	}
	for start, prefix := range shapePrefixes.all(text, from) {
		if n, open := measureShape(text, start, prefix); n > 0 || open {
			found(match{start: start, end: start + n, leak: Shape, open: open})
		}
	}
}
