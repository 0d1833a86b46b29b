package protocol

import (
	"encoding/json"
	"strings"

	"remit/internal/lazy"
)

// Some providers leave a model's reasoning in its text, between tags:
// https://github.com/frankekn/needlefish/issues/63
const reasoningTag = `<(/?)((?:\w+:)?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad))(?: [^<>\n]*)?>` +
	`|[\[◁](/?)(think)[\]▷]`

var (
	// tagOrQuote also matches the beginning of code or JSON, within which a tag is only text.
	tagOrQuote = lazy.Regexp("(?i)" + reasoningTag + "|`+|~{3,}|" + objectStart)
	fenceLabel = lazy.Regexp(`^[\w \t-]*\s*`)
	// A tag between these two is a word of a sentence, as in "it drops <think> tags".
	sentenceBefore = lazy.Regexp(`[a-z,] $`)
	sentenceAfter  = lazy.Regexp(`^(?: [a-z]|[.,])`)
)

// withoutReasoning returns the answer in text. Reasoning that is never closed runs
// to the end. A closing tag by itself ends reasoning that began with the text,
// since some chat templates write the opening one for the model.
func withoutReasoning(text string) string {
	var answer strings.Builder
	kept := 0  // where the text begins that is not yet in answer
	open := "" // the name of the tag that is open
	firstBrace := strings.IndexByte(text, '{')
	for at := 0; ; {
		m := tagOrQuote().FindStringSubmatch(text[at:])
		if m == nil {
			break
		}
		start := at + strings.Index(text[at:], m[0])
		at = start + len(m[0])
		closes, name := m[1]+m[3] != "", strings.ToLower(m[2]+m[4])
		mentioned := sentenceBefore().MatchString(text[max(0, start-2):start]) && sentenceAfter().MatchString(text[at:])
		switch {
		case name == "":
			at = max(at, start+quotedLength(text[start:], m[0]))
		case open != "":
			if closes && name == open {
				open, kept = "", at
			}
		case mentioned && (!closes || start < firstBrace || firstBrace < 0):
			// The tag is only mentioned in a sentence. A closing tag after a brace does not get this
			// benefit of the doubt, because the brace may begin a draft of the reply.
		case closes:
			answer.Reset()
			kept = at
		default:
			answer.WriteString(text[kept:start])
			open = name
		}
	}
	if open == "" {
		answer.WriteString(text[kept:])
	}
	return answer.String()
}

// quotedLength returns the length of the JSON or the code that text begins with,
// or 0 if that is not whole. The opener is a run of backticks or tildes, or [objectStart].
func quotedLength(text, opener string) int {
	const shortestFence = 3
	if text[0] == '{' {
		if o := firstObject(text); json.Valid(o.data) {
			return o.length
		}
		return 0
	}
	rest := text[len(opener):]
	fenced := len(opener) >= shortestFence
	// The end is found by reading the JSON, because a closing fence may be inside a string.
	if body := rest[len(fenceLabel().FindString(rest)):]; fenced && strings.HasPrefix(body, "{") {
		if n := quotedLength(body, "{"); n > 0 {
			return len(text) - len(body) + n + len(closing().FindString(body[n:]))
		}
	}
	code, after, found := strings.Cut(rest, opener)
	switch {
	case !found, fenced && !closing().MatchString(rest[len(code):]):
		return 0
	case !fenced && (strings.Contains(code, "\n") || strings.HasPrefix(after, "`")):
		return 0
	}
	return len(text) - len(after)
}
