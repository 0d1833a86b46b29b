package suite

import (
	"fmt"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/lists"
)

// maxListed bounds each list of a tally, which is stored with its job.
const maxListed = 100

// A List holds the first of some tests, and says how many there are.
type List struct {
	First []Test `json:"first,omitempty"`
	Total int    `json:"total,omitempty"`
}

// ListOf returns tests as a list. It leaves out each test whose parent is among them.
func ListOf(tests []Test) List {
	listed := map[id]bool{}
	for _, t := range tests {
		listed[t.id()] = true
	}
	tests = lists.Filter(tests, func(t Test) bool { return t.Parent == "" || !listed[id{t.Suite, t.Parent}] })
	return List{slices.Clip(tests[:min(len(tests), maxListed)]), len(tests)}
}

// Cut reports whether there are more tests than l names.
func (l List) Cut() bool { return l.Total > len(l.First) }

// Has reports whether l names t, or the test that t runs within.
func (l List) Has(t Test) bool {
	return slices.ContainsFunc(l.First, func(other Test) bool {
		return other.Is(t) || t.Parent != "" && other.id() == id{t.Suite, t.Parent}
	})
}

// Without returns l less the tests that match. Tests that l counts but does not name stay in the count.
func (l List) Without(matches func(Test) bool) List {
	kept := slices.DeleteFunc(slices.Clone(l.First), matches)
	return List{kept, l.Total - len(l.First) + len(kept)}
}

// Brief names up to n of the tests, and counts the rest.
func (l List) Brief(n int) string {
	names := lists.Map(l.First[:min(n, len(l.First))], Test.String)
	if more := l.Total - len(names); more > 0 {
		return strings.TrimPrefix(fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more), " and ")
	}
	return strings.Join(names, ", ")
}

// A Tally is what is kept of a report: its counts, and how it differs from the base's.
type Tally struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
	// Failing lists what failed, which may be a whole suite.
	Failing List `json:"failing,omitzero"`

	// Added lists the tests that the base does not have, and AddedPassed those of them that passed.
	Added       List `json:"added,omitzero"`
	AddedPassed List `json:"added_passed,omitzero"`
	// Of what failed on the base, Fixed has passed, and Unfixed has not: it failed, was skipped or is missing.
	Fixed   List `json:"fixed,omitzero"`
	Unfixed List `json:"unfixed,omitzero"`
	// Broken lists the tests that passed on the base, and have failed.
	Broken List `json:"broken,omitzero"`
	// Lost lists the tests that ran on the base, and are skipped or missing.
	Lost List `json:"lost,omitzero"`
	// Files lists the changed files that hold tests of either report.
	Files []change.Path `json:"files,omitempty"`
}

// Reported reports whether the run itself named any test.
func (t Tally) Reported() bool { return t.Passed+t.Skipped+t.Failing.Total > 0 }

// CorrectedBy returns t corrected by old, the tally of a run of the base's own tests on the same tree. A
// test that old lists as added was on the base after all: the run on the base just stopped before
// reaching it.
func (t Tally) CorrectedBy(old Tally) Tally {
	if t.Added.Cut() || old.Added.Total == 0 {
		return t
	}
	gone := old.AddedPassed.Without(func(test Test) bool {
		namesake := func(other Test) bool { return other.Name == test.Name }
		return t.Failing.Has(test) || slices.ContainsFunc(t.AddedPassed.First, namesake)
	})
	lost := ListOf(slices.Concat(t.Lost.First, gone.First))
	t.Lost = List{lost.First, t.Lost.Total + gone.Total}
	t.Added = t.Added.Without(old.Added.Has)
	t.AddedPassed = t.AddedPassed.Without(old.Added.Has)
	return t
}

// An index has each test of a report once, with the worst of its outcomes.
type index struct {
	results Report
	at      map[id]int
	// suites has the worst outcome in each suite, skipped tests aside.
	suites map[string]Outcome
}

func indexOf(r Report) index {
	x := index{at: map[id]int{}, suites: map[string]Outcome{}}
	for _, result := range r {
		i, seen := x.at[result.id()]
		switch {
		case !seen:
			x.at[result.id()] = len(x.results)
			x.results = append(x.results, result)
		case result.Outcome == Failed || x.results[i].Outcome == Skipped:
			// A command may run a test twice, and leave it out of one of the runs.
			x.results[i].Outcome = result.Outcome
		}
		if result.Outcome != Skipped && x.suites[result.Suite] != Failed {
			x.suites[result.Suite] = result.Outcome
		}
	}
	return x
}

// outcome returns how t ended, or "" if it is missing.
func (x index) outcome(t Test) Outcome {
	if t.Name == "" {
		return x.suites[t.Suite]
	}
	if i, ok := x.at[t.id()]; ok {
		return x.results[i].Outcome
	}
	return ""
}

func (x index) where(matches func(Result) bool) []Test {
	return lists.Map(lists.Filter(x.results, matches), func(r Result) Test { return r.Test })
}

// Fails reports whether anything in r has failed.
func (r Report) Fails() bool {
	return slices.ContainsFunc(r, func(result Result) bool { return result.Outcome == Failed })
}

// Confirmed merges two runs on one tree. It returns the second, except that a test counts as failed
// only if it failed in both. A test that failed only in the second counts as skipped, since its
// outcome is unknown.
func Confirmed(first, second Report) Report {
	earlier, confirmed := indexOf(first), slices.Clone(second)
	for i, result := range confirmed {
		if result.Outcome == Failed && earlier.outcome(result.Test) != Failed {
			confirmed[i].Outcome = Skipped
		}
	}
	return confirmed
}

// Compare returns the tally of a run on a tree that differs from the base in the
// changed files, or nil if neither has a report.
func Compare(base, run Report, changed []change.Path) *Tally {
	if len(base)+len(run) == 0 {
		return nil
	}
	before, now := indexOf(base), indexOf(run)
	count := func(o Outcome) int {
		return len(now.where(func(r Result) bool { return r.Name != "" && r.Outcome == o }))
	}
	// was lists the base's tests that had one outcome, and now have one of the others.
	was := func(then Outcome, others ...Outcome) List {
		return ListOf(before.where(func(r Result) bool {
			return r.Outcome == then && slices.Contains(others, now.outcome(r.Test))
		}))
	}
	isChanged := map[change.Path]bool{}
	for _, p := range changed {
		isChanged[p] = true
	}
	added, lost := differ(before, now)
	if base.Fails() || len(base) == 0 {
		// The base's runner may have stopped at a failure. A test that it did not report is new only
		// if its file changed, or is unknown.
		added = lists.Filter(added, func(t Test) bool { return t.File == "" || isChanged[t.File] })
	}
	if run.Fails() {
		// Likewise, a test that this run did not report is lost only if its file changed.
		lost = lists.Filter(lost, func(t Test) bool { return isChanged[t.File] || now.outcome(t) == Skipped })
	}
	t := &Tally{
		Passed: count(Passed), Failed: count(Failed), Skipped: count(Skipped),
		Failing: ListOf(now.where(func(r Result) bool { return r.Outcome == Failed })),
		Added:   ListOf(added),
		Lost:    ListOf(lost),
		Fixed:   was(Failed, Passed),
		Unfixed: was(Failed, Failed, Skipped, ""),
		Broken:  was(Passed, Failed),
	}
	t.AddedPassed = t.Added.Without(func(test Test) bool { return now.outcome(test) != Passed })
	t.AddedPassed.Total = len(t.AddedPassed.First)
	for _, result := range slices.Concat(before.results, now.results) {
		if isChanged[result.File] {
			t.Files = append(t.Files, result.File)
			delete(isChanged, result.File) // Each file is listed once.
		}
	}
	return t
}

// differ returns the tests that are new, and those that no longer run.
// One that has only moved to another suite is neither.
func differ(before, now index) (added, lost []Test) {
	added = now.where(func(r Result) bool { return r.Name != "" && before.outcome(r.Test) == "" })
	arrived := map[string][]Test{}
	for _, t := range added {
		if now.outcome(t) != Skipped {
			arrived[t.Name] = append(arrived[t.Name], t)
		}
	}
	moved := map[id]bool{}
	// A runner that stops at a failure may report the remaining tests as skipped. So if the base
	// failed, deleting a test that was skipped there counts as a loss too.
	stopped := before.results.Fails()
	counts := func(r Result) bool { return r.Outcome != Skipped || stopped && now.outcome(r.Test) == "" }
	for _, t := range before.where(func(r Result) bool { return r.Name != "" && counts(r) }) {
		outcome, namesakes := now.outcome(t), arrived[t.Name]
		switch {
		case outcome == "" && len(namesakes) > 0:
			moved[namesakes[0].id()] = true
			arrived[t.Name] = namesakes[1:]
		case outcome == "", outcome == Skipped:
			lost = append(lost, t)
		}
	}
	return lists.Filter(added, func(t Test) bool { return !moved[t.id()] }), lost
}
