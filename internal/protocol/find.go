package protocol

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"remit/internal/job"
	"remit/internal/lazy"
)

// A kind is a sort of reply block, named as its fence is.
type kind string

const (
	deliveryKind kind = "remit-delivery"
	questionKind kind = "remit-question"
	verdictKind  kind = "remit-verdict"
	// unknownKind is for JSON whose kind follows neither from its fence nor from its fields.
	unknownKind kind = "JSON"
)

const (
	anyFence   = "(?:`{3,}|~{3,})[ \t]*"
	namedFence = anyFence + `(?:json[ \t]+)?(remit-(?:delivery|question|verdict))\b(?:[ \t]+json)?\s*`
	plainFence = anyFence + `(?:json[c5]?)?\s*`
)

var (
	opening = lazy.Regexp("(?i)" + namedFence + "|(?:" + plainFence + ")?(" + objectStart + ")")
	closing = lazy.Regexp(`^\s*` + anyFence + `(?:\r?\n|$)`)
	// replyField tells a broken reply from other text in braces.
	replyField = lazy.Regexp(`(?i)(?:"job"|\b(?:turn|verdict)["']?)\s*:`)
)

// A block is something in a worker's answer that is meant as a reply.
type block struct {
	kind kind
	// named is true if its fence gives its kind.
	named bool
	to    Address
	object
	malformed  error // why the object is not JSON
	start, end int
}

// HasBlock reports whether text, apart from any reasoning, holds something that looks like a reply block.
func HasBlock(text string) bool {
	return slices.ContainsFunc(findBlocks(withoutReasoning(text)), func(b block) bool {
		return b.named || b.to.Job != "" && b.to.Turn != ""
	})
}

// findBlocks returns each block whose fence names a kind, and each JSON object
// that has the fields of a reply. Broken ones are among them.
func findBlocks(answer string) []block {
	var blocks []block
	for at := 0; ; {
		m := opening().FindStringSubmatchIndex(answer[at:])
		if m == nil {
			return blocks
		}
		b := block{kind: unknownKind, start: at + m[0]}
		brace := at + m[4]
		if m[2] >= 0 { // The fence names a kind.
			b.kind, b.named = kind(strings.ToLower(answer[at+m[2]:at+m[3]])), true
			brace = at + m[1]
		}
		// The end is found by reading the JSON, because a closing fence may be inside a string.
		b.object = firstObject(answer[brace:])
		isReply := b.identify()
		at = brace
		if isReply && b.malformed == nil {
			at += b.length
			at += len(closing().FindString(answer[at:]))
		} else if strings.HasPrefix(answer[at:], "{") {
			at++ // There may be a reply within this object.
		}
		if isReply {
			b.end = at
			blocks = append(blocks, b)
		}
	}
}

// identify sets what b's JSON says about it, and reports whether it is meant as a reply.
func (b *block) identify() bool {
	var head struct {
		Job     text `json:"job"`
		Turn    text `json:"turn"`
		Verdict text `json:"verdict"`
		Status  text `json:"status"`
		Summary text `json:"summary"`
	}
	if err := json.Unmarshal(b.data, &head); err != nil {
		b.malformed = fmt.Errorf("it is not a JSON object: %w", err)
		return b.named || replyField().Match(b.data)
	}
	b.to = Address{job.ID(head.Job), job.TurnID(head.Turn)}
	addressed := b.to != Address{}
	switch {
	case b.named:
	case head.Verdict != "":
		b.kind = verdictKind
	case head.Status != "" && (addressed || head.Summary != ""):
		b.kind = deliveryKind
	}
	return addressed || b.kind != unknownKind
}
