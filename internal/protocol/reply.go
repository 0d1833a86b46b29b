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
