package job

import (
	"strings"
	"testing"

	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/review"
)

// twoSides returns a joint review that the first side is about to run.
func twoSides(t *testing.T, first, second func(*Job)) (w *world, a, b *Job) {
	t.Helper()
	w = newWorld(t, nil)
	side := func(adjust func(*Job)) *Job {
		return w.start(func(j *Job) {
			j.Batch, j.Joint = "b", true
			adjust(j)
		})
	}
	a, b = side(first), side(second)
	w.pass(a, "tree-a1")
	w.pass(b, "tree-b1")
	return w, a, b
}

func local(*Job)       {}
func onFleet(j *Job)   { j.On = contract.Fleet }
func withToken(j *Job) { j.Credentials = []string{"TOKEN"} }

func (w *world) judge(leader *Job, v *review.Verdict) {
	w.t.Helper()
	w.begin(leader)
	w.move(w.sides().Judged(leader, Reply{Verdict: v}, w.sides().Trees()))
	w.settle()
}

var faultsB = verdict(review.RequestChanges, review.Finding{Severity: review.High, Repo: "b"})

func TestASideThatIsSentBackKeepsItsOwnMachine(t *testing.T) {
	w, a, b := twoSides(t, onFleet, local)
	a.Dispatch.Sandbox = contract.Unconfined // Its seat has none.
	w.judge(a, faultsB)
	if where(b) != "round 2 queued build" || b.Dispatch.Sandbox != contract.Bubblewrap || b.Place().Machine != 4 {
		t.Errorf("the local side is in %s, with %+v", where(b), b.Dispatch)
	}
	if where(a) != "round 1 queued joint_reviewjudge" || a.Place().Machine != 0 {
		t.Errorf("the other is in %s, with %+v", where(a), a.Dispatch)
	}
}

func TestASideGoesOnlyToASupervisorThatCanRunIt(t *testing.T) {
	tests := []struct {
		name          string
		first, second func(*Job)
		supervisor    Supervisor
		want, detail  string
	}{
		{"equipped", local, onFleet, equipped, "round 2 queued build", ""},
		{"without the fleet", local, onFleet, Supervisor{ID: "s", Proved: contract.Bubblewrap}, "round 2 stopped (environment)", "fleet"},
		{"without a sandbox", onFleet, local, Supervisor{ID: "s", Fleet: true}, "round 2 stopped (environment)", "this machine"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			w, a, b := twoSides(t, tt.first, tt.second)
			w.judge(a, verdict(review.Approve))
			w.must(a, Revise{Request{Text: "again", Supervisor: tt.supervisor}})
			w.pass(a, "tree-a2")
			w.judge(a, faultsB)
			if where(b) != tt.want || !strings.Contains(b.Detail, tt.detail) {
				w.fatalf("the other side is in %s: %s", where(b), b.Detail)
			}
		})
	}
}

func TestAJointReviewRunsWhereEveryCredentialIsKnown(t *testing.T) {
	w, a, b := twoSides(t, local, withToken)
	w.judge(a, verdict(review.Approve))
	w.must(a, Revise{Request{Text: "again", Supervisor: equipped}})
	w.pass(a, "tree-a2")
	if a.State != NeedsReview || b.State != NeedsReview || !strings.Contains(a.Detail, "TOKEN") {
		w.fatalf("the sides are %s and %s: %s", a.State, b.State, a.Detail)
	}

	w.must(a, Revise{Request{Text: "again", Supervisor: equipped}})
	w.must(b, Revise{w.request(b, "again")})
	w.pass(a, "tree-a3")
	w.pass(b, "tree-b2")
	if b.Dispatch.Step != StepJoint {
		w.fatalf("the side whose supervisor knows it is in %s", where(b))
	}
}

func TestABlockedSideKeepsItsJointApprovalForAWaiver(t *testing.T) {
	w, a, b := twoSides(t, local, local)
	w.judge(a, verdict(review.Approve))
	w.must(a, Accept{})
	w.must(b, Recheck{w.request(b, "")}, SlotGiven{}, Prepared{},
		checked(evidence.OnSnapshot, evidence.EnvironmentBlocked), checked(evidence.OnBase, evidence.EnvironmentBlocked),
		Reviewed{Reply{Verdict: verdict(review.Approve)}})
	if err := w.try(b, Accept{Waive: []string{"test"}}); err != nil {
		w.fatalf("%v", err)
	}
}

func TestACredentialThatASideGainsLaterDecidesWhoLeads(t *testing.T) {
	w, a, b := twoSides(t, local, local)
	w.must(b, Stop{}, Recheck{Request{Supervisor: equipped, Credentials: []string{"TOKEN"}}})
	w.must(a, SlotGiven{}, Held{ForJointReview})
	w.must(b, SlotGiven{}, Prepared{},
		checked(evidence.OnSnapshot, evidence.Passed), Reviewed{Reply{Verdict: verdict(review.Approve)}})
	if a.Dispatch.Awaits != ForJointReview || b.Dispatch.Step != StepJoint {
		w.fatalf("the sides are in %s and %s", where(a), where(b))
	}
}
