// Package protocol is the language between Remit and its workers: the prompts
// that go out, and the reply blocks that come back. It does no I/O.
//
// Reading is lenient about form and strict about meaning. Prose around a
// block, CRLF, the case of enums and unknown fields are fine; other ids or a
// missing required field are not.
package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"remit/internal/job"
)

// An Address names the turn that a reply must be meant for.
type Address struct {
	Job  job.ID
	Turn job.TurnID
}

// A fence is the kind of a reply block.
type fence string

const (
	deliveryFence fence = "remit-delivery"
	questionFence fence = "remit-question"
	verdictFence  fence = "remit-verdict"
)

var (
	opening = regexp.MustCompile("(?i)(?:`{3,}|~{3,})[ \t]*(?:json[ \t]+)?(remit-(?:delivery|question|verdict))\\b(?:[ \t]+json)?")
	closing = regexp.MustCompile("^\\s*(?:`{3,}|~{3,})[ \t]*(?:\r?\n|$)")
)

// A block is one fenced block within a worker's text.
type block struct {
	fence      fence
	body       json.RawMessage
	syntaxErr  error // why it has no body
	start, end int
}

// HasBlock reports whether text holds something that looks like a reply block.
func HasBlock(text string) bool { return opening.MatchString(text) }

// maxBlocks bounds the work that a text full of broken blocks can cause.
const maxBlocks = 100

func findBlocks(text string) []block {
	var blocks []block
	for at := 0; len(blocks) < maxBlocks; at = blocks[len(blocks)-1].end {
		m := opening.FindStringSubmatchIndex(text[at:])
		if m == nil {
			break
		}
		b := block{fence: fence(strings.ToLower(text[at+m[2] : at+m[3]])), start: at + m[0], end: at + m[1]}
		// The JSON says where it ends. A closing fence may be inside a string.
		body, length := firstObject(text[b.end:])
		if b.syntaxErr = json.Unmarshal(body, &b.body); b.syntaxErr == nil {
			b.end += length
			b.end += len(closing.FindString(text[b.end:]))
		}
		blocks = append(blocks, b)
	}
	return blocks
}

// errOtherTurn marks a block that is quoted, planted or stale.
var errOtherTurn = errors.New("it names another job or turn")

// Parse reads the final text of a turn. The last block that is not addressed
// to some other turn is the reply, and must be of a kind that agent may send.
// Every string of the result has passed through clean.
func Parse(text string, agent job.Agent, to Address, clean func(string) string) job.Reply {
	problem := "the reply has no " + string(expectedFence(agent)) + " block"
	for _, b := range slices.Backward(findBlocks(text)) {
		b.body = cleanJSON(b.body, clean)
		reply, err := b.read(agent, to)
		if err == nil {
			reply.Text = strings.TrimSpace(clean(text[:b.start] + text[b.end:]))
			return reply
		}
		problem = fmt.Sprintf("the reply's %s block is not valid: %v", b.fence, err)
		if !errors.Is(err, errOtherTurn) {
			break
		}
	}
	return job.Reply{Text: strings.TrimSpace(clean(text)), Problem: problem}
}

func expectedFence(agent job.Agent) fence {
	if agent == job.Reviewer {
		return verdictFence
	}
	return deliveryFence
}

func (b block) read(agent job.Agent, to Address) (reply job.Reply, err error) {
	var ids struct {
		Job  text `json:"job"`
		Turn text `json:"turn"`
	}
	if b.syntaxErr != nil {
		return reply, fmt.Errorf("it is not a JSON object: %w", b.syntaxErr)
	}
	if json.Unmarshal(b.body, &ids) != nil {
		return reply, errors.New("it is not a JSON object")
	}
	if (Address{job.ID(ids.Job), job.TurnID(ids.Turn)}) != to {
		return reply, errOtherTurn
	}
	switch {
	case (b.fence == verdictFence) != (agent == job.Reviewer):
		err = fmt.Errorf("a %s may not send one", agent)
	case b.fence == verdictFence:
		reply.Verdict, err = readVerdict(b.body)
	case b.fence == questionFence:
		reply.Question, err = readQuestion(b.body)
	default:
		reply.Delivery, err = readDelivery(b.body)
	}
	return reply, err
}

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
