package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"remit/internal/job"
)

// An Address names the turn that a reply must be meant for.
type Address struct {
	Job  job.ID
	Turn job.TurnID
}

// Parse reads the final text of a turn. Outside any reasoning, the last block
// that is not quoted from elsewhere is the reply, whether or not it is valid.
// Every string of the result has passed through clean.
func Parse(text string, agent job.Agent, to Address, clean func(string) string) job.Reply {
	answer := withoutReasoning(text)
	problem := "the reply has no " + string(expectedKind(agent)) + " block"
	for _, b := range slices.Backward(findBlocks(answer)) {
		reply, err := b.read(agent, to, clean)
		if err == nil {
			reply.Text = strings.TrimSpace(clean(answer[:b.start] + answer[b.end:]))
			return reply
		}
		problem = fmt.Sprintf("the reply's %s block is not valid: %v", b.kind, err)
		if !b.quoted(agent, to) {
			break
		}
	}
	return job.Reply{Text: strings.TrimSpace(clean(answer)), Problem: problem}
}

func expectedKind(agent job.Agent) kind {
	if agent == job.Reviewer {
		return verdictKind
	}
	return deliveryKind
}

// quoted reports whether b is stale, planted or an example. A block that only
// lacks its ids may be the worker's last word, and so hides those before it.
func (b block) quoted(agent job.Agent, to Address) bool {
	if b.to == (Address{}) {
		return b.malformed == nil && b.kind != expectedKind(agent)
	}
	if agent == job.Reviewer && (b.to.Job == to.Job || b.to.Turn == to.Turn) {
		return false // A reviewer has no earlier turn to quote, so it has mistyped the other id.
	}
	return b.to.Job != "" && b.to.Job != to.Job || b.to.Turn != "" && b.to.Turn != to.Turn
}

func (b block) read(agent job.Agent, to Address, clean func(string) string) (reply job.Reply, err error) {
	switch {
	case b.malformed != nil:
		err = b.malformed
	case b.to.Job == "" || b.to.Turn == "":
		err = errors.New("it does not name both its job and its turn")
	case b.to != to:
		err = errors.New("it names another job or turn")
	case b.kind == unknownKind:
		err = fmt.Errorf("it has no status and no verdict, and a question needs a %s fence", questionKind)
	case (b.kind == verdictKind) != (agent == job.Reviewer):
		err = fmt.Errorf("a %s may not send one", agent)
	case b.kind == verdictKind:
		reply.Verdict, err = readVerdict(cleanJSON(b.data, clean))
	case b.kind == deliveryKind:
		reply.Delivery, err = readDelivery(cleanJSON(b.data, clean))
	case b.trailingComma:
		err = errors.New("it has a trailing comma")
	default:
		reply.Question, err = readQuestion(cleanJSON(b.data, clean))
	}
	return reply, err
}
