package job

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/lists"
	"remit/internal/review"
)

func TestEveryEventIsInTheTable(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "event.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	var declared []string
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.TypeSpec); ok && spec.Name.IsExported() && spec.Name.Name != "Event" {
			declared = append(declared, spec.Name.Name)
		}
	}
	listed := lists.Map(transitions, func(t transition) string { return Name(t.Event) })
	if diff := cmp.Diff(slices.Sorted(slices.Values(declared)), slices.Compact(slices.Sorted(slices.Values(listed)))); diff != "" {
		t.Errorf("(-declared +in the table):\n%s", diff)
	}
}

func TestWhatTheTableLacksIsAnError(t *testing.T) {
	refused := 0
	for _, row := range transitions {
		for _, state := range append(States(), New) {
			j := &Job{State: state, Lane: contract.Coding}
			if _, err := j.row(row.Event); err == nil {
				continue
			}
			refused++
			if effects, err := j.Apply(row.Event, Surroundings{Now: time.Now()}); err == nil || effects != nil || !j.UpdatedAt.IsZero() {
				t.Errorf("%s happened to a job that is %s", Name(row.Event), state)
			}
		}
	}
	if refused == 0 {
		t.Error("the table allows everything")
	}
	j := &Job{State: Running}
	if _, err := j.Apply(Interrupted{Ending: Ending{State: Ready}}, Surroundings{}); err == nil || j.State != Running {
		t.Errorf("an interruption left the job %s (%v)", j.State, err)
	}
}

func TestTheManualDrawsTheTable(t *testing.T) {
	page, err := os.ReadFile("../../docs/concepts.md")
	if err != nil {
		t.Fatal(err)
	}
	node := func(s State) string {
		switch {
		case s == New:
			return "[*]"
		case s.Interrupted():
			return "interrupted"
		}
		return string(s)
	}
	want, drawn := map[string]bool{}, map[string]bool{}
	for _, row := range transitions {
		for _, from := range row.From {
			for _, to := range row.To {
				if from != to {
					want[node(from)+" --> "+node(to)] = true
				}
			}
		}
	}
	for _, arrow := range regexp.MustCompile(`(?m)^ +(\S+ --> \w+)`).FindAllSubmatch(page, -1) {
		drawn[string(arrow[1])] = true
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(drawn))); diff != "" {
		t.Errorf("(-table +diagram):\n%s", diff)
	}
}

// where says in a few words where a job stands, and what it does next.
func where(j *Job) string {
	return strings.TrimSpace(fmt.Sprintf("round %d %s %s%s", j.Round.Number, j.Standing(), j.Dispatch.Awaits, j.Dispatch.Step))
}

func TestWhereEventsLead(t *testing.T) {
	const onSnapshot, onBase = evidence.OnSnapshot, evidence.OnBase
	built := []Event{turn(Builder), Snapshotted{Work: work("tree-one")}, delivers(DeliveryCompleted)}
	green := append(slices.Clip(built), checked(onSnapshot, evidence.Passed))
	reviewed := func(d review.Decision) Event { return Reviewed{Reply{Verdict: verdict(d)}} }
	ready := append(slices.Clip(green), reviewed(review.Approve))
	then := func(first []Event, more ...Event) []Event { return slices.Concat(first, more) }
	ask := func(text string) Request { return Request{Text: text, Supervisor: equipped} }
	revised := then(ready, Revise{ask("take that out")}, SlotGiven{}, Prepared{})
	trespass := work("tree-two")
	trespass.OutOfScope = []change.Path{"x"}
	oneRound := func(p *contract.Policy) { p.Review.Rounds = 1 }
	byOutside := func(p *contract.Policy) { p.Review.By = contract.ByOutside }
	judge := func(d review.Decision) Event {
		return Judge{Verdict: *verdict(d), Tree: "tree-one", Reviewer: outsider, Supervisor: equipped}
	}
	tests := []struct {
		name   string
		policy func(*contract.Policy)
		events []Event
		want   string
	}{
		{"a delivery", nil, built, "round 1 running check"},
		{"passing checks", nil, green, "round 1 running review"},
		{"an approval", nil, ready, "round 1 ready"},
		{"a refusal", nil, then(green, reviewed(review.RequestChanges)), "round 2 running build"},
		{"the last refusal", oneRound, then(green, reviewed(review.RequestChanges)), "round 1 blocked (round_cap)"},
		{"no change", nil, []Event{delivers(DeliveryCompleted)}, "round 1 blocked (no_change)"},
		{"more to do", nil, []Event{delivers(DeliveryWorking)}, "round 1 running build"},
		{"giving up", nil, []Event{delivers(DeliveryFailed)}, "round 1 failed (worker_failed)"},
		{"a question", nil, []Event{Replied{Reply{Question: &Question{}}}}, "round 1 needs_input"},
		{"its answer", nil, []Event{Replied{Reply{Question: &Question{}}}, Answer{ask("yes")}}, "round 1 queued build"},
		{"a trespass", nil, []Event{Snapshotted{Work: trespass}, delivers(DeliveryCompleted)}, "round 2 running build"},
		{
			"a regression", nil, then(built, checked(onSnapshot, evidence.CheckFailed), checked(onBase, evidence.Passed)),
			"round 2 running build",
		},
		{
			"a check that cannot run", nil,
			then(built, checked(onSnapshot, evidence.EnvironmentBlocked), checked(onBase, evidence.EnvironmentBlocked), reviewed(review.Approve)),
			"round 1 blocked (environment)",
		},
		{"no verdict", nil, then(green, Reviewed{Reply{Problem: "prose"}}), "round 1 running review"},
		{"twice", nil, then(green, Reviewed{Reply{Problem: "prose"}}, Reviewed{Reply{Problem: "prose"}}), "round 1 needs_review"},
		{"the last turn", func(p *contract.Policy) { p.Limits.Turns = 1 }, green, "round 1 stopped (budget)"},
		{"a stop", nil, then(built, Stop{}, checked(onSnapshot, evidence.Passed)), "round 1 stopped (requested)"},
		{"a stop that comes too late", nil, then(green, Stop{}, reviewed(review.Approve)), "round 1 ready"},
		{"an edit", nil, then(ready, Edited{work("tree-two")}), "round 1 needs_review"},
		{"an edit undone", nil, then(ready, Edited{work("tree-two")}, Edited{work("tree-one")}), "round 1 ready"},
		{"a recheck", nil, then(ready, Recheck{ask("")}, SlotGiven{}, Prepared{}), "round 1 running check"},
		{"a revision", nil, revised, "round 2 running build"},
		{"that changes nothing", nil, then(revised, delivers(DeliveryCompleted)), "round 2 blocked (no_progress)"},
		{
			"that is handed back, and reviewed", nil,
			then(revised, delivers(DeliveryBlocked), Recheck{ask("")}, SlotGiven{}, Prepared{},
				checked(onSnapshot, evidence.Passed), reviewed(review.Approve)),
			"round 2 blocked (revision_open)",
		},
		{"an outside reviewer", byOutside, green, "round 1 needs_review"},
		{"who approves", byOutside, then(green, judge(review.Approve)), "round 1 ready"},
		{"who refuses", byOutside, then(green, judge(review.RequestChanges)), "round 2 queued build"},
		{"an objection to what is ready", oneRound, then(ready, judge(review.RequestChanges)), "round 1 blocked (round_cap)"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorld(t, tt.policy)
			j := w.start(nil)
			w.begin(j)
			w.must(j, tt.events...)
			if got := where(j); got != tt.want {
				w.fatalf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestALapsedLeaseStopsAJobBetweenSteps(t *testing.T) {
	w := newWorld(t, nil)
	j := w.start(nil)
	w.lapse = fault.New(fault.LeaseRevoked, "revoked")
	w.begin(j)
	if got := where(j); got != "round 1 stopped (lease_revoked)" {
		t.Error(got)
	}
}

func TestEffectsFollowTheEvent(t *testing.T) {
	w := newWorld(t, nil)
	j := w.start(nil)
	w.begin(j)
	w.must(j, turn(Builder), Snapshotted{Work: work("tree-one")}, delivers(DeliveryCompleted), checked(evidence.OnSnapshot, evidence.Passed))
	refusal := verdict(review.RequestChanges)
	want := []Effect{
		WriteVerdict{Origin: j.hostReviewer(), Verdict: *refusal},
		WriteEvidence{Round: 1},
		Log{"round 1 goes back to the builder: it is not approved, with open findings: F1 (medium)"},
	}
	got, err := j.Apply(Reviewed{Reply{Verdict: refusal}}, w.around())
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestOnlyRunningTimeCountsAndItFollowsTheWallClock(t *testing.T) {
	w := newWorld(t, func(p *contract.Policy) { p.Limits.Timeout = contract.Duration(time.Hour) })
	began := time.Now()
	at := func(minutes int) Surroundings {
		w.now = began.Add(time.Duration(minutes) * time.Minute)
		return w.around()
	}
	// Ten minutes running, with an hour in the queue before and at rest after.
	at(0)
	j := w.start(nil)
	at(60)
	w.must(j, SlotGiven{})
	at(70)
	w.must(j, Interrupted{Ending: Ending{State: Lost}})
	at(130)
	w.must(j, Revise{w.request(j, "")}, SlotGiven{})
	if end, stop := j.Interruption(at(179)); stop {
		t.Errorf("stopped after 59 minutes: %+v", end)
	}
	// A time without a monotonic reading is what a clock gives after a sleep.
	began = began.Round(0)
	if end, _ := j.Interruption(at(180)); end.Reason != Timeout {
		t.Errorf("after 60 minutes: %+v", end)
	}
}

func TestWaitingForAMachineIsFree(t *testing.T) {
	w := newWorld(t, nil)
	j := w.start(func(j *Job) { j.On = contract.Fleet })
	w.must(j, SlotGiven{})
	w.now = w.now.Add(time.Hour)
	waited := j.Elapsed(w.now)
	w.must(j, Seated{Remote: Remote{Machine: "id"}, Sandbox: "landlock"})
	if ran := j.Elapsed(w.now.Add(time.Second)); waited != 0 || ran != time.Second || j.Worker.Sandbox != "landlock" {
		t.Errorf("charged %s for waiting and %s for a second's work, at level %s", waited, ran, j.Worker.Sandbox)
	}
}

func TestALookThatKnowsFewerCredentialsClearsNoSecret(t *testing.T) {
	w := newWorld(t, func(p *contract.Policy) { p.Review.Rounds = 1 })
	j, leaking, blind := w.start(nil), work("tree-one"), work("tree-one")
	leaking.Secrets, blind.Withheld = []change.Path{"a.txt"}, []change.Path{".env"}
	w.begin(j)
	w.must(j, Snapshotted{Work: leaking}, delivers(DeliveryCompleted), Edited{blind}, Edited{work("tree-two")}, Edited{blind})
	if got := j.Work(); len(got.Secrets) != 1 || len(got.Withheld) != 1 {
		w.fatalf("the host now holds %+v", got)
	}
}
