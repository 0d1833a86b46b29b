package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"

	"remit/internal/lazy"
)

// objectStart matches the beginning of what is meant as a JSON object, however badly it is quoted.
const objectStart = `\{\s*["']?\w+["']?\s*:`

var moreFields = lazy.Regexp(`^\s*,\s*"\w+"\s*:`)

// maxDepth is far more than a reply needs. It keeps the search of a text full of open braces linear.
const maxDepth = 16

// An object is what a model wrote as a JSON object, with its usual slips mended.
type object struct {
	data []byte
	// length is the object's length in the original text.
	length int
	// trailingComma is true if a trailing comma was dropped.
	trailingComma bool
}

// firstObject reads the object at the start of text. It stops at the brace that closes the object, or
// where the text can no longer be JSON. Raw line breaks and tabs within strings are escaped.
func firstObject(text string) object {
	var o object
	depth, inString, escaped := 0, false, false
	for o.length < len(text) {
		c := text[o.length]
		o.length++
		switch {
		case escaped:
			escaped = false
		case inString && (c == '\n' || c == '\r' || c == '\t'):
			o.data = fmt.Appendf(o.data, `\u%04x`, c)
			continue
		case inString:
			inString, escaped = c != '"', c == '\\'
		case c == '"':
			inString = true
		case c == '{':
			depth++
		case c == ']':
			o.dropComma()
		case c == '}':
			o.dropComma()
			depth--
		case c == '`', c == '\\':
			return o
		}
		o.data = append(o.data, c)
		if depth <= 0 || depth > maxDepth {
			break
		}
	}
	// If more fields follow, the closing brace came too early. Appending them makes the object
	// invalid, so that half a reply is never accepted.
	o.data = append(o.data, moreFields().FindString(text[o.length:])...)
	return o
}

func (o *object) dropComma() {
	if before, found := bytes.CutSuffix(bytes.TrimRight(o.data, " \t\r\n"), []byte(",")); found {
		o.data, o.trailingComma = before, true
	}
}

var jsonString = lazy.Regexp(`"(?:[^"\\]|\\.)*"`)

// cleanJSON passes each string of a JSON text through clean. Cleaning the text
// as a whole would miss what its escapes spell.
func cleanJSON(data []byte, clean func(string) string) []byte {
	return jsonString().ReplaceAllFunc(data, func(literal []byte) []byte {
		var s string
		if json.Unmarshal(literal, &s) != nil {
			return literal // The decoder will refuse the whole text.
		}
		cleaned, _ := json.Marshal(clean(s)) // A string always encodes.
		return cleaned
	})
}
