package history

import (
	"encoding/json"
	"os"
	"slices"
	"time"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/lists"
	"remit/internal/review"
	"remit/internal/store"
)

// A Round is what happened in one round of a job.
type Round struct {
	Number int
	// Tree is the round's last snapshot, if it has one.
	Tree change.Tree
	// Stretches is its running time, in order. Waiting does not count.
	Stretches []Stretch
	CostUSD   *float64
	Messages  []Message
	// Summary is the builder's own account.
	Summary string
	// Checks are the results on Tree.
	Checks   map[string]evidence.CheckStatus
	Verdicts []Verdict
}

// A Message is a requester's answer to Question or, without one, a request to revise.
type Message struct{ Question, Text string }

// A Verdict is one review. A joint one has no decision on a single job.
type Verdict struct {
	Source   review.Source
	Decision review.Decision
	Summary  string
	Raised   []review.FindingID
}

// A Stretch is time that a job spent in one phase.
type Stretch struct {
	Phase job.Phase
	Time  time.Duration
}

// Time returns the round's running time.
func (r Round) Time() (total time.Duration) {
	for _, s := range r.Stretches {
		total += s.Time
	}
	return total
}

func (r *Round) spend(phase job.Phase, d time.Duration) {
	if n := len(r.Stretches); n == 0 || phase != "" && r.Stretches[n-1].Phase != phase {
		r.Stretches = append(r.Stretches, Stretch{Phase: phase})
	}
	r.Stretches[len(r.Stretches)-1].Time += max(0, d)
}

// rounds reconstructs j's rounds from its audit events. A job that never ran has none.
func rounds(j *job.Job, events []api.Event, record ledger.Ledger) []Round {
	all := make([]Round, max(1, j.Round.Number))
	// A broken chain may name any round.
	round := func(n int) *Round { return &all[min(max(n, 1), len(all))-1] }
	for _, s := range spans(j, events, time.Now()) {
		if s.Activity.Works() {
			round(s.round).spend(job.Phase(s.Activity), s.Time())
		}
	}
	// A successor's first rounds were another job's.
	first := slices.IndexFunc(all, func(r Round) bool { return len(r.Stretches) > 0 })
	if first < 0 {
		return nil
	}
	for _, e := range events {
		switch r := round(e.Detail.Round); {
		case (e.Kind == store.JobSnapshot || e.Kind == store.JobEdited) && e.Detail.Tree != r.Tree:
			r.Tree, r.Checks = e.Detail.Tree, nil
		case e.Kind == store.JobChecked && e.Detail.Trial == evidence.OnSnapshot:
			r.Checks = e.Detail.Checks
		}
	}
	for _, turn := range j.Turns {
		if r := round(turn.Round); r.CostUSD != nil {
			*r.CostUSD += turn.CostUSD
		} else if j.Usage.Priced {
			r.CostUSD = &turn.CostUSD
		}
	}
	for _, m := range j.Messages {
		round(m.Round).Messages = append(round(m.Round).Messages, Message{m.Question, m.Text})
	}
	for _, v := range evidence.Each[evidence.Verdict](j.Facts) {
		raised := lists.Map(v.Findings, func(f review.Finding) review.FindingID { return f.ID })
		round(v.Round).Verdicts = append(round(v.Round).Verdicts, Verdict{v.Source, v.Decision, v.Summary, raised})
	}
	for i := range all {
		all[i].Number, all[i].Summary = i+1, builderSummary(record, i+1)
	}
	return all[first:]
}

// builderSummary returns the summary of a round's last delivery, if the ledger has one.
func builderSummary(record ledger.Ledger, round int) string {
	var delivery job.Delivery
	text, err := os.ReadFile(record.Path(round, ledger.CoderResponse))
	if err != nil || json.Unmarshal(text, &delivery) != nil {
		return ""
	}
	return delivery.Summary
}
