package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxText bounds each string that is kept from a reply.
const maxText = 16 << 10

// A text is a string that may be written as any JSON value.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	var s string
	if json.Unmarshal(data, &s) != nil {
		s = string(data)
	}
	if s = strings.TrimSpace(s); len(s) > maxText {
		s = strings.ToValidUTF8(s[:maxText], "") + " [cut]"
	}
	*t = text(s)
	return nil
}

// word returns t as an enum is spelled: "Request Changes" is request_changes.
func (t text) word() string {
	return strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToLower(string(t)))
}

var firstNumber = regexp.MustCompile(`\d{1,9}`)

// line returns the first number in t, so that "L12-14" is 12, or else 0.
func (t text) line() int {
	n, err := strconv.Atoi(firstNumber.FindString(string(t)))
	if err != nil {
		return 0
	}
	return n
}

// enum returns the member of allowed that t spells.
func enum[T ~string](field string, t text, allowed ...T) (T, error) {
	if value := T(t.word()); slices.Contains(allowed, value) {
		return value, nil
	}
	return "", fmt.Errorf("%s must be one of %v", field, allowed)
}

// A list may be written as its only element.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && string(data) != "null" {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(l))
}

// An optional is zero if it has the wrong shape. It is for advisory fields,
// which are not worth losing a reply over.
type optional[T any] struct{ value T }

func (o *optional[T]) UnmarshalJSON(data []byte) error {
	var value T
	if json.Unmarshal(data, &value) == nil {
		o.value = value
	}
	return nil
}

// strs returns the texts that are not blank.
func strs(texts list[text]) []string {
	var out []string
	for _, t := range texts {
		if t != "" {
			out = append(out, string(t))
		}
	}
	return out
}

// decode unmarshals data, and words a failure without Go's type names.
func decode[T any](data []byte) (T, error) {
	var value T
	err := json.Unmarshal(data, &value)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return value, errors.New("it is not a JSON object")
		}
		return value, fmt.Errorf("%s has the wrong shape", wrong.Field)
	}
	return value, err
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// cleanJSON passes each string of a JSON text through clean. Cleaning the text
// as a whole would miss what its escapes spell.
func cleanJSON(data []byte, clean func(string) string) []byte {
	return jsonString.ReplaceAllFunc(data, func(literal []byte) []byte {
		var s string
		if json.Unmarshal(literal, &s) != nil {
			return literal // The decoder will refuse the whole text.
		}
		cleaned, _ := json.Marshal(clean(s)) // A string always encodes.
		return cleaned
	})
}

// firstObject returns text up to the brace that closes its first one, and how
// long that is in text. Line breaks and tabs within strings, which models often
// leave raw, are escaped.
func firstObject(text string) (object []byte, length int) {
	depth, inString, escaped := 0, false, false
	for i := range len(text) {
		c := text[i]
		if inString && !escaped && (c == '\n' || c == '\r' || c == '\t') {
			object = fmt.Appendf(object, `\u%04x`, c)
			continue
		}
		object = append(object, c)
		switch {
		case escaped:
			escaped = false
		case inString:
			inString, escaped = c != '"', c == '\\'
		case c == '"':
			inString = true
		case c == '{':
			depth++
		case c == '}':
			if depth--; depth <= 0 {
				return object, i + 1
			}
		}
	}
	return object, len(text)
}
