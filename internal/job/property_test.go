package job

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
	"remit/internal/queue"
	"remit/internal/review"
	"remit/internal/tier"
)

// A story drives one or two jobs as supervisors and people would, with every
// outcome drawn at random. It keeps its own record of what was really seen,
// which is what ready and accepted are held against.
type story struct {
	*world
	random *rand.Rand
	seen   map[subject]*sighting
	// owed holds the jobs whose builders have yet to deliver a revision.
	owed map[ID]bool
	// jointly holds the trees of the last joint verdict, if that approved.
	jointly map[ID]change.Tree
	// united holds the trees that have last passed together.
	united  map[ID]change.Tree
	reached map[string]int
}

type subject struct {
	id  ID
	key evidence.Key
}

type sighting struct {
	check, onBase, withOldTests evidence.CheckStatus
	// owedPasses is how often a check that has failed must still pass.
	owedPasses int
	decision   review.Decision // of the reviewer who decides
	// inherited is true if the host's reviewer has approved the same patch, and united if a union has passed with it.
	inherited, united bool
}

const (
	trespasser change.Tree = "tree-out-of-scope"
	leak       change.Tree = "tree-secret"
)

// pick returns one of values. One that is repeated is the likelier.
func pick[T any](s *story, values ...T) T { return values[s.random.IntN(len(values))] }

func (s *story) rarely() bool { return s.random.IntN(12) == 0 }

func newStory(t *testing.T, seed int, reached map[string]int) *story {
	t.Helper()
	s := &story{random: rand.New(rand.NewPCG(uint64(seed), 0)), seen: map[subject]*sighting{}, owed: map[ID]bool{}, reached: reached}
	joint, child := pick(s, false, false, true), pick(s, false, false, true)
	s.world = newWorld(t, func(p *contract.Policy) {
		p.Review.Rounds, p.Limits.Turns = pick(s, 1, 2, 2, 4), pick(s, 3, 20, 20)
		p.Limits.Patience = contract.Duration(time.Hour)
		if !joint && pick(s, true, false, false) {
			p.Review.By = contract.ByOutside
		}
		if s.rarely() {
			p.Checks = nil
		}
	})
	s.trace = []string{"seed " + strconv.Itoa(seed)}
	integrate := pick(s, false, false, true)
	first := s.start(func(j *Job) { j.Batch, j.Joint, j.Integrate = "b", joint, integrate })
	if joint || child || integrate {
		s.start(func(j *Job) {
			j.Batch, j.Joint, j.Integrate = "b", joint, integrate
			if child {
				j.Parents = []Parent{{ID: first.ID}}
			}
		})
	}
	return s
}

func (s *story) sighting(j *Job) *sighting {
	about := subject{j.ID, j.FactKey()}
	if s.seen[about] == nil {
		s.seen[about] = new(sighting)
	}
	return s.seen[about]
}

func (s *story) work(j *Job) evidence.Work {
	w := work(pick[change.Tree](s, "tree-aaaa", "tree-bbbb", "tree-cccc") + change.Tree(j.ID))
	if s.rarely() {
		w = work(pick(s, j.Base.Tree, trespasser, leak))
	}
	switch w.Tree {
	case j.Base.Tree:
	case trespasser:
		w.OutOfScope = []change.Path{"x"}
	case leak:
		w.Secrets = []change.Path{"x"}
	default:
		w.Changes = []change.File{{Path: "a.go", Status: change.Modified}, {Path: "a_test.go", Status: change.Modified}}
		w.GrownTests = []change.Path{"a_test.go"}
	}
	return w
}

func (s *story) verdict(j *Job) *review.Verdict {
	v := verdict(pick(s, review.Approve, review.Approve, review.RequestChanges))
	if severity := pick(s, "", "", "", review.Low, review.Medium); severity != "" {
		v.Findings = []review.Finding{{Severity: severity, Repo: pick(s, "a", "b", "")}}
	}
	for _, f := range j.Review().Open() {
		if status := pick(s, review.Resolved, review.Resolved, review.Open, ""); status != "" {
			v.Prior = append(v.Prior, review.Ruling{ID: f.ID, Status: status})
		}
	}
	return v
}

func (s *story) reply(j *Job) Reply {
	if s.rarely() {
		return Reply{Problem: "prose"}
	}
	return Reply{Verdict: s.verdict(j)}
}

// step has one job in line take a step, and reports whether there was any.
func (s *story) step() bool {
	line := lists.Filter(s.jobs, (*Job).Moving)
	if len(line) == 0 {
		return false
	}
	j := pick(s, line...)
	_, calls := j.NextModel()
	switch {
	case s.random.IntN(60) == 0:
		s.must(j, Interrupted{Ending: Ending{State: pick(s, interrupted...)}})
	case j.Dispatch.Corrected:
		s.must(j, Redirected{})
	case s.random.IntN(40) == 0:
		s.owed[j.ID] = s.try(j, Correct{s.request(j, "text")}) == nil || s.owed[j.ID]
	case s.random.IntN(400) == 0:
		s.move(lists.Map(s.jobs, func(j *Job) Move { return Move{j, Budgeted{SharedBudget{Spent: true}}} }))
		s.settle()
	case j.AwaitsProvider():
		s.must(j, LimitEnded{})
		s.reached["a wait for the provider in step "+string(j.Dispatch.Step)]++
	case j.State == Queued:
		s.must(j, SlotGiven{})
	case calls && s.rarely():
		e, _ := j.WaitOut("login", ProviderFault{Kind: Overload}, s.now)
		if e.Asked = j.Dispatch.Prepared; e.Asked {
			s.must(j, turn(Builder))
		}
		s.must(j, e)
	case j.Step() == StepPrepare:
		s.prepare(j)
	case j.Step() == StepBuild:
		s.build(j)
	case j.Step() == StepCheck:
		s.runTrial(j)
	case j.Step() == StepReview:
		reply := s.reply(j)
		if reply.Verdict != nil {
			s.sighting(j).decision = reply.Verdict.Decision
		}
		s.must(j, turn(Reviewer), Reviewed{reply})
	case j.Step() == StepUnion:
		s.testUnion(j)
	default:
		s.reviewJointly(j)
	}
	return true
}

func (s *story) runTrial(j *Job) {
	due, _ := j.Evidence().Due()
	status, seen := evidence.Passed, s.sighting(j)
	if s.rarely() || due.Trial.Kind != evidence.OnSnapshot && pick(s, true, false) {
		status = pick(s, evidence.Passed, evidence.CheckFailed, evidence.TimedOut, evidence.EnvironmentBlocked)
	}
	switch due.Trial.Kind {
	case evidence.OnBase:
		seen.onBase = status
	case evidence.OldTests:
		seen.withOldTests = status
	case evidence.OnSnapshot:
		seen.check, seen.owedPasses = status, max(0, seen.owedPasses-1)
		if failed(status) {
			seen.owedPasses = 2
		}
	default:
	}
	s.must(j, checked(due.Trial.Kind, status))
}

func failed(status evidence.CheckStatus) bool { return evidence.CheckResult{Status: status}.Failed() }

func (s *story) prepare(j *Job) {
	switch parents := s.parents(j); {
	case !lists.All(parents, (*Job).Delivered):
		s.must(j, Held{ForParents})
	case j.Descends(parents) && j.Departure == nil:
		s.must(j, Prepared{})
	default:
		s.rebase(j, parents)
	}
}

func (s *story) rebase(j *Job, parents []*Job) {
	e := Rebased{Base: j.Base, Work: j.Work(), SamePatch: pick(s, true, true, false)}
	if j.Onto != nil {
		e.Base = j.Onto.Base
	}
	for _, parent := range parents {
		e.Base.Tree, e.Parents = parent.Tree(), append(e.Parents, Parent{ID: parent.ID, Tree: parent.Tree()})
	}
	if j.Tree() == j.Base.Tree {
		e.Work.Tree = e.Base.Tree
	} else if s.random.IntN(5) == 0 {
		e.Conflicts, e.SamePatch = []change.Path{"a.go"}, false
	}
	if e.Conflicts != nil && !j.MayRedo() {
		s.must(j, j.Conflicted(Prospect{Conflicts: e.Conflicts}))
		return
	}
	before := s.sighting(j)
	s.must(j, e)
	if e.SamePatch && j.Contract.Policy.Review.By == contract.ByWorker {
		s.sighting(j).inherited = before.decision == review.Approve || before.inherited
	}
	s.owed[j.ID] = s.owed[j.ID] || e.Conflicts != nil
	s.must(j, Prepared{})
}

// testUnion leaves out members at random, and their children.
func (s *story) testUnion(leader *Job) {
	run := UnionRun{Onto: Target{Base: change.Base{Tree: base}}, Seen: map[ID]change.Tree{}}
	run.Tree, s.united = "tree-union", map[ID]change.Tree{}
	for _, j := range lists.ParentsFirst(s.batch().Members(leader), s.batch().Members(leader), func(j *Job) ID { return j.ID }, (*Job).ParentIDs) {
		run.Seen[j.ID] = j.Tree()
		switch {
		case !lists.All(j.ParentIDs(), func(id ID) bool { return s.united[id] != "" }):
			run.Left = append(run.Left, queue.Left{ID: j.ID, Reason: queue.ParentLeft, Detail: "its parent is left"})
		case !j.State.Final() && s.random.IntN(4) == 0:
			run.Left = append(run.Left, queue.Left{ID: j.ID, Reason: queue.ChecksFailed, Detail: "it fails", Mendable: true})
		default:
			run.Steps, s.united[j.ID] = append(run.Steps, queue.Step{Entry: j.Entry(nil)}), j.Tree()
			s.sighting(j).united = true
		}
	}
	s.move(s.batch().Integrated(leader, run))
	s.settle()
}

func (s *story) build(j *Job) {
	d := &Delivery{Status: DeliveryCompleted}
	for _, f := range j.Review().Open() {
		action := pick(s, review.Fix, review.Dispute, review.Defer)
		d.Responses = append(d.Responses, review.Response{ID: f.ID, Action: action, Note: "note"})
	}
	s.must(j, turn(Builder))
	if s.rarely() {
		s.must(j, pick[Event](s, delivers(DeliveryWorking), delivers(DeliveryBlocked), Replied{Reply{Question: &Question{}}}))
		return
	}
	idle := false
	s.must(j, Snapshotted{Work: s.work(j)})
	if j.Round.StartJudged && j.Tree() == j.Round.Start {
		idle = !slices.ContainsFunc(d.Responses, func(r review.Response) bool { return r.Action != review.Fix })
	}
	s.must(j, Replied{pick(s, Reply{Delivery: d}, Reply{Delivery: d}, Reply{Problem: "prose"})})
	s.owed[j.ID] = s.owed[j.ID] && idle
}

func (s *story) reviewJointly(leader *Job) {
	s.must(leader, turn(Reviewer))
	reply, sides := s.reply(leader), s.sides()
	moves := sides.Judged(leader, reply, sides.Trees())
	if _, counts := moves[0].Event.(JudgedJointly); counts {
		s.jointly = nil
		if v := reply.Verdict; v.Decision == review.Approve && (v.Findings == nil || v.Findings[0].Severity == review.Low) {
			s.jointly = sides.Trees()
		}
	}
	s.move(moves)
	s.settle()
}

// act does something that a person might, whether or not the job takes it.
func (s *story) act(j *Job) {
	steer := func(v Verb, text string, event func(Request) Event) error {
		r := s.request(j, text)
		r.Extend = j.Spent(v) != ""
		s.move(lists.Map(s.jobs, func(j *Job) Move { return Move{j, Budgeted{}} }))
		return s.try(j, event(r))
	}
	switch pick(s, VerbRevise, VerbRevise, VerbReview, VerbAnswer, "judge", "judge", "judge", "judge", "edit", VerbAccept, "other", VerbRebase) {
	case VerbRevise:
		text := pick(s, "", "text")
		if steer(VerbRevise, text, func(r Request) Event { return Revise{r} }) == nil && text != "" {
			s.owed[j.ID] = true
		}
	case VerbReview:
		_ = steer(VerbReview, "", func(r Request) Event { return Recheck{r} })
	case VerbRebase:
		to := Destination{Onto: &Target{Base: change.Base{Tree: pick(s, base, "tree-main")}}}
		if j.State != Accepted {
			_ = steer(VerbRebase, "", func(r Request) Event { return Rebase{r, to} })
		}
	case VerbAnswer:
		_ = steer(VerbAnswer, "answer", func(r Request) Event { return Answer{r} })
	case VerbAccept:
		for _, each := range pick(s, []*Job{j}, s.jobs) {
			s.accept(each)
		}
	case "judge":
		s.judgeFromOutside(j)
	case "edit":
		if slices.Contains(resting, j.State) {
			s.must(j, Edited{s.work(j)})
		}
	default:
		if e := pick[Event](s, Stop{}, Stop{}, Discard{}, nil); e != nil {
			_ = s.try(j, e)
		} else if !slices.ContainsFunc(s.jobs, func(j *Job) bool { return j.State.Active() }) {
			s.mission.Version++
		}
	}
}

func (s *story) judgeFromOutside(j *Job) {
	e := Judge{Verdict: *s.verdict(j), Tree: j.Tree(), Reviewer: outsider, Supervisor: equipped}
	improper := s.rarely()
	if improper {
		pick(s,
			func() { e.Tree = "tree-unseen" },
			func() { e.Reviewer.Holder = "Requester" },
			func() { e.Reviewer.Connection = requester.Connection },
		)()
	}
	sighting := s.sighting(j)
	switch err := s.try(j, e); {
	case err == nil && improper:
		s.fatalf("a verdict of %v on %s was taken", e.Reviewer, e.Tree)
	case err == nil && j.Contract.Policy.Review.By == contract.ByOutside:
		sighting.decision = e.Verdict.Decision
	}
}

func (s *story) accept(j *Job) {
	var waive []string
	for _, r := range j.Unmet(s.around()) {
		waive = append(waive, lists.Filter(r.Waivable, func(string) bool { return pick(s, true, false) })...)
	}
	if s.try(j, Accept{Waive: waive}) != nil {
		return
	}
	s.holds(j, waive)
	for i, parent := range s.parents(j) {
		// An owner who waives the union may take a job that never moved onto the parents which it was given.
		unmoved := j.Parents[i] == Parent{ID: parent.ID, Added: true}
		if parent.State != Accepted || parent.Tree() != j.Parents[i].Tree && !unmoved {
			s.fatalf("%s was accepted on a parent that is %s", j.ID, parent.State)
		}
		s.reached["an accepted child"]++
	}
	if j.Contract.Version != s.mission.Version {
		s.fatalf("%s was accepted under an earlier version", j.ID)
	}
	for what, reached := range map[string]bool{
		"an accepted side": j.Joint, "an accepted revision": len(j.Messages) > 0, "a waiver": len(waive) > 0,
		"an outside approval": j.Contract.Policy.Review.By == contract.ByOutside,
	} {
		if reached {
			s.reached[what]++
		}
	}
}

// holds checks j, which is ready or accepted, against what was really seen.
func (s *story) holds(j *Job, waived []string) {
	seen, open := s.sighting(j), j.Review().Open()
	findingWaived := func(f review.Finding) bool { return slices.Contains(waived, string(f.ID)) }
	switch tree := j.Tree(); {
	case tree == j.Base.Tree || tree == trespasser || tree == leak:
		s.fatalf("%s is %s at %s", j.ID, j.State, tree)
	case len(j.Contract.Checks) > 0 && seen.check != evidence.Passed && (seen.check == "" || !slices.Contains(waived, "test")):
		s.fatalf("%s is %s, and its check gave %q", j.ID, j.State, seen.check)
	case seen.check == evidence.Passed && seen.owedPasses > 0:
		s.fatalf("%s is %s after a failure and one pass", j.ID, j.State)
	case seen.check == evidence.Passed && failed(seen.onBase) && len(j.Work().Changes) > 0 &&
		seen.withOldTests != evidence.Passed && !slices.Contains(waived, "tests_silenced"):
		s.fatalf("%s is %s, and the base's tests gave %q on it", j.ID, j.State, seen.withOldTests)
	case seen.decision == "" && !seen.inherited:
		s.fatalf("%s is %s without a review", j.ID, j.State)
	case j.Integrate && !seen.united && !slices.ContainsFunc(waived, func(name string) bool { return strings.HasPrefix(name, "union_") }):
		s.fatalf("%s is %s, and no union has passed with it", j.ID, j.State)
	case seen.decision != review.Approve && !j.Review().Carried && !slices.ContainsFunc(open, findingWaived) && !slices.Contains(waived, "review_refused"):
		s.fatalf("%s is %s, and its reviewer refused it", j.ID, j.State)
	case slices.ContainsFunc(open, func(f review.Finding) bool { return f.Severity != review.Low && !findingWaived(f) }):
		s.fatalf("%s is %s with open findings", j.ID, j.State)
	case s.owed[j.ID] && !slices.Contains(waived, "revision_open"):
		s.fatalf("%s is %s without the revision", j.ID, j.State)
	case j.Joint && !maps.Equal(s.jointly, s.sides().Trees()):
		s.fatalf("%s is %s, and the joint review approved %v", j.ID, j.State, s.jointly)
	}
}

// check holds every job to what must be true between any two events.
func (s *story) check() {
	for _, j := range s.jobs {
		own := lists.Filter(j.Unmet(s.around()), func(r evidence.Requirement) bool { return r.Remedy != evidence.Elsewhere })
		if slices.Contains(judged, j.State) && !j.Reason.inherited() && (j.State == Ready) != (len(own) == 0) {
			s.fatalf("%s is %s, and has %v unmet", j.ID, j.Standing(), own)
		}
		if j.State == Ready {
			s.holds(j, nil)
			s.reached[fmt.Sprint("ready, carried ", j.Review().Carried, ", sent back ", j.Integrate && j.Onto != nil)]++
			for _, w := range j.Evidence().Warnings() {
				s.reached["ready and "+string(w.Code)]++
			}
		}
		if len(own) == 1 && j.State == Blocked {
			s.reached["only "+string(own[0].Gate)]++
		}
		if j.Usage.Turns > j.Allowance.Turns || j.Round.Number > j.Allowance.Rounds {
			s.fatalf("%d turns and %d rounds are past %+v", j.Usage.Turns, j.Round.Number, j.Allowance)
		}
	}
}

// rest runs the jobs until none goes on by itself, which must come.
func (s *story) rest() {
	for steps := 0; s.step(); steps++ {
		s.check()
		if steps > 1000 {
			s.fatalf("the jobs do not end")
		}
		if len(s.jobs) > 1 && s.rarely() {
			s.act(pick(s, s.jobs...))
			s.check()
		}
	}
	waitsForSomeone := func(j *Job) bool { return j.State == NeedsInput || j.State == NeedsReview }
	if slices.ContainsFunc(s.jobs, func(j *Job) bool { return j.State.Active() }) && !slices.ContainsFunc(s.jobs, waitsForSomeone) {
		s.fatalf("a job waits for what will never come")
	}
}

func TestOnlyWhatWasTestedAndApprovedIsReadyOrAccepted(t *testing.T) {
	// The stories keep little alive, so the collector would run all the time. Each of its runs walks
	// the test binary's heap profile, which grows with every new call stack.
	defer debug.SetGCPercent(debug.SetGCPercent(2000))
	reached := map[string]int{}
	for seed := range tier.Sized(500, 20_000) {
		s := newStory(t, seed, reached)
		for range 25 {
			s.rest()
			s.act(pick(s, s.jobs...))
			s.check()
		}
	}
	t.Log(reached)
	for _, what := range []string{
		"an accepted child", "an accepted side", "an accepted revision", "an outside approval", "a waiver",
		"only review_refused", "only revision_open", "only tests_silenced", "ready and flaky",
		"a wait for the provider in step joint", "only union_failed", "ready, carried true, sent back true",
	} {
		if reached[what] == 0 {
			t.Errorf("no story came to %s, so the property was not put to that test", what)
		}
	}
}
