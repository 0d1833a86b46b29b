package contract

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"remit/internal/fault"
)

// DefaultMissionTTL is how long a mission lasts unless its ttl says otherwise.
const DefaultMissionTTL = Duration(7 * day)

// A MissionID identifies a mission in all its versions.
type MissionID string

// A MissionStatus says whether a mission is open, or how it was closed.
type MissionStatus string

// An open mission may still have expired.
const (
	Open      MissionStatus = "open"
	Completed MissionStatus = "completed"
	Abandoned MissionStatus = "abandoned"
)

// A Mission is a versioned, hashed contract for one repository.
type Mission struct {
	ID        MissionID     `json:"id"`
	Repo      string        `json:"repo"`
	Version   int           `json:"version"`
	Terms     Terms         `json:"terms"`
	Status    MissionStatus `json:"status"`
	CreatedAt time.Time     `json:"created_at"`
	ExpiresAt time.Time     `json:"expires_at"`

	// Identity tells whether a repository is the one that was at Repo.
	Identity Identity `json:"identity,omitzero"`
	// Origin is the path at which the mission was opened. It is set only once the repository has moved.
	Origin string `json:"origin,omitempty"`
	// PolicyFrom is the work tree whose policy it has, if that is not Repo.
	PolicyFrom string `json:"policy_from,omitempty"`
}

// NewMission opens version 1 of a mission.
func NewMission(id MissionID, repo string, terms Terms, ttl Duration, now time.Time) Mission {
	if ttl == 0 {
		ttl = DefaultMissionTTL
	}
	return Mission{
		ID: id, Repo: repo, Version: 1, Terms: terms, Status: Open,
		CreatedAt: now, ExpiresAt: now.Add(ttl.Std()),
	}
}

// Reopened returns a new mission with m's terms. It keeps m's version, so that it is the same contract.
func (m Mission) Reopened(id MissionID, now time.Time) Mission {
	m.ID, m.Status, m.CreatedAt, m.ExpiresAt = id, Open, now, now.Add(DefaultMissionTTL.Std())
	return m
}

// PolicyRoot returns the work tree whose policy m has.
func (m Mission) PolicyRoot() string { return cmp.Or(m.PolicyFrom, m.Repo) }

// Hash identifies the contract: its repository, version and terms.
// Renewing, closing and moving the repository do not change it.
func (m Mission) Hash() string {
	terms, err := json.Marshal(m.Terms)
	if err != nil {
		panic(err) // Terms holds only plain, validated values.
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %s", cmp.Or(m.Origin, m.Repo), m.Version, terms))
	return hex.EncodeToString(sum[:])
}

// Renew makes m last for ttl from now. It extends l likewise, but to no more than [DefaultLeaseTTL] from now.
func (m *Mission) Renew(l *Lease, ttl Duration, now time.Time) {
	if ttl == 0 {
		ttl = DefaultMissionTTL
	}
	m.ExpiresAt = now.Add(ttl.Std())
	if until := now.Add(min(ttl, DefaultLeaseTTL).Std()); until.After(l.ExpiresAt) {
		l.ExpiresAt = until
	}
}

// Unclosed returns an error if m was closed.
func (m Mission) Unclosed() error {
	if m.Status != Open {
		return fault.New(fault.MissionClosed, "mission %s was closed as %s", m.ID, m.Status).
			WithHint("open a new mission: remit mission open")
	}
	return nil
}

// InForce returns an error if m was closed or has expired.
func (m Mission) InForce(now time.Time) error {
	if err := m.Unclosed(); err != nil {
		return err
	}
	if !now.Before(m.ExpiresAt) {
		return fault.New(fault.MissionExpired, "mission %s expired at %s", m.ID, m.ExpiresAt.Format(time.RFC3339)).
			WithHint("remit mission renew %s", m.ID)
	}
	return nil
}

// Criterion returns the criterion with the given id.
// The id may be empty if the mission has only one.
func (m Mission) Criterion(id CriterionID) (Criterion, error) {
	criteria := m.Terms.Criteria
	if id == "" && len(criteria) == 1 {
		return criteria[0], nil
	}
	if i := slices.IndexFunc(criteria, func(c Criterion) bool { return c.ID == id }); i >= 0 {
		return criteria[i], nil
	}
	err := fault.New(fault.InvalidArgument, "mission %s has no criterion %q", m.ID, id)
	if id == "" {
		err = fault.New(fault.InvalidArgument, "mission %s has %d criteria, and none was named", m.ID, len(criteria))
	}
	return Criterion{}, err.WithHint("name one by its id, such as %s; remit mission show %s lists them", criteria[0].ID, m.ID)
}

// Outstanding lists the criteria of m that are not in met. Work on a criterion that was reworded since does not count.
func (m Mission) Outstanding(met []Criterion) []CriterionID {
	var ids []CriterionID
	for _, c := range m.Terms.Criteria {
		if !slices.Contains(met, c) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// MaxText is the size limit of a task, and of the words of a mission.
const MaxText = 256 << 10

// A JobID identifies a job.
type JobID string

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

// A Binding is the part of one version of a mission that one job works under.
type Binding struct {
	Mission    MissionID `json:"mission"`
	Version    int       `json:"version"`
	Hash       string    `json:"hash"`
	Objective  string    `json:"objective"`
	Criterion  Criterion `json:"criterion"`
	NonGoals   []string  `json:"non_goals,omitempty"`
	Scope      Patterns  `json:"scope,omitempty"`
	OwnerScope Patterns  `json:"owner_scope,omitempty"`
	// Checks are the owner's, then the mission's, then the job's own.
	Checks []Check `json:"checks,omitempty"`
	Policy Policy  `json:"policy"`
}

// Bind returns the binding of a job that serves c and adds its own checks.
func (m Mission) Bind(c Criterion, own []Check) Binding {
	checks := slices.Concat(m.Terms.Policy.Checks, m.Terms.Checks)
	return Binding{
		Mission: m.ID, Version: m.Version, Hash: m.Hash(),
		Objective: m.Terms.Objective, Criterion: c, NonGoals: m.Terms.NonGoals,
		Scope: m.Terms.Scope, OwnerScope: m.Terms.OwnerScope,
		Checks: append(checks, nameChecks(own, checks)...), Policy: m.Terms.Policy,
	}
}

// Lacking returns the checks that b does not run already.
func (b Binding) Lacking(checks []Check) []Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c Check) bool { return slices.ContainsFunc(b.Checks, c.RunsAs) })
}

// With returns b with more checks of the job's own.
func (b Binding) With(own []Check) Binding {
	b.Checks = slices.Concat(b.Checks, nameChecks(own, b.Checks))
	return b
}
