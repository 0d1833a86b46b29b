package queue

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
)

// A table is a world in which a job is a letter, and a tree is the sorted letters of its jobs after "/".
type table struct {
	// clashes lists the pairs that conflict. One with "/" conflicts with the base.
	clashes []string
	// fails says whether a command fails on a tree, on which it has run so often before.
	fails func(command contract.Command, tree string, before int) bool
	runs  int
	times map[string]int
}

func holds(tree, letters string) bool {
	return !strings.ContainsFunc(letters, func(r rune) bool { return !strings.ContainsRune(tree, r) })
}

func (b *table) Stack(_ context.Context, tree change.Tree, id contract.JobID) (change.Tree, []change.Path, error) {
	with := string(slices.Compact(slices.Sorted(slices.Values([]rune(string(tree) + string(id))))))
	if slices.ContainsFunc(b.clashes, func(pair string) bool { return holds(with, pair) }) {
		return "", []change.Path{"file"}, nil
	}
	return change.Tree(with), nil, nil
}

func (b *table) Check(_ context.Context, _ string, tree change.Tree, checks []contract.Check) ([]evidence.CheckResult, error) {
	if b.runs++; b.runs > 500 {
		return nil, fmt.Errorf("the search does not end")
	}
	return lists.Map(checks, func(c contract.Check) evidence.CheckResult {
		key := string(tree) + " " + string(c.Run)
		result := evidence.CheckResult{Name: c.Name, Status: evidence.Passed}
		if b.fails != nil && b.fails(c.Run, string(tree), b.times[key]) {
			result.Status = evidence.CheckFailed
		}
		b.times[key]++
		return result
	}), nil
}

// entries reads words such as "b<a+own": job b builds on a, and has the check "own" besides "test".
// After a check's name, "!" waives it and "*" says that the job has fixed it.
func entries(text string) []Entry {
	return lists.Map(strings.Fields(text), func(word string) Entry {
		head, own, _ := strings.Cut(word, "+")
		id, parents, _ := strings.Cut(head, "<")
		e := Entry{ID: contract.JobID(id), Paths: []change.Path{"file"}}
		for _, parent := range parents {
			e.Parents = append(e.Parents, contract.JobID(parent))
		}
		for _, name := range slices.DeleteFunc([]string{own, "test"}, func(name string) bool { return name == "" }) {
			check := contract.Check{Name: "check-1", Run: contract.Command(strings.TrimRight(name, "!*"))}
			if !e.has(check) {
				e.Checks = append(e.Checks, Check{check, strings.HasSuffix(name, "!"), strings.HasSuffix(name, "*"), check.Run != "test"})
			}
		}
		return e
	})
}

func (b *table) run(t *testing.T, given, queued string) Outcome {
	t.Helper()
	b.times = map[string]int{}
	q := Queue{Bench: b, Base: "/", BaseName: "main", Given: entries(given)}
	outcome, err := q.Run(t.Context(), entries(queued))
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

// summary words an outcome: the stack, and then each job that was left, with "!" if it is to be mended.
func summary(o Outcome) string {
	words := []string{strings.Join(lists.Map(o.Steps, func(s Step) string { return string(s.ID) }), "")}
	for _, l := range o.Left {
		words = append(words, fmt.Sprint(l.ID, ":", l.Reason, map[bool]string{true: "!"}[l.Mendable]))
	}
	if slices.ContainsFunc(o.Results, func(r evidence.CheckResult) bool { return r.Flaky }) {
		words = append(words, "flaky")
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

type rule = func(contract.Command, string, int) bool

// with fails a command on each tree that holds all of any set of letters.
func with(command contract.Command, sets ...string) rule {
	return func(c contract.Command, tree string, _ int) bool {
		return c == command && slices.ContainsFunc(sets, func(set string) bool { return holds(tree, set) })
	}
}

func without(command contract.Command, letter string) rule {
	return func(c contract.Command, tree string, _ int) bool { return c == command && !holds(tree, letter) }
}

// on fails everything on one tree, in the given runs there.
func on(tree string, runs ...int) rule {
	return func(_ contract.Command, t string, before int) bool { return t == tree && slices.Contains(runs, before) }
}

func either(rules ...rule) rule {
	return func(c contract.Command, tree string, before int) bool {
		return slices.ContainsFunc(rules, func(r rule) bool { return r(c, tree, before) })
	}
}

func TestRun(t *testing.T) {
	for _, tt := range []struct {
		name, given, queued string
		table
		want string
		runs int
	}{
		{"eight good jobs", "", "a b c d e f g h", table{}, "abcdefgh", 1},
		{"nothing", "", "", table{}, "", 0},
		{"parents go first", "", "c<b a b<a", table{}, "abc", 1},
		{"a conflict takes no run", "", "a b c<b", table{clashes: []string{"ab"}}, "a b:conflict! c:parent_left", 1},
		{"a parent that is not there", "", "b<a c", table{}, "c b:parent_left", 1},
		{"a parent that is given", "a", "b<a", table{}, "b", 1},
		{"two that break together", "", "a b c", table{fails: with("test", "ab")}, "ac b:checks_failed!", 6},
		{"a conflict with a bad job", "", "a b", table{clashes: []string{"ab"}, fails: with("test", "a")}, "b a:checks_failed!", 4},
		{"a red main", "", "a b<a c", table{fails: with("test", "/")}, "a:checks_failed b:checks_failed c:checks_failed", 3},
		{"main is red in one job's check", "", "a b+lint", table{fails: with("lint", "/")}, "a b:checks_failed", 4},
		{"main is red, and a job mends it", "", "a b+test*", table{fails: without("test", "b")}, "ab", 1},
		{"the mender goes first", "", "a b c+test*", table{fails: either(without("test", "c"), with("test", "b"))}, "ca b:checks_failed!", 5},
		{"a subset has its own checks", "", "a b+own* c", table{fails: either(without("own", "b"), with("test", "c"))}, "ab c:checks_failed!", 5},
		{"main is red beyond what a job mends", "", "a+test*", table{fails: with("test", "/")}, "a:checks_failed", 3},
		{"a job's own check no longer passes", "", "a+own* b", table{fails: with("own", "/")}, "b a:checks_failed!", 5},
		{"a given job's check holds", "g+old", "a b", table{fails: with("old", "a")}, "b a:checks_failed!", 5},
		{"all waive it", "", "a+test! b+test!", table{fails: with("test", "/")}, "ab", 1},
		{"one waives what it breaks", "", "a b+test!", table{fails: with("test", "b")}, "ab", 2},
		{"a waiver covers no other job", "", "a+test! b", table{fails: with("test", "b")}, "a b:checks_failed!", 4},
		{"a flake in the first run", "", "a b", table{fails: on("/ab", 0)}, "ab flaky", 5},
		{"one pass is not enough", "", "a", table{fails: on("/a", 0, 2)}, "a:checks_failed!", 4},
		{"a flake in the search", "", "a b", table{fails: either(on("/a", 0), with("test", "b"))}, "a b:checks_failed! flaky", 6},
		{"a flake on main", "", "a b", table{fails: either(on("/", 0), with("test", "b"))}, "a b:checks_failed!", 6},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := summary(tt.run(t, tt.given, tt.queued)); got != tt.want || tt.table.runs != tt.runs {
				t.Errorf("got %q in %d runs, want %q in %d", got, tt.table.runs, tt.want, tt.runs)
			}
		})
	}
}

func TestOneBadJobAmongEightTakesAtMostSevenRuns(t *testing.T) {
	const all = "abcdefgh"
	for bad := range strings.SplitSeq(all, "") {
		b := table{fails: with("test", bad)}
		want := strings.Replace(all, bad, "", 1) + " " + bad + ":checks_failed!"
		if got := summary(b.run(t, "", "a b c d e f g h")); got != want || b.runs > 7 {
			t.Errorf("got %q in %d runs, want %q", got, b.runs, want)
		}
	}
}

func TestTheStackHasPassedAndNoJobIsBlamedWithoutCause(t *testing.T) {
	const letters = "abcdefg"
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func(from string, n int) (set string) {
			for range n {
				set += string(from[random.IntN(len(from))])
			}
			return set
		}
		var words []string
		for i, id := range strings.Split(letters[:1+random.IntN(len(letters))], "") {
			if i > 0 && random.IntN(4) == 0 {
				id += "<" + some(letters[:i], 1)
			}
			words = append(words, id+[]string{"", "", "+lint", "+lint*", "+test*"}[random.IntN(5)])
		}
		truth := either(with("test", some(letters, 2), some(letters+"/", 2)), with("lint", some(letters+"/", 1+random.IntN(2))))
		flaky := seed%2 == 1
		b := table{clashes: []string{some(letters, 1) + "/", some(letters, 2)}, fails: func(c contract.Command, tree string, n int) bool {
			return truth(c, tree, n) || flaky && random.IntN(6) == 0
		}}
		o := b.run(t, "", strings.Join(words, " "))
		fail := func(what string) { t.Fatalf("seed %d, %v gave %q: %s", seed, words, summary(o), what) }
		if len(o.Steps)+len(o.Left) != len(words) {
			fail("a job is missing, or there twice")
		}
		for i, step := range o.Steps {
			if !lists.All(step.Parents, func(id contract.JobID) bool { return has(o.Steps[:i], id) }) {
				fail("a job has gone without its parent")
			}
			if slices.ContainsFunc(step.Checks, func(c Check) bool { return truth(c.Run, string(o.Tree), 0) }) {
				fail("a check fails on the stack")
			}
		}
		for _, l := range lists.Filter(o.Left, func(l Left) bool { return l.Reason == ChecksFailed && l.Mendable && !flaky }) {
			if !truth(l.Failed[0].Run, string(o.Tree)+string(l.ID), 0) {
				fail("a job is blamed, and passes with the stack")
			}
		}
	}
}
