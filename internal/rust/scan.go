package rust

import (
	"strings"

	"remit/internal/lazy"
)

// A token is a word, a literal, a comment or one other character.
type token struct {
	text string
	// end is the offset of what follows it.
	end int
}

func (t token) isComment() bool {
	return strings.HasPrefix(t.text, "//") || strings.HasPrefix(t.text, "/*")
}

// isInnerDoc reports whether t documents the module that it is in.
func (t token) isInnerDoc() bool {
	return strings.HasPrefix(t.text, "//!") || strings.HasPrefix(t.text, "/*!")
}

// scan splits source into tokens. One that is not closed runs to the end.
// https://doc.rust-lang.org/reference/tokens.html
func scan(source string) (tokens []token) {
	rest := source
	for {
		rest = strings.TrimLeft(rest, " \t\r\n\v\f\ufeff")
		if rest == "" {
			return tokens
		}
		n := tokenLength(rest)
		tokens = append(tokens, token{rest[:n], len(source) - len(rest) + n})
		rest = rest[n:]
	}
}

var (
	rawOpening = lazy.Regexp(`^[bc]?r(#*)"`)
	// A quote that starts no character starts a lifetime or a label.
	plainToken = lazy.Regexp(`^(?s:` +
		`"(?:[^"\\]|\\.)*"?` +
		`|'(?:[^'\\]|\\.[^']*)'` +
		`|//[^\n]*\n?` +
		`|(?:r#)?[\w\pL\pN]+` +
		`|.)`)
)

func tokenLength(s string) int {
	if strings.HasPrefix(s, "/*") {
		return commentLength(s)
	}
	if m := rawOpening().FindStringSubmatch(s); m != nil {
		_, rest, _ := strings.Cut(s[len(m[0]):], `"`+m[1])
		return len(s) - len(rest)
	}
	return len(plainToken().FindString(s))
}

// commentLength measures a block comment. These nest.
func commentLength(s string) int {
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
		}
		if depth == 0 {
			return i + 1
		}
	}
	return len(s)
}
