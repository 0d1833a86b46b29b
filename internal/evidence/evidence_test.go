package evidence

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/lists"
	"remit/internal/review"
)

var (
	now       = Key{Base: "base", Tree: "tree", Contract: 2}
	otherTree = Key{Base: "base", Tree: "other", Contract: 2}
	otherBase = Key{Base: "other", Tree: "tree", Contract: 2}
	otherTerm = Key{Base: "base", Tree: "tree", Contract: 1}
)

// caseOf returns a case with one check, named F1. Each fact is under the key
// that came last before it, at first now.
func caseOf(story ...any) Case {
	c := Case{Key: now, Job: "j", Checks: []contract.Check{{Name: "F1"}}, Policy: contract.ReviewPolicy{By: contract.ByWorker, ProbeTests: true}}
	key := now
	for _, item := range story {
		switch item := item.(type) {
		case Key:
			key = item
		case said:
			verdict := c.Weigh(item.Verdict, item.Origin)
			verdict.Joint = item.joint
			c.Facts = append(c.Facts, Fact{key, verdict})
		case Body:
			c.Facts = append(c.Facts, Fact{key, item})
		case func(*Case):
			item(&c)
		}
	}
	return c
}

// said is a verdict before it is weighed.
type said struct {
	review.Origin
	review.Verdict
	joint *JointOutcome
}

func host(d review.Decision, findings ...review.Severity) said {
	v := said{Origin: review.Origin{Source: review.Host, Deciding: true}, Verdict: review.Verdict{Decision: d}}
	v.Findings = lists.Map(findings, func(s review.Severity) review.Finding { return review.Finding{Severity: s} })
	return v
}

func outside(d review.Decision, findings ...review.Severity) said {
	v := host(d, findings...)
	v.Origin = review.Origin{Source: review.Outside}
	return v
}

func jointly(approved bool, findings ...review.Severity) said {
	v := host("", findings...)
	v.Origin, v.joint = review.Origin{Source: review.Joint}, &JointOutcome{approved, sides("k")}
	return v
}

func sides(other change.Tree) map[contract.JobID]change.Tree {
	return map[contract.JobID]change.Tree{"j": now.Tree, "k": other}
}

func (v said) resolvingF1() said {
	v.Prior = []review.Ruling{{ID: "F1", Status: review.Resolved}}
	return v
}

func ran(trial TrialKind, status CheckStatus) Run {
	return Run{Trial: trial, Results: []CheckResult{{Name: "F1", Status: status}}}
}

var (
	pass, fail       = ran(OnSnapshot, Passed), ran(OnSnapshot, CheckFailed)
	modern           = Work{Edition: Edition}
	approval         = host(review.Approve)
	refusal          = host(review.RequestChanges)
	joint            = func(c *Case) { c.Joint, c.Sides = true, sides("k") }
	integrates       = func(c *Case) { c.Integrate = true }
	editsTestAndCode = Work{
		Changes:    []change.File{{Path: "a.go", Status: change.Modified}, {Path: "a_test.go", Status: change.Modified}},
		GrownTests: []change.Path{"a_test.go"},
	}
)

const ready Remedy = -1

func TestWhatIsUnmetAndDue(t *testing.T) {
	objection := outside(review.RequestChanges, review.High)
	tests := []struct {
		name  string
		c     Case
		gates string
		due   Remedy
		trial TrialKind
	}{
		{"checked and approved", caseOf(pass, approval), "", ready, ""},
		{"nothing known", caseOf(), "checks_failed review_missing", RunTrial, OnBase},
		{"only the base known", caseOf(ran(OnBase, Passed)), "checks_failed review_missing", RunTrial, OnSnapshot},
		{"no checks", caseOf(func(c *Case) { c.Checks = nil }), "review_missing", Review, ""},
		{"no change", caseOf(func(c *Case) { c.Tree = c.Base }), "no_change checks_failed review_missing", Restart, ""},
		{"out of scope", caseOf(Work{OutOfScope: []change.Path{"x"}}, pass, approval), "out_of_scope", Mend, ""},
		{"a secret", caseOf(Work{Secrets: []change.Path{"x"}}, pass, approval), "secret_in_change", Mend, ""},

		{"about another tree", caseOf(otherTree, pass, approval), "checks_failed stale_review", RunTrial, OnBase},
		{"about another base", caseOf(otherBase, pass, approval), "checks_failed review_missing", RunTrial, OnBase},
		{"about other terms", caseOf(otherTerm, pass, approval), "checks_failed review_missing", RunTrial, OnBase},
		{"an edit that was undone", caseOf(pass, approval, otherTree, Work{}, now, Work{}), "", ready, ""},
		{"a later verdict on another tree", caseOf(pass, approval, otherTree, approval), "stale_review", Review, ""},
		{"asked for afresh", caseOf(pass, approval, Recheck{}), "checks_failed review_missing", RunTrial, OnBase},
		{"a review asked for afresh", caseOf(pass, approval, Recheck{ReviewOnly: true}), "review_missing", Review, ""},
		{"delivered again", caseOf(pass, approval, Delivery{}), "stale_review", Review, ""},

		{"a failure", caseOf(fail), "checks_failed review_missing", RunTrial, OnBase},
		{"a regression", caseOf(fail, ran(OnBase, Passed)), "checks_failed review_missing", Mend, ""},
		{"an old failure", caseOf(fail, ran(OnBase, CheckFailed)), "checks_failed review_missing", Review, ""},
		{"an old failure, approved", caseOf(fail, ran(OnBase, TimedOut), approval), "checks_failed", Address, ""},
		{
			"a missing program", caseOf(ran(OnSnapshot, EnvironmentBlocked), ran(OnBase, EnvironmentBlocked), approval),
			"checks_failed", Install, "",
		},
		{
			"a program that the change removed", caseOf(ran(OnSnapshot, EnvironmentBlocked), ran(OnBase, Passed)),
			"checks_failed review_missing", Mend, "",
		},
		{"insisted on", caseOf(ran(OnBase, Passed), fail, Insisted{}), "checks_failed review_missing", RunTrial, OnSnapshot},
		{"and failed again", caseOf(ran(OnBase, Passed), fail, Insisted{}, fail), "checks_failed review_missing", Mend, ""},
		{"one pass after a failure", caseOf(modern, fail, pass, approval), "checks_failed", RunTrial, OnSnapshot},
		{"also after a review", caseOf(modern, fail, Recheck{}, pass, approval), "checks_failed", RunTrial, OnSnapshot},
		{"two passes", caseOf(modern, fail, pass, pass, approval), "", ready, ""},
		{"one pass before the upgrade", caseOf(Work{Edition: 1}, fail, Recheck{}, pass, approval), "", ready, ""},
		{"edited tests", caseOf(editsTestAndCode, pass), "review_missing", RunTrial, OldTests},
		{"new tests", caseOf(editsTestAndCode, pass, ran(OldTests, Passed)), "review_missing", RunTrial, NewTests},
		{"probes are no gate", caseOf(editsTestAndCode, pass, approval), "", ready, ""},

		{"approved with a low finding", caseOf(pass, host(review.Approve, review.Low)), "", ready, ""},
		{"approved with a high one", caseOf(pass, host(review.Approve, review.High)), "findings_open", Address, ""},
		{"refused for a low one", caseOf(pass, host(review.RequestChanges, review.Low)), "findings_open", Address, ""},
		{"refused without one", caseOf(pass, refusal), "findings_open", Address, ""},
		{"an outsider's approval", caseOf(pass, outside(review.Approve)), "review_missing", Review, ""},
		{
			"an outsider cannot close the host's", caseOf(pass, refusal, outside(review.Approve).resolvingF1()),
			"findings_open", Address, "",
		},
		{"an outsider closes their own", caseOf(pass, approval, objection, outside(review.Approve).resolvingF1()), "", ready, ""},
		{
			"which lifts no refusal", caseOf(pass, objection, refusal, outside(review.Approve).resolvingF1()),
			"review_refused", Review, "",
		},
		{
			"nor does a later finding explain one", caseOf(pass, objection, refusal, objection.resolvingF1()),
			"findings_open review_refused", Review, "",
		},

		{"a revision", caseOf(pass, approval, Revision{"again"}), "revision_open", Decide, ""},
		{"that outlasts its key", caseOf(otherTerm, Revision{"again"}, now, Recheck{}, pass, approval), "revision_open", Decide, ""},
		{"until it is delivered", caseOf(Revision{"again"}, Delivery{}, pass, approval), "", ready, ""},
		{"one without words", caseOf(pass, approval, Revision{}), "revision_open", Decide, ""},
		{"gives way to a review", caseOf(Revision{}, Recheck{}, pass, approval), "", ready, ""},

		{"a side alone", caseOf(joint, pass, approval), "review_missing", ReviewJointly, ""},
		{"all sides", caseOf(joint, pass, approval, jointly(true)), "", ready, ""},
		{"asked again since", caseOf(joint, pass, approval, jointly(true), JointRequest{}), "review_missing", ReviewJointly, ""},
		{"another side refused", caseOf(joint, pass, approval, jointly(false)), "review_missing", ReviewJointly, ""},
		{
			"this side refused", caseOf(joint, pass, approval, jointly(false, review.Low)),
			"review_missing findings_open", Address, "",
		},
		{
			"another side changed", caseOf(joint, pass, approval, jointly(true), func(c *Case) { c.Sides = sides("new") }),
			"stale_review", ReviewJointly, "",
		},

		{"moved with a conflict", caseOf(Rebase{Conflicts: []change.Path{"a"}}, pass, approval), "rebase_conflict", Mend, ""},
		{"and made again", caseOf(Rebase{Conflicts: []change.Path{"a"}}, Delivery{}, pass, approval), "", ready, ""},

		{"approved alone", caseOf(integrates, pass, approval), "union_untested", Integrate, ""},
		{"passed together", caseOf(integrates, pass, approval, Union{Tree: "all"}), "", ready, ""},
		{"left out", caseOf(integrates, pass, approval, Union{Why: "it fails"}), "union_failed", Decide, ""},
		{"at work since", caseOf(integrates, pass, approval, Union{Tree: "all"}, Work{}), "union_untested", Integrate, ""},

		{"amended", caseOf(pass, approval, func(c *Case) { c.MissionVersion = 3 }), "contract_changed", ready, ""},
		{
			"behind a parent", caseOf(pass, approval, func(c *Case) { c.Parents = []Parent{{ID: "p", Changed: true}} }),
			"parent_unaccepted parent_changed", ready, "",
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			due, unmet := tt.c.Due()
			if !unmet {
				due.Remedy = ready
			}
			if got := gates(tt.c); got != tt.gates || due.Remedy != tt.due || due.Trial.Kind != tt.trial {
				t.Errorf("got %q, remedy %d and trial %q; want %q, %d and %q",
					got, due.Remedy, due.Trial.Kind, tt.gates, tt.due, tt.trial)
			}
		})
	}
}

func gates(c Case) string {
	return strings.Join(lists.Map(c.Gates(), func(r Requirement) string { return string(r.Gate) }), " ")
}

func TestWhichApprovalCarries(t *testing.T) {
	earlier, same := Key{Base: "old base", Tree: "old tree", Contract: 2}, Rebase{Approved: true}
	byOutside := func(c *Case) { c.Policy.By = contract.ByOutside }
	decides := outside(review.Approve)
	decides.Deciding = true
	for name, tt := range map[string]struct {
		c       Case
		carries bool
	}{
		"the host's, once the checks pass": {caseOf(earlier, approval, now, same, pass), true},
		"not before they have run":         {caseOf(earlier, approval, now, same), false},
		"not for another patch":            {caseOf(earlier, approval, now, Rebase{}, pass), false},
		"not after a failure":              {caseOf(earlier, approval, now, same, fail, pass, pass), false},
		"not after the builder's turn":     {caseOf(earlier, approval, now, same, Delivery{}, pass), false},
		"not when a review is asked for":   {caseOf(earlier, approval, now, same, Recheck{}, pass), false},
		"not to a later tree":              {caseOf(earlier, approval, otherTree, same, now, pass), false},
		"not out of scope":                 {caseOf(earlier, approval, now, Work{OutOfScope: []change.Path{"x"}}, same, pass), false},
		"not with an open finding":         {caseOf(earlier, host(review.Approve, review.High), now, same, pass), false},
		"not a refusal":                    {caseOf(earlier, refusal, now, same, pass), false},
		"not an outsider's":                {caseOf(byOutside, earlier, decides, now, same, pass), false},
		"not twice":                        {caseOf(earlier, approval, now, same, pass, Carried{}), false},
	} {
		if got := tt.c.Carries(); got != tt.carries {
			t.Errorf("%s: got %t", name, got)
		}
	}
	if c := caseOf(earlier, approval, now, same, pass, Carried{}); gates(c) != "" || !c.Record().Carried {
		t.Errorf("a carried approval leaves %q, and the record says %+v", gates(c), c.Record())
	}
	together := jointly(true)
	together.joint = &JointOutcome{true, map[contract.JobID]change.Tree{"j": earlier.Tree, "k": "k"}}
	side := caseOf(joint, earlier, approval, together, now, same, pass, Carried{})
	if due, _ := side.Due(); due.Remedy != ReviewJointly {
		t.Errorf("after a side has moved, the remedy is %d and not a joint review", due.Remedy)
	}
}

func TestAWaiverLiftsOneThing(t *testing.T) {
	both := caseOf(fail, ran(OnBase, CheckFailed), refusal)
	objection := outside(review.RequestChanges, review.High)
	const refused = "refused"
	tests := []struct {
		c          Case
		name, left string
	}{
		{both, "F1", refused},
		{both, "check:F1", "findings_open"},
		{both, "finding:F1", "checks_failed"},
		{both, "f1", "checks_failed"},
		{caseOf(fail, approval), "F1", ""},
		{caseOf(approval), "F1", refused},
		{caseOf(pass, host(review.Approve, review.Low)), "F1", ""},
		{caseOf(pass), "review_missing", refused},
		{caseOf(pass, refusal), "review_refused", refused},
		{caseOf(pass, objection, refusal, outside(review.Approve).resolvingF1()), "review_refused", ""},
		{caseOf(pass, approval, Revision{"again"}), "revision_open", ""},
	}
	for _, tt := range tests {
		left := refused
		w, err := tt.c.Waiver(tt.name)
		if !fault.Is(err, fault.InvalidArgument) {
			waived := tt.c
			waived.Facts = append(slices.Clip(waived.Facts), Fact{now, w})
			left = gates(waived)
		}
		if left != tt.left {
			t.Errorf("waiving %s of %q: got %q, want %q", tt.name, gates(tt.c), left, tt.left)
		}
	}
	if got := both.Waivable(); !slices.Equal(got, []string{"check:F1", "finding:F1"}) {
		t.Errorf("the owner is told to waive %q", got)
	}
	if got := caseOf(fail).Waivable(); got != nil {
		t.Errorf("without a review the owner is told to waive %q", got)
	}
	if c := caseOf(fail, approval, otherTree, Waiver{Gate: ChecksFailed, Name: "F1"}); gates(c) != "checks_failed" {
		t.Errorf("a waiver for another tree leaves %q", gates(c))
	}
}

func TestEveryFactComesBackFromItsJSON(t *testing.T) {
	c := caseOf(editsTestAndCode, fail, refusal, jointly(true), Responses{{ID: "F1"}}, Revision{"again"}, Delivery{},
		Recheck{true}, Insisted{}, Raised{Holding: []review.FindingID{"F1"}}, Waiver{FindingsOpen, "F1", "why", true})
	for _, f := range c.Facts {
		data, _ := json.Marshal(f.Body)
		got, err := Decode(f.Body.Type(), data)
		if diff := cmp.Diff(f.Body, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", f.Body.Type(), err, diff)
		}
	}
	named := map[Type]reflect.Type{}
	for _, k := range kinds {
		for _, body := range k.facts {
			if other, taken := named[body.Type()]; taken {
				t.Errorf("%T and %s are both stored as %s", body, other, body.Type())
			}
			named[body.Type()] = reflect.TypeOf(body)
		}
	}
	if _, err := Decode("later", []byte("{}")); err == nil {
		t.Error("a fact of an unknown type was decoded")
	}
}

// signed and its kind are all that a new kind of evidence takes.
type signed struct{ By string }

func (signed) Type() Type { return "signed" }

var signedKind = kind{facts: []Body{signed{}}, since: Edition + 1, unmet: func(c Case) []Requirement {
	if _, i := last(c.Facts, func(k Key, _ signed) bool { return k == c.Key }); i >= 0 {
		return nil
	}
	return c.unlessWaived(Requirement{Gate: "unsigned", Remedy: Decide})
}}

func TestANewKindIsRequiredOnlyOfLaterSnapshots(t *testing.T) {
	defer func(before []kind) { kinds = before }(kinds)
	kinds = append(slices.Clip(kinds), signedKind)

	earlier, later := Work{Edition: Edition}, Work{Edition: Edition + 1}
	stored, err := Decode("signed", []byte(`{"By": "sam"}`))
	if err != nil {
		t.Fatal(err)
	}
	for name, tt := range map[string]struct {
		c    Case
		want string
	}{
		"before the upgrade":  {caseOf(earlier, pass, approval), ""},
		"and looked at after": {caseOf(otherTerm, earlier, now, later, pass, approval), ""},
		"after it":            {caseOf(otherTree, earlier, now, later, pass, approval), "unsigned"},
		"with its fact":       {caseOf(later, pass, approval, stored), ""},
		"waived":              {caseOf(later, pass, approval, Waiver{Gate: "unsigned", Name: "unsigned"}), ""},
	} {
		if got := gates(tt.c); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}
