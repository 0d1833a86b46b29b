// Package redact keeps credentials out of text. It finds the values that it
// is told of, in their common encodings, and a short list of key shapes.
//
// An escape sequence can split a key and so hide it. For text that a person
// will see, call [Printable] first: r.String(Printable(s)).
package redact

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"remit/internal/lazy"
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
	// ordinary is true for a secret that is a plain word, such as a weak password.
	ordinary bool
}

// New returns a Redactor for key shapes and the given secrets. It also finds
// a secret when JSON-escaped, URL-escaped or in base64, and finds a secret of
// several lines by each long line. It ignores secrets under 8 bytes,
// placeholders, and the examples in vendors' manuals.
func New(secrets ...string) Redactor { return Redactor{}.With(secrets...) }

// With returns a Redactor that knows further secrets.
func (r Redactor) With(secrets ...string) Redactor { return r.From(Source{Secrets: secrets}) }

// From is like [Redactor.With], but also records each secret's source for
// [Redactor.Introduces] to name. If several sources have the same secret, the first counts.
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

// KnownOnly is like [Redactor.Sparing], but the result also ignores key shapes.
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
	// Known is true for a secret that the Redactor was given, and Source then names its
	// source, if that has a name. Any other leak only has the shape of a key.
	Known  bool
	Source string
}

var base64Run = lazy.Regexp(`[[:alnum:]+/=]{32,}`)

// Parts returns the strings that another text must contain for it to contain l too. None
// spans lines, because a private key may be indented or quoted differently there.
func (l Leak) Parts() []string {
	if strings.HasPrefix(l.Text, blockPrefix) {
		if runs := base64Run().FindAllString(unescape(l.Text), -1); runs != nil {
			return runs
		}
	}
	return []string{l.Text}
}

// Introduces returns the credentials that occur more often in after than in before, each
// once and in order. Ordinary words do not count.
func (r Redactor) Introduces(before, after []byte) []Leak {
	var (
		leaks []Leak
		added = map[Leak]int{} // The keys have no Start or Source.
	)
	count := func(text []byte, step int) {
		r.Sparing().scan(text, 0, func(m match) {
			leak := Leak{Text: string(text[m.start:m.end]), Known: m.known}
			added[leak] += step
			if added[leak] == 1 && step > 0 && leak.Text != "" {
				leak.Start, leak.Source = m.start, r.origins[leak.Text].source
				leaks = append(leaks, leak)
			}
		})
	}
	count(after, +1)
	if len(leaks) == 0 {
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
