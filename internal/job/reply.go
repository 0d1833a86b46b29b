package job

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/review"
)

// A Reply is what a worker said at the end of a finished turn. It is data:
// nothing in it becomes a command, a scope or a permission.
//
// Exactly one of Delivery, Question, Verdict and Problem is set.
type Reply struct {
	// Text is the prose around the block.
	Text     string
	Delivery *Delivery
	Question *Question
	Verdict  *review.Verdict
	// Problem says why the text holds no valid block.
	Problem string
}

// complaint returns the reply's problem, if any. It quotes the end of the prose, since without a valid block that is
// all the worker has said.
func (r Reply) complaint() string {
	const shown = 600
	if r.Problem == "" || r.Text == "" {
		return r.Problem
	}
	tail := strings.ToValidUTF8(r.Text[max(0, len(r.Text)-shown):], "")
	return fmt.Sprintf("%s; the worker's last words: %q", r.Problem, tail)
}

// A DeliveryStatus is a worker's own word on its turn.
type DeliveryStatus string

// The statuses.
const (
	DeliveryCompleted DeliveryStatus = "completed"
	DeliveryWorking   DeliveryStatus = "working"
	DeliveryBlocked   DeliveryStatus = "blocked"
	DeliveryFailed    DeliveryStatus = "failed"
)

// A Delivery is a worker's account of its work: claims, not facts.
type Delivery struct {
	Status           DeliveryStatus    `json:"status"`
	Summary          string            `json:"summary"`
	ChangedFiles     []change.Path     `json:"changed_files,omitzero"`
	BehavioralGuards []string          `json:"behavioral_guards,omitempty"`
	Verification     []Claim           `json:"verification,omitempty"`
	ResidualRisks    []string          `json:"residual_risks,omitempty"`
	Deviations       []string          `json:"deviations,omitempty"`
	TestChangeReason string            `json:"test_change_reason,omitempty"`
	Evaluator        Evaluator         `json:"evaluator,omitzero"`
	Responses        []review.Response `json:"responses,omitempty"`
	OpenItems        []string          `json:"open_items,omitempty"`
	Assumptions      []string          `json:"assumptions,omitempty"`
	Commit           Commit            `json:"commit,omitzero"`
}

// A Commit is a builder's message for the whole change. Subject is one line.
type Commit struct {
	Subject string `json:"subject,omitempty"`
	Body    string `json:"body,omitempty"`
}

// Message returns the commit message for j's change. If the builder wrote none, the subject is j's title and the body
// is the builder's summary.
func (j *Job) Message() change.Message {
	d := cmp.Or(j.Delivery, &Delivery{})
	written := cmp.Or(d.Commit, j.Commit)
	return change.NewMessage(cmp.Or(written.Subject, j.Title), cmp.Or(written.Body, d.Summary), string(j.ID))
}

// A Claim is a builder's word on a command that it ran.
type Claim struct {
	Command string               `json:"command"`
	Status  evidence.CheckStatus `json:"status"`
	Summary string               `json:"summary,omitempty"`
}

// An EvaluatorMode says whether tests alone can judge the work.
type EvaluatorMode string

// EvaluatorRecommended is the mode of work that tests alone cannot judge.
const EvaluatorRecommended EvaluatorMode = "recommended"

// An Evaluator is a builder's word on how its work can be judged.
type Evaluator struct {
	Mode   EvaluatorMode `json:"mode"`
	Reason string        `json:"reason,omitempty"`
}

// A Question is what a builder needs to know before it can go on.
type Question struct {
	Text    string   `json:"text"`
	Options []string `json:"options"`
}

// Chosen returns the answer that typed stands for. A number, counted from 1, selects that option, unless the number is
// itself an option. Any other text is returned as it is.
func (q Question) Chosen(typed string) string {
	number := strings.TrimSpace(typed)
	for i, option := range q.Options {
		if number == strconv.Itoa(i+1) && !slices.Contains(q.Options, number) {
			return option
		}
	}
	return typed
}

// A Message is something that a requester told the builder after the start.
type Message struct {
	Round int `json:"round"`
	// Question is what Text answers. It is empty for a request to revise.
	Question string `json:"question,omitempty"`
	Text     string `json:"text"`
}
