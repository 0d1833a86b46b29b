package contract

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"remit/internal/fault"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newTestMission(t *testing.T, criteria ...string) Mission {
	t.Helper()
	terms, err := Terms{Policy: DefaultPolicy()}.With(Draft{Objective: "objective", Criteria: criteria})
	if err != nil {
		t.Fatal(err)
	}
	return NewMission("m", "/repo", terms, 0, epoch)
}

func TestHonoursNamesTheDeepestCause(t *testing.T) {
	m := newTestMission(t, "one")
	l := m.Grant("l", RoleRequester, "holder", 0, epoch)
	now := epoch.Add(day - time.Second)
	if err := m.Honours(l, now); err != nil {
		t.Fatal(err)
	}
	// Each fault is added to those before it.
	for _, step := range []struct {
		spoil func()
		want  fault.Code
	}{
		{func() { now = epoch.Add(day) }, fault.LeaseExpired},
		{func() { l.RevokedAt = now }, fault.LeaseRevoked},
		{func() { m.Version++ }, fault.ContractChanged},
		{func() { now = epoch.Add(7 * day) }, fault.MissionExpired},
		{func() { m.Status = Abandoned }, fault.MissionClosed},
	} {
		step.spoil()
		if err := m.Honours(l, now); !fault.Is(err, step.want) {
			t.Errorf("got %v, want %s", err, step.want)
		}
	}
}

func TestTheHashFollowsTheTermsAndNotTheExpiry(t *testing.T) {
	m := newTestMission(t, "one")
	hash, l := m.Hash(), m.Grant("l", RoleRequester, "holder", 0, epoch)
	if m.Renew(&l, Duration(30*day), epoch.Add(time.Hour)); m.Hash() != hash || !l.ExpiresAt.Equal(epoch.Add(day+time.Hour)) {
		t.Errorf("renewing gave hash %s (was %s), and a lease until %s", m.Hash(), hash, l.ExpiresAt)
	}
	if m.Terms.Policy.Limits.Turns++; m.Hash() == hash {
		t.Error("the hash does not cover the frozen policy")
	}
}

func TestACriterionKeepsItsIDAcrossAmendments(t *testing.T) {
	m := newTestMission(t, "one", "two", "three")
	met := m.Terms.Criteria
	var err error
	if m.Terms, err = m.Terms.With(Draft{Criteria: []string{"three", "two, reworded", "four", "one"}}); err != nil {
		t.Fatal(err)
	}
	want := []Criterion{{"c3", "three"}, {"c2", "two, reworded"}, {"c4", "four"}, {"c1", "one"}}
	if diff := cmp.Diff(want, m.Terms.Criteria); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]CriterionID{"c2", "c4"}, m.Outstanding(met)); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheOwnersChecksUseAShellOrRunUnconfined(t *testing.T) {
	if _, err := ParseChecks([]string{"make && make test"}, nil, true); !fault.Is(err, fault.InvalidArgument) {
		t.Errorf("an agent's shell syntax gave %v", err)
	}
	for _, byAgent := range []bool{false, true} {
		checks, err := ParseChecks([]string{"make test"}, []Check{{Name: "check-1"}}, byAgent)
		if err != nil || checks[0].Name != "check-2" || Bubblewrap.MayRun(checks) != nil {
			t.Fatalf("got %v, %v", checks, err)
		}
		if err := Unconfined.MayRun(checks); (err != nil) != byAgent {
			t.Errorf("by an agent: %t, unconfined: %v", byAgent, err)
		}
	}
}

func TestAnAgentCannotAmendAwayWhatTheOwnerWrote(t *testing.T) {
	m := newTestMission(t, "one")
	for _, d := range []Draft{
		{Scope: []string{"src"}, Checks: []string{"owner"}},
		{Checks: []string{"first"}, ByAgent: true},
		{Scope: []string{}, Checks: []string{"second"}, ByAgent: true},
	} {
		var err error
		if m.Terms, err = m.Terms.With(d); err != nil {
			t.Fatal(err)
		}
	}
	b := m.Bind(m.Terms.Criteria[0], nil)
	if len(b.Checks) != 2 || b.Checks[0].Run != "owner" || b.Checks[1].Run != "second" || b.ScopeWith(nil, nil).Permits("docs/a.md") {
		t.Errorf("the checks are %v, and the scope is %s", b.Checks, b.ScopeWith(nil, nil))
	}
}

func TestAScopeReachesTheDirectoriesAboveItsFiles(t *testing.T) {
	scope := Binding{Scope: Patterns{"src/**/*.go"}}.ScopeWith(nil, nil)
	if !scope.Reaches("src") || !scope.Reaches(".") || scope.Reaches("docs") || scope.Reaches("src/a.md") {
		t.Error("Reaches is wrong")
	}
}

func TestAStoredMissionKeepsItsHashWhateverFieldsTermsHave(t *testing.T) {
	// These terms lack fields that today's have, and have one that today's lack.
	const terms = `{"objective":"a \u003c b","criteria":[{"id":"c1","text":"one"}],"gone":1,"policy":{"scope":["**"]}}`
	want := fmt.Sprintf("%x", sha256.Sum256([]byte(`"/repo" 1 `+terms)))
	stored := []byte(`{"repo":"/repo","version":1,"terms":` + terms + `}`)
	var m Mission
	for range 2 { // Renewing or closing it stores it again.
		m = Mission{}
		err := json.Unmarshal(stored, &m)
		if err != nil || m.Hash() != want {
			t.Fatalf("the hash is %s (%v), want %s", m.Hash(), err, want)
		}
		if stored, err = json.Marshal(m); err != nil {
			t.Fatal(err)
		}
	}
	amended, err := m.Terms.With(Draft{Objective: "another"})
	if m.Terms = amended; err != nil || m.Hash() == want {
		t.Errorf("an amendment left the hash as it was (%v)", err)
	}
}
