package protocol

import (
	"strings"
	"testing"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/review"
	"remit/internal/suite"
)

func firstTurn() Prompt {
	return Prompt{Turn: "t1", Subject: Subject{
		ID: "j1", Lane: contract.Coding, Task: "Mend the clock.", Round: 1, Rounds: 3,
		Context: []job.Document{{Name: "plan", Text: "Use UTC."}},
		Checks:  []contract.Check{{Name: "test", Run: "npm test"}}, Recipe: []contract.Command{"npm ci"},
		Left: Budget{Time: contract.Duration(20 * time.Minute), Turns: 9, Steps: 80, CostUSD: 1.5, Priced: true},
	}}
}

func laterTurn() Prompt {
	p := firstTurn()
	p.Turn, p.Round, p.Begun, p.InSession, p.Left.Priced = "t2", 2, true, true, false
	p.Messages = []job.Message{{Round: 1, Question: "Which zone?", Text: "Berlin"}}
	p.LastResults = []evidence.CheckResult{{
		Name: "test", Status: evidence.CheckFailed, Output: "1 failed",
		Tests: &suite.Tally{Failing: suite.ListOf([]suite.Test{{Name: "TestNoon"}})},
	}}
	p.Open = []review.Finding{
		{ID: "F1", Severity: review.Medium, Title: "A test is lost", Source: review.Evidence},
		{ID: "F2", Severity: review.High, Title: "Midnight", Proof: review.Proof{
			Files: []change.Path{"night_test.go"}, Status: review.Reproduced, Why: "TestMidnight fails",
		}},
	}
	return p
}

func word(t *testing.T, p Prompt, agent job.Agent) Wording {
	t.Helper()
	w, err := p.For(agent)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestTheBriefHasTheTaskAndNeverChanges(t *testing.T) {
	for _, agent := range []job.Agent{job.Builder, job.Researcher} {
		first, later := word(t, firstTurn(), agent), word(t, laterTurn(), agent)
		if first.Brief != later.Brief || strings.Contains(first.Brief, "j1") {
			t.Errorf("the %s's brief varies:\n%s\n%s", agent, first.Brief, later.Brief)
		}
		for _, part := range []string{"Mend the clock.", "Use UTC.", "this brief wins"} {
			if !strings.Contains(later.Brief, part) || strings.Contains(later.Input, part) {
				t.Errorf("%q is not in the %s's brief alone", part, agent)
			}
		}
		if !strings.HasPrefix(later.Input, "Job: j1\nTurn: t2\nRound: 2\n") {
			t.Errorf("the %s's input lacks its header:\n%s", agent, later.Input)
		}
		// The reminder is itself a valid reply.
		if r := Parse(later.Input, agent, Address{"j1", "t2"}, unchanged); r.Delivery == nil {
			t.Errorf("the %s's example: %s", agent, r.Problem)
		}
	}
}

func TestABuilderIsTold(t *testing.T) {
	first, later := word(t, firstTurn(), job.Builder), word(t, laterTurn(), job.Builder)
	for text, parts := range map[string][]string{
		first.Brief: {"npm ci", "its own copy of what the project's setup makes", "If a test contradicts the task"},
		first.Input: {"round 1 of at most 3", "time 20m, turns 9, model calls 80, cost $1.50."},
		later.Input: {
			"model calls 80.", "Berlin", "TestNoon", "The host itself raised this",
			"`reproduced`", "night_test.go", "TestMidnight fails",
		},
	} {
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%q is not in:\n%s", part, text)
			}
		}
	}
}
