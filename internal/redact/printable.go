package redact

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"remit/internal/lazy"
)

// escapeSequence matches what ECMA-48 defines, in 7-bit and 8-bit form.
// A control string that lacks its terminator ends with its line.
var escapeSequence = lazy.Regexp(strings.Join([]string{
	`(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]`,
	`(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\a\x1b\x9c\n]*`,
	`\x1b[ -/]*[0-~]`,
}, "|"))

// Printable makes untrusted text safe for a terminal. It drops escape
// sequences, bidirectional controls, and control characters other than newline
// and tab, so CRLF becomes LF. Invalid UTF-8 becomes U+FFFD.
func Printable(s string) string {
	s = strings.ToValidUTF8(s, string(unicode.ReplacementChar))
	if !strings.ContainsFunc(s, unprintable) {
		return s
	}
	return strings.Map(func(r rune) rune {
		if unprintable(r) {
			return -1
		}
		return r
	}, escapeSequence().ReplaceAllLiteralString(s, ""))
}

func unprintable(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

// Visible is like [Printable] for text that is under review: it spells out
// what Printable would drop, so that nothing can hide behind it.
func Visible(s string) string {
	var out strings.Builder
	for _, r := range s {
		if char := string(r); Printable(char) == char {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// VisibleJSON returns a JSON text with the same value that is safe for a
// terminal. An encoder escapes only the controls below the space.
func VisibleJSON(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r > ' ' && unprintable(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
