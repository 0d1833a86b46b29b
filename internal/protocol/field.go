package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"remit/internal/change"
	"remit/internal/lazy"
	"remit/internal/lists"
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
	s = strings.TrimSpace(s)
	if len(s) > maxText {
		s = strings.ToValidUTF8(s[:maxText], "") + " [cut]"
	}
	*t = text(s)
	return nil
}

// word returns t in the spelling of an enum: "Request Changes" becomes request_changes.
func (t text) word() string {
	return strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToLower(string(t)))
}

func (t text) firstLine() string {
	line, _, _ := strings.Cut(string(t), "\n")
	return strings.TrimSpace(line)
}

var firstNumber = lazy.Regexp(`\d{1,9}`)

// line returns the first number in t, so that "L12-14" is 12, or else 0.
func (t text) line() int {
	n, err := strconv.Atoi(firstNumber().FindString(string(t)))
	if err != nil {
		return 0
	}
	return n
}

// An enum maps each value of a field to its unambiguous synonyms.
type enum[T ~string] map[T][]string

// lenient returns the value that t stands for. An unknown word is returned as it is.
func (e enum[T]) lenient(t text) T {
	word := t.word()
	for value, synonyms := range e {
		if slices.Contains(synonyms, word) {
			return value
		}
	}
	return T(word)
}

// strict returns the value that t spells, or else an error about field.
func (e enum[T]) strict(field string, t text) (T, error) {
	value := e.lenient(t)
	if _, known := e[value]; !known {
		return "", fmt.Errorf("%s must be one of %v", field, slices.Sorted(maps.Keys(e)))
	}
	return value, nil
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

// paths returns the texts that are not blank as clean paths, each once.
func paths(texts list[text]) []change.Path {
	var out []change.Path
	seen := map[string]bool{}
	for _, file := range lists.Map(strs(texts), path.Clean) {
		if !seen[file] {
			seen[file] = true
			out = append(out, change.Path(file))
		}
	}
	return out
}

// decode unmarshals data. Its error does not mention Go's type names.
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
