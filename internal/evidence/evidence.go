// Package evidence holds what is known about a job's snapshots, and what must
// be known before one is ready. It does no I/O.
//
// A [Fact] is appended once, under the [Key] that says what it is about, and
// never changes. Nothing is voided: an edit, a moved base or an amended mission
// is another key. Each kind of evidence is one file, which declares its facts
// and says what they leave unmet.
package evidence

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lists"
)

// kinds lists every kind of evidence, in the order in which gates are shown.
var kinds = []kind{
	rebaseKind, scopeKind, checksKind, flakeKind, silencedKind, probesKind, concernsKind, proofKind,
	reviewKind, unionKind, jointKind, findingsKind, revisionKind, contextKind,
}

// A kind is one kind of evidence.
type kind struct {
	// facts has a zero value of each type of fact that it brings.
	facts []Body
	// since is the first [Edition] whose snapshots must meet it.
	since int
	// unmet, if set, returns its requirements that do not hold.
	unmet func(Case) []Requirement
	// warnings, if set, returns what is worth knowing and does not block.
	warnings func(Case) []Warning
}

// Edition numbers the set of requirements. A release that adds a requirement raises it, so that only snapshots taken
// after the upgrade must meet the new requirement.
const Edition = byTest

// byTest is the edition that first asked for results by test.
const byTest = 2

// A Key says what a fact is about: a change, under one version of a mission.
type Key struct {
	Base     change.Tree `json:"base"`
	Tree     change.Tree `json:"tree"`
	Contract int         `json:"contract"`
}

// A Fact is something that was seen or decided about a snapshot.
type Fact struct {
	Key
	Body Body
}

// A Body is what a fact says. It is stored as JSON.
type Body interface {
	// Type names the body's type in the store, and so never changes.
	Type() Type
}

// A Type names a type of [Body].
type Type string

// Decode returns the body of the given type that data holds.
func Decode(t Type, data []byte) (Body, error) {
	for _, k := range append(slices.Clip(kinds), kind{facts: []Body{Recheck{}, Waiver{}}}) {
		if i := slices.IndexFunc(k.facts, func(b Body) bool { return b.Type() == t }); i >= 0 {
			body := reflect.New(reflect.TypeOf(k.facts[i]))
			err := json.Unmarshal(data, body.Interface())
			return body.Elem().Interface().(Body), err
		}
	}
	return nil, fmt.Errorf("a fact has the unknown type %q", t)
}

// Facts are all that is known about one job, oldest first.
type Facts []Fact

// Each yields the facts of type B with their keys, oldest first.
func Each[B Body](facts Facts) iter.Seq2[Key, B] {
	return func(yield func(Key, B) bool) {
		for _, f := range facts {
			if body, ok := f.Body.(B); ok && !yield(f.Key, body) {
				return
			}
		}
	}
}

// last returns the newest fact of type B that matches, and its index or -1.
// Every fact matches nil.
func last[B Body](facts Facts, matches func(Key, B) bool) (body B, index int) {
	for i, f := range slices.Backward(facts) {
		if b, ok := f.Body.(B); ok && (matches == nil || matches(f.Key, b)) {
			return b, i
		}
	}
	return body, -1
}

// A Recheck asks for evidence to be gathered afresh. What came before it stays
// on record, and no longer meets a requirement.
type Recheck struct {
	// ReviewOnly lets the results of the checks stand.
	ReviewOnly bool `json:"review_only,omitempty"`
}

// Type implements [Body].
func (Recheck) Type() Type { return "recheck" }

// A Case is all that requirements may look at.
type Case struct {
	// Key is that of the latest snapshot.
	Key
	Facts Facts

	Job    contract.JobID
	Scope  contract.Scope
	Checks []contract.Check
	Policy contract.ReviewPolicy
	// TestChangeReason is the builder's word on why it changed tests.
	TestChangeReason string
	// MayChangeTests matches the tests that the requester allows to be rewritten though they fail.
	MayChangeTests contract.Patterns
	// LastRound is true if the builder gets no further round.
	LastRound bool

	// Joint is true if the job also needs a joint review, and Integrate if it must pass together with its batch.
	Joint, Integrate bool
	// The remaining fields describe the world around the job. A zero field is ignored.
	Sides          map[contract.JobID]change.Tree
	Parents        []Parent
	MissionVersion int
}

// A Gate is a condition of acceptance, named for the way in which it fails.
// Gates are part of the public interface.
type Gate string

// A Requirement is something that a snapshot still lacks.
type Requirement struct {
	// Gate is empty for what is only gathered for the reviewer to see.
	Gate Gate
	// Why gives the cause in words.
	Why    string
	Remedy Remedy
	// Trial is what to run, for [RunTrial].
	Trial Trial
	// Waivable names what the owner may waive of it.
	Waivable []string
	// Other is the first job that it waits for, if it does.
	Other contract.JobID
}

// A Remedy says who can meet a requirement. A job sees to the lowest first.
type Remedy int

// The remedies.
const (
	Restart       Remedy = iota // there is no change to judge
	Mend                        // the builder, before anything more is spent on the tree
	RunTrial                    // the host
	Review                      // the deciding reviewer
	Address                     // the builder, once the reviewer has had a say too
	Install                     // the owner, by providing what a check needs
	Decide                      // the requester or the owner
	Integrate                   // the host, once the rest of the batch has got as far
	ReviewJointly               // the reviewer of all sides
	// Elsewhere is for what the job cannot change. It holds up accepting, but
	// says nothing against the tree, and so the job is ready all the same.
	Elsewhere
)

// Unmet lists the requirements that the latest snapshot does not meet.
func (c Case) Unmet() (unmet []Requirement) {
	edition := c.edition()
	for _, k := range kinds {
		if k.unmet != nil && k.since <= edition {
			unmet = append(unmet, k.unmet(c)...)
		}
	}
	return unmet
}

// Due returns the unmet requirement to see to first. If there is none, the
// snapshot is ready.
func (c Case) Due() (Requirement, bool) {
	own := lists.Filter(c.Unmet(), func(r Requirement) bool { return r.Remedy != Elsewhere })
	if len(own) == 0 {
		return Requirement{}, false
	}
	return slices.MinFunc(own, func(a, b Requirement) int { return cmp.Compare(a.Remedy, b.Remedy) }), true
}

// Gates lists the unmet requirements that keep the snapshot from being accepted.
func (c Case) Gates() []Requirement {
	return lists.Filter(c.Unmet(), func(r Requirement) bool { return r.Gate != "" })
}

// A WarningCode classifies a warning. Codes are part of the public interface.
type WarningCode string

// A Warning is something to know about a job that does not block it.
type Warning struct {
	Code    WarningCode `json:"code"`
	Message string      `json:"message"`
}

// Warn returns a warning with a formatted message.
func Warn(code WarningCode, format string, args ...any) Warning {
	return Warning{code, fmt.Sprintf(format, args...)}
}

// Warnings lists the warnings that follow from the facts about the latest snapshot.
func (c Case) Warnings() (warnings []Warning) {
	edition := c.edition()
	for _, k := range kinds {
		if k.warnings != nil && k.since <= edition {
			warnings = append(warnings, k.warnings(c)...)
		}
	}
	return warnings
}
