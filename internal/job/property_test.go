package job_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/review"
)

// A simulation drives one job as a supervisor and its people would, with every
// outcome drawn at random. Beside the job it keeps its own record of what was
// really seen of each tree, which is what an acceptance is held against.
type simulation struct {
	*rapid.T
	job     *job.Job
	mission contract.Mission
	now     time.Time
	seen    map[subject]*facts
}

// A subject is what evidence is about.
type subject struct {
	tree    change.Tree
	version int
}

type facts struct {
	checks   map[string]job.CheckStatus
	decision review.Decision // of the latest distinct reviewer who decides
}

const (
	base       change.Tree = "tree-base"
	trespasser change.Tree = "tree-out-of-scope"
	leak       change.Tree = "tree-secret"
)

var (
	trees     = []change.Tree{"tree-aaaa", "tree-bbbb", "tree-cccc", base, trespasser, leak}
	requester = contract.Party{Holder: "requester", Connection: "first"}
	reviewers = []contract.Party{{Holder: "other", Connection: "second"}, {Holder: "Requester"}, {Holder: "other", Connection: "first"}}
)

func pick[T any](s *simulation, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(s.T, label)
}

func newSimulation(t *rapid.T) *simulation {
	s := &simulation{T: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), seen: map[subject]*facts{}}
	policy := contract.DefaultPolicy()
	policy.Checks = []contract.Check{{Name: "lint", Run: "lint"}, {Name: "test", Run: "test"}}[:pick(s, "checks", 2, 1, 0)]
	policy.Review.By = pick(s, "by", contract.ByWorker, contract.ByOutside)
	policy.Review.Rounds, policy.Limits.Turns = pick(s, "rounds", 3, 1), pick(s, "turns", 12, 2)
	criterion := contract.Criterion{ID: "c1", Text: "criterion"}
	s.mission = contract.NewMission("m", "/repo", contract.Terms{Criteria: []contract.Criterion{criterion}, Policy: policy}, 0, s.now)
	allowance, err := job.Allow(policy, 0)
	if err != nil {
		t.Fatal(err)
	}
	s.job = &job.Job{ID: "j", Lane: contract.Coding, Contract: s.mission.Bind(criterion, nil), Allowance: allowance}
	s.job.Begin(change.Base{Tree: base})
	s.job.Steer("l", requester)
	s.run(job.StepBuild)
	return s
}

func (s *simulation) facts() *facts {
	key := subject{s.job.Tree(), s.job.Contract.Version}
	if s.seen[key] == nil {
		s.seen[key] = &facts{checks: map[string]job.CheckStatus{}}
	}
	return s.seen[key]
}

func (s *simulation) work() job.Work {
	w := job.Work{Snapshot: change.Snapshot{Tree: pick(s, "tree", trees...)}}
	switch w.Tree {
	case base:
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

func (s *simulation) verdict() review.Verdict {
	v := review.Verdict{Decision: pick(s, "decision", review.Approve, review.RequestChanges), Summary: "summary"}
	if severity := pick(s, "finding", "", review.Low, review.Medium); severity != "" {
		v.Findings = []review.Finding{{Severity: severity, Title: "title"}}
	}
	for _, f := range s.job.Review.Open() {
		if status := pick(s, "ruling", review.Resolved, review.Open, ""); status != "" {
			v.Prior = append(v.Prior, review.Ruling{ID: f.ID, Status: status})
		}
	}
	return v
}

// run supervises the job from step until it rests, which it must.
func (s *simulation) run(step job.Step) {
	j := s.job
	j.Enqueue(job.Dispatch{Supervisor: "s", Sandbox: contract.Bubblewrap}, step, s.now)
	j.Admit(s.now)
	// A turn is followed by three trials at most.
	for budget := 4*j.Allowance.Turns + 5; budget > 0; budget-- {
		if rapid.IntRange(0, 30).Draw(s.T, "luck") == 30 {
			j.Rest(job.Ending{State: pick(s, "end", job.Stopped, job.Lost, job.Failed)}, s.now)
		}
		switch step := j.Next(s.now); step {
		case job.StepNone:
			return
		case job.StepPrepare:
			j.Prepared()
		case job.StepBuild:
			s.build()
		case job.StepCheck:
			s.check()
		case job.StepReview:
			s.review()
		default:
			s.Fatalf("unexpected step %q", step)
		}
	}
	s.Fatalf("the job does not end: it is in round %d, after %d turns", j.Round.Number, j.Usage.Turns)
}

func (s *simulation) build() {
	s.job.TurnBegan(job.Turn{Agent: job.Builder})
	s.job.Snapshotted(s.work())
	var responses []review.Response
	for _, f := range s.job.Review.Open() {
		responses = append(responses, review.Response{ID: f.ID, Action: pick(s, "action", review.Fix, review.Dispute, review.Defer), Note: "note"})
	}
	s.job.Built(pick(s, "reply",
		job.Reply{Delivery: &job.Delivery{Status: job.DeliveryCompleted, Responses: responses}},
		job.Reply{Problem: "no block"},
		job.Reply{Delivery: &job.Delivery{Status: job.DeliveryWorking}},
		job.Reply{Delivery: &job.Delivery{Status: job.DeliveryBlocked}},
		job.Reply{Question: &job.Question{Text: "question"}},
	), s.now)
}

func (s *simulation) check() {
	trial, _ := s.job.NextTrial()
	var results []job.CheckResult
	for _, c := range trial.Checks {
		status := pick(s, "status", job.Passed, job.Passed, job.Passed, job.CheckFailed, job.TimedOut, job.EnvironmentBlocked)
		results = append(results, job.CheckResult{Name: c.Name, Status: status})
		if trial.Tree == s.job.Tree() && trial.Donor == "" {
			s.facts().checks[c.Name] = status
		}
	}
	s.job.Checked(trial.Kind, results)
}

func (s *simulation) review() {
	s.job.TurnBegan(job.Turn{Agent: job.Reviewer})
	reply := job.Reply{Problem: "prose"}
	if pick(s, "valid", true, true, false) {
		reply = job.Reply{Verdict: new(s.verdict())}
		s.facts().decision = reply.Verdict.Decision
	}
	s.job.Reviewed(reply, s.now)
}

// steer applies a verb as the service does.
func (s *simulation) steer(verb job.Verb, rule func() (job.Step, error)) {
	j := s.job
	if j.Takes(verb) != nil {
		return
	}
	if j.Spent(verb) != "" && pick(s, "extend", true, false) {
		j.Extend()
	} else if j.Spent(verb) != "" && verb != job.VerbAnswer {
		return
	}
	j.Steer("l", requester)
	if err := j.Rebind(s.mission); err != nil {
		s.Fatal(err)
	}
	step, err := rule()
	if err != nil {
		s.Fatal(err)
	}
	s.run(step)
}

func (s *simulation) around() job.Surroundings {
	return job.Surroundings{MissionVersion: s.mission.Version}
}

func (s *simulation) outsideVerdict() {
	v := job.OutsideVerdict{Verdict: s.verdict(), Tree: pick(s, "named", s.job.Tree(), trees[0]), Reviewer: pick(s, "who", reviewers...)}
	counts := v.Reviewer == reviewers[0] && v.Tree == s.job.Tree() && s.job.Contract.Policy.Review.By == contract.ByOutside
	step, err := s.job.TakeVerdict(v, s.around(), s.now)
	if err == nil && counts {
		s.facts().decision = v.Decision
	}
	if step != job.StepNone {
		s.run(step)
	}
}

// accept tries to accept the job, and holds a success against the facts.
func (s *simulation) accept() (accepted bool) {
	var waivers []job.Waiver
	if pick(s, "waive", false, true) {
		for _, c := range s.job.Checks() {
			if c.Status != job.Passed && pick(s, "waive check", true, false) {
				waivers = append(waivers, job.Waiver{Name: c.Name})
			}
		}
		for _, f := range s.job.Review.Open() {
			if pick(s, "waive finding", true, false) {
				waivers = append(waivers, job.Waiver{Name: string(f.ID)})
			}
		}
	}
	if s.job.Accept("", waivers, s.around(), s.now) != nil {
		return false
	}
	waived := func(name string) bool { return slices.Contains(waivers, job.Waiver{Name: name}) }
	tree, seen := s.job.Tree(), s.seen[subject{s.job.Tree(), s.mission.Version}]
	if tree == base || tree == trespasser || tree == leak || seen == nil || seen.decision == "" {
		s.Fatalf("%s was accepted, of which %+v is known under this contract", tree, seen)
	}
	for _, c := range s.mission.Terms.Policy.Checks {
		if status := seen.checks[c.Name]; status != job.Passed && (status == "" || !waived(c.Name)) {
			s.Fatalf("%s was accepted with check %s %q", tree, c.Name, status)
		}
	}
	waivedFinding := false
	for _, f := range s.job.Review.Open() {
		waivedFinding = waivedFinding || waived(string(f.ID))
		if f.Severity != review.Low && !waived(string(f.ID)) {
			s.Fatalf("%s was accepted with %s open", tree, f.ID)
		}
	}
	if seen.decision != review.Approve && !waivedFinding {
		s.Fatalf("%s was accepted without an approval or a waiver", tree)
	}
	return true
}

// A failure prints its seed; -rapid.seed replays it.
func TestOnlyTestedAndReviewedTreesAreAccepted(t *testing.T) {
	accepted := 0
	property := func(t *rapid.T) {
		s := newSimulation(t)
		j := s.job
		actions := []func(){
			func() { s.steer(job.VerbAnswer, func() (job.Step, error) { return j.TakeAnswer("answer") }) },
			func() { s.steer(job.VerbRevise, func() (job.Step, error) { return j.Revise("text") }) },
			func() { s.steer(job.VerbReview, j.Recheck) },
			s.outsideVerdict,
			func() { j.Observe(s.work(), s.now) },
			func() { s.mission.Version++ },
			func() { _ = j.Stop(s.now) }, // Not every state takes it.
		}
		for range 40 {
			if unmet := j.Unmet(job.Surroundings{MissionVersion: j.Contract.Version}); j.State == job.Ready && len(unmet) > 0 {
				t.Fatalf("the job is ready, and yet: %v", unmet)
			}
			if j.Usage.Turns > j.Allowance.Turns || j.Round.Number > j.Allowance.Rounds {
				t.Fatalf("%d turns and %d rounds are past %+v", j.Usage.Turns, j.Round.Number, j.Allowance)
			}
			if s.accept() {
				accepted++
				return
			}
			actions[rapid.IntRange(0, len(actions)-1).Draw(t, "action")]()
		}
	}
	for range 30 {
		rapid.Check(t, property)
	}
	if accepted == 0 {
		t.Error("no sequence ended in an acceptance, so the property was never put to the test")
	}
}
