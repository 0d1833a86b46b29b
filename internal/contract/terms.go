package contract

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"remit/internal/fault"
)

// A CriterionID identifies a criterion within its mission.
type CriterionID string

// A Criterion is one outcome that a mission needs. Each job serves one.
type Criterion struct {
	ID   CriterionID `json:"id"`
	Text string      `json:"text"`
}

// Terms are the content of a mission. Scope and Checks apply on top of the
// frozen Policy, so they can narrow it and never widen it.
type Terms struct {
	Objective string      `json:"objective"`
	Criteria  []Criterion `json:"criteria"`
	NonGoals  []string    `json:"non_goals,omitempty"`
	Scope     Patterns    `json:"scope,omitempty"`
	// OwnerScope is the last Scope that the owner wrote, which an agent's can only narrow.
	OwnerScope Patterns `json:"owner_scope,omitempty"`
	Checks     []Check  `json:"checks,omitempty"`
	Policy     Policy   `json:"policy"`

	// stored is the JSON that the terms were read from, if they were. A mission's
	// hash covers those bytes, so it holds whatever fields are added later.
	stored json.RawMessage
}

// termsFields has the fields of [Terms], without its methods.
type termsFields Terms

// MarshalJSON returns the very bytes that t was read from, if it was.
// Only [Terms.With] and [Terms.Under] change such terms.
func (t Terms) MarshalJSON() ([]byte, error) {
	if t.stored != nil {
		return t.stored, nil
	}
	return json.Marshal(termsFields(t))
}

// UnmarshalJSON reads t, and keeps data for [Terms.MarshalJSON].
func (t *Terms) UnmarshalJSON(data []byte) error {
	t.stored = slices.Clone(data)
	return json.Unmarshal(data, (*termsFields)(t))
}

// A Draft is a requester's wording of terms, before validation.
// An empty objective or a nil list leaves that part as it is.
type Draft struct {
	Objective string
	Criteria  []string
	NonGoals  []string
	Scope     []string
	Checks    []string
	// Reload asks for the policy as the owner's file has it now: see [Terms.Under].
	Reload bool
	// ByAgent is true if the requester is an agent, and not the owner.
	ByAgent bool
}

// Empty reports whether d changes nothing.
func (d Draft) Empty() bool {
	return d.Objective == "" && d.Criteria == nil && d.NonGoals == nil && d.Scope == nil && d.Checks == nil && !d.Reload
}

// Under returns t with another policy. The mission's own checks are renamed so as not to clash with the policy's.
func (t Terms) Under(p Policy) Terms {
	t.Policy, t.Checks, t.stored = p, nameChecks(t.Checks, p.Checks), nil
	return t
}

// With returns t with the parts that d gives.
func (t Terms) With(d Draft) (Terms, error) {
	t.stored = nil
	if d.Objective != "" {
		t.Objective = strings.TrimSpace(d.Objective)
	}
	if d.Criteria != nil {
		t.Criteria = numberCriteria(d.Criteria, t.Criteria)
	}
	if d.NonGoals != nil {
		t.NonGoals = d.NonGoals
	}
	if d.Scope != nil {
		scope, err := ParsePatterns(d.Scope)
		if err != nil {
			return Terms{}, err
		}
		t.Scope = scope
		if !d.ByAgent {
			t.OwnerScope = t.Scope
		}
	}
	if d.Checks != nil {
		// An agent replaces only its own checks.
		kept := slices.DeleteFunc(slices.Clone(t.Checks), func(c Check) bool { return c.ByAgent || !d.ByAgent })
		added, err := ParseChecks(d.Checks, slices.Concat(t.Policy.Checks, kept), d.ByAgent)
		if err != nil {
			return Terms{}, err
		}
		t.Checks = slices.Concat(kept, added)
	}
	return t, t.validate()
}

func (t Terms) validate() error {
	if t.Objective == "" {
		return fault.New(fault.InvalidArgument, "the mission has no objective").
			WithHint("say in a sentence what the work is for")
	}
	if len(t.Criteria) == 0 || slices.ContainsFunc(t.Criteria, func(c Criterion) bool { return c.Text == "" }) {
		return fault.New(fault.InvalidArgument, "a mission needs at least one criterion, and none may be blank").
			WithHint("state each outcome that can be checked, one per criterion")
	}
	size := len(t.Objective) + len(strings.Join(t.NonGoals, ""))
	for _, c := range t.Criteria {
		size += len(c.Text)
	}
	if size > MaxText {
		return fault.New(fault.TooLarge, "the mission's text is over %d KiB", MaxText>>10).
			WithHint("keep the terms short, and give details to a job as context")
	}
	return nil
}

// numberCriteria gives each text an id. A text that is in old keeps its id. Any other gets the first free id, counting
// from its position.
func numberCriteria(texts []string, old []Criterion) []Criterion {
	criteria := make([]Criterion, len(texts))
	taken := map[CriterionID]bool{}
	for i, text := range texts {
		criteria[i].Text = strings.TrimSpace(text)
		k := slices.IndexFunc(old, func(c Criterion) bool { return c.Text == criteria[i].Text && !taken[c.ID] })
		if k >= 0 {
			criteria[i].ID = old[k].ID
			taken[old[k].ID] = true
		}
	}
	for i := range criteria {
		for n := i + 1; criteria[i].ID == ""; n++ {
			if id := CriterionID("c" + strconv.Itoa(n)); !taken[id] {
				criteria[i].ID, taken[id] = id, true
			}
		}
	}
	return criteria
}

// ParseChecks turns command lines into checks that follow the earlier ones.
// Only the owner may write shell syntax.
func ParseChecks(lines []string, earlier []Check, byAgent bool) ([]Check, error) {
	var checks []Check
	for _, line := range lines {
		run, err := ParseCommand(line)
		if err != nil {
			return nil, err
		}
		if byAgent && !run.Plain() {
			return nil, fault.New(fault.InvalidArgument, "the check %q uses shell syntax, which only the owner may write", line).
				WithHint("give one program and its arguments per check, or ask the owner to add it to .remit.toml")
		}
		checks = append(checks, Check{Run: run, Timeout: DefaultCommandTimeout, ByAgent: byAgent})
	}
	return nameChecks(checks, earlier), nil
}

// nameChecks names checks check-1, check-2, …, passing over the earlier names.
func nameChecks(checks, earlier []Check) []Check {
	named := slices.Clone(checks)
	n := 0
	for i := range named {
		for {
			n++
			named[i].Name = "check-" + strconv.Itoa(n)
			if !slices.ContainsFunc(earlier, func(c Check) bool { return c.Name == named[i].Name }) {
				break
			}
		}
	}
	return named
}
