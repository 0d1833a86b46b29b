package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/lazy"
	"remit/internal/lists"
	"remit/internal/procid"
)

// A Model names a model as provider/model.
type Model string

// Split takes apart "provider/model#variant", as OpenCode 2 writes it.
func (m Model) Split() (Model, Variant) {
	model, variant, _ := strings.Cut(string(m), "#")
	return Model(model), Variant(variant)
}

// A Variant names a model's reasoning effort, such as "high".
type Variant string

var variantName = lazy.Regexp(`^\w[\w.-]{0,63}$`)

// ParseVariant reads a variant. Empty text is none.
func ParseVariant(text string) (Variant, error) {
	if text != "" && !variantName().MatchString(text) {
		return "", fault.New(fault.InvalidArgument, "%.40q is not the name of a variant", text).
			WithHint("write one word, such as high; opencode models --verbose lists each model's")
	}
	return Variant(text), nil
}

// A Session identifies an OpenCode conversation.
type Session string

// A Worker says who does a job's work, and under what confinement.
type Worker struct {
	Executor    contract.Executor `json:"executor"`
	Model       Model             `json:"model,omitempty"`
	ReviewModel Model             `json:"review_model,omitempty"`
	// Variant and ReviewVariant are empty unless they were asked for.
	Variant       Variant `json:"variant,omitempty"`
	ReviewVariant Variant `json:"review_variant,omitempty"`
	// WasOpen is true once any of the job's commands has run on the machine's network.
	WasOpen bool `json:"was_open,omitempty"`
	// Sandbox is the weakest level that any step of the job ran under.
	Sandbox contract.Confinement `json:"sandbox,omitempty"`
	// Session is the builder's, which it keeps across rounds.
	Session Session `json:"session,omitempty"`
}

// replace gives w another model for what v runs again. A reviewer that shared
// the builder's model keeps doing so.
func (w *Worker) replace(v Verb, named Model) {
	m, variant := named.Split()
	if v == VerbReview || w.ReviewModel == w.Model {
		w.ReviewModel, w.ReviewVariant = m, cmp.Or(variant, w.ReviewVariant)
	}
	if v != VerbReview {
		w.Model, w.Variant = m, cmp.Or(variant, w.Variant)
	}
}

// ReviewersVariant returns the reviewer's variant. A reviewer that has none of its own, and uses the builder's model,
// uses the builder's variant too.
func (w Worker) ReviewersVariant() Variant {
	if w.ReviewVariant == "" && w.ReviewModel == w.Model {
		return w.Variant
	}
	return w.ReviewVariant
}

// An Agent is the part that a worker plays in a turn.
type Agent string

// The agents.
const (
	Builder    Agent = "builder"
	Reviewer   Agent = "reviewer"
	Researcher Agent = "researcher"
)

// A TurnID is the random id that a worker must repeat in its reply.
type TurnID string

// A Turn records one OpenCode process.
type Turn struct {
	ID      TurnID           `json:"id"`
	Agent   Agent            `json:"agent"`
	Round   int              `json:"round"`
	Model   Model            `json:"model"`
	Lease   contract.LeaseID `json:"lease"`
	Session Session          `json:"session,omitempty"`
	// Instructions is set for a builder, whose every turn carries them.
	Instructions *Instructions `json:"instructions,omitempty"`
	// Custody is empty for a turn of a release without the gateway.
	Custody Custody `json:"custody,omitempty"`
	// These are the turn's share of the job's usage. A Refunded turn does not count towards the limit on turns.
	CostUSD  float64 `json:"cost_usd,omitempty"`
	Steps    int     `json:"steps,omitempty"`
	Tokens   Tokens  `json:"tokens,omitzero"`
	Refunded bool    `json:"refunded,omitempty"`
}

// Instructions identify the text that a turn was launched with.
type Instructions struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
}

// A Disposal says what is known of the end of a job's processes.
type Disposal string

// The disposals.
const (
	DisposalRequested Disposal = "requested" // they were asked to end
	Observed          Disposal = "observed"  // all were seen gone
	Uncertain         Disposal = "uncertain" // some may live on
)

// Processes lists the job's commands that have not been seen gone.
func (j *Job) Processes() []procid.Record {
	if j.Process == nil {
		return j.Services
	}
	return append([]procid.Record{*j.Process}, j.Services...)
}

// Begun reports whether any worker has had a turn at j's task.
func (j *Job) Begun() bool { return len(j.Turns) > 0 || j.Supersedes != "" }

// LastTurn returns the latest turn of agent, or nil.
func (j *Job) LastTurn(agent Agent) *Turn {
	for i, turn := range slices.Backward(j.Turns) {
		if turn.Agent == agent {
			return &j.Turns[i]
		}
	}
	return nil
}

// Holder returns the name under which one of j's workers holds its lease.
func (j *Job) Holder(agent Agent) string { return "remit:" + string(agent) + ":" + string(j.ID) }

// Models lists the models that j may call.
func (j *Job) Models() []Model {
	if j.Lane == contract.Coding && j.Contract.Policy.Review.By == contract.ByWorker {
		return []Model{j.Worker.Model, j.Worker.ReviewModel}
	}
	return []Model{j.Worker.Model}
}

// An Outlook is what the machine that will run a job knows before the job starts.
type Outlook struct {
	// Unpriced lists the models for which it knows no price.
	Unpriced []Model
	// ProfileUnused says why the job's profile does not apply, if it does not.
	ProfileUnused string
}

// expect records whether j's cost can be known, and warns of what o foresees.
func (j *Job) expect(o Outlook) {
	unpriced := lists.Filter(j.Models(), func(m Model) bool { return slices.Contains(o.Unpriced, m) })
	j.notice(WarnCostUnenforced, "")
	for _, model := range unpriced {
		j.notice(WarnCostUnenforced, fmt.Sprintf("no price is known for %s, so the cost cap of $%.2f may not be enforced; "+
			"the limits on time, turns and steps are", model, j.Allowance.CostUSD))
	}
	if j.Usage.Steps == 0 {
		j.Usage.Priced = len(unpriced) == 0
	}
	j.notice(WarnProfileUnused, o.ProfileUnused)
}
