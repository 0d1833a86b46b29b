package job

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/lists"
	"remit/internal/review"
)

const base change.Tree = "tree-base"

var (
	requester = contract.Party{Holder: "requester", Connection: "first"}
	outsider  = contract.Party{Holder: "other", Connection: "second"}
	equipped  = Supervisor{ID: "s", Capacity: 4, Proved: contract.Bubblewrap, Fleet: true}
)

// A world holds the jobs of one mission, and applies events as the engine does.
type world struct {
	t       *testing.T
	mission contract.Mission
	now     time.Time
	lapse   error
	jobs    []*Job
	// trace lists what has happened, for a failure to show.
	trace []string
}

func newWorld(t *testing.T, adjust func(*contract.Policy)) *world {
	t.Helper()
	policy := contract.DefaultPolicy()
	policy.Checks = []contract.Check{{Name: "test", Run: "test"}}
	if adjust != nil {
		adjust(&policy)
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	terms := contract.Terms{Criteria: []contract.Criterion{{ID: "c1", Text: "criterion"}}, Policy: policy}
	return &world{t: t, now: now, mission: contract.NewMission("m", "/repo", terms, 0, now)}
}

// start starts a job, which adjust has had its say on.
func (w *world) start(adjust func(*Job)) *Job {
	allowance, _ := Allow(w.mission.Terms.Policy, 0)
	name := string(rune('a' + len(w.jobs)))
	j := &Job{
		ID: ID(name), Task: name, Lane: contract.Coding, Base: change.Base{Tree: base}, Allowance: allowance,
		Contract: w.mission.Bind(w.mission.Terms.Criteria[0], nil), Admission: contract.Admission{Decision: contract.Satisfied},
	}
	if adjust != nil {
		adjust(j)
	}
	w.jobs = append(w.jobs, j)
	w.must(j, Start{Request{By: requester, Supervisor: equipped, Credentials: j.Credentials}})
	return j
}

func (w *world) fatalf(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(w.trace, "\n"))
}

func (w *world) around() Surroundings {
	s := Surroundings{Now: w.now, MissionVersion: w.mission.Version, Lapse: w.lapse, Kin: map[ID]Kin{}}
	for _, j := range w.jobs {
		s.Kin[j.ID] = Kin{State: j.State, Tree: j.Tree(), Joint: j.Joint}
	}
	return s
}

// apply applies one event, which only a rule may refuse.
func (w *world) apply(j *Job, e Event) error {
	w.t.Helper()
	before := *j
	_, err := j.Apply(e, w.around())
	w.trace = append(w.trace, fmt.Sprintf("%s: %s -> %s at %s (%v)", j.ID, Name(e), j.Standing(), j.Tree(), err))
	if err != nil && (fault.From(err).Code == fault.Internal || j.State != before.State || len(j.Facts) != len(before.Facts)) {
		w.fatalf("a refusal is a mistake of Remit's, or has left a mark")
	}
	if len(j.Facts) < len(before.Facts) {
		w.fatalf("a fact is gone")
	}
	return err
}

// try applies an event, and all that follows for other jobs.
func (w *world) try(j *Job, e Event) error {
	w.t.Helper()
	defer w.settle()
	return w.apply(j, e)
}

func (w *world) must(j *Job, events ...Event) {
	w.t.Helper()
	w.move(lists.Map(events, func(e Event) Move { return Move{j, e} }))
	w.settle()
}

func (w *world) move(moves []Move) {
	w.t.Helper()
	for _, m := range moves {
		if err := w.apply(m.Job, m.Event); err != nil {
			w.fatalf("%v", err)
		}
	}
}

func (w *world) parents(j *Job) []*Job {
	return lists.Filter(w.jobs, func(p *Job) bool {
		return slices.ContainsFunc(j.Parents, func(parent Parent) bool { return parent.ID == p.ID })
	})
}

func (w *world) batch() Batch { return BatchOf(w.jobs) }

func (w *world) sides() Sides { return w.batch().Sides() }

func (w *world) settle() {
	w.t.Helper()
	for range 20 {
		var moves []Move
		for _, j := range w.jobs {
			if e := j.AfterParents(w.parents(j)); e != nil {
				moves = append(moves, Move{j, e})
			}
		}
		if len(moves) == 0 {
			moves = w.batch().SettleUnion()
		}
		if len(moves) == 0 {
			moves = w.sides().Settle()
		}
		if len(moves) == 0 {
			return
		}
		w.move(moves)
	}
	w.fatalf("the jobs do not settle")
}

// request returns a request as the service makes one.
func (w *world) request(j *Job, text string) Request {
	r := Request{By: requester, Text: text, Supervisor: equipped, Credentials: j.Credentials}
	if j.Contract.Version != w.mission.Version {
		binding, _ := j.Binding(w.mission)
		r.Rebinding = &Rebinding{binding, j.Work()}
	}
	return r
}

// begin gives a job in line its slot and its workspaces.
func (w *world) begin(j *Job) {
	w.t.Helper()
	w.must(j, SlotGiven{}, Prepared{})
}

func work(tree change.Tree) evidence.Work {
	return evidence.Work{Snapshot: change.Snapshot{Tree: tree}}
}

func turn(agent Agent) Event { return ProcessStarted{Turn: &Turn{Agent: agent}} }

func delivers(status DeliveryStatus) Event {
	return Replied{Reply{Delivery: &Delivery{Status: status}}}
}

func checked(trial evidence.TrialKind, status evidence.CheckStatus) Event {
	return Checked{Run: evidence.Run{Trial: trial, Results: []evidence.CheckResult{{Name: "test", Status: status}}}}
}

func verdict(d review.Decision, findings ...review.Finding) *review.Verdict {
	return &review.Verdict{Decision: d, Summary: "summary", Findings: findings}
}

// pass takes a job in line through a round that its own reviewer approves.
func (w *world) pass(j *Job, tree change.Tree) {
	w.t.Helper()
	w.begin(j)
	w.must(j, turn(Builder), Snapshotted{Work: work(tree)}, delivers(DeliveryCompleted),
		checked(evidence.OnBase, evidence.Passed), checked(evidence.OnSnapshot, evidence.Passed), turn(Reviewer), Reviewed{Reply{Verdict: verdict(review.Approve)}})
}
