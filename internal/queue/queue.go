// Package queue is a merge queue. It stacks changes on a base, and finds those that
// pass their checks together in as few runs as it can. A [Bench] does its I/O.
package queue

import (
	"context"
	"fmt"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
)

// An Entry is one job's change.
type Entry struct {
	ID contract.JobID
	// Parents must be in the stack before it.
	Parents []contract.JobID
	Paths   []change.Path
	Checks  []Check
}

// A Check is one check of an entry, with what the entry's job has shown about it.
type Check struct {
	contract.Check
	// Waived is true if the owner has let it fail.
	Waived bool
	// Fixed is true if it took the change to make the check pass. Own is true if the check is the job's, and
	// not the project's.
	Fixed, Own bool
}

// A Bench merges and tests for a [Queue].
type Bench interface {
	// Stack returns tree with a job's change, or else the paths that conflict.
	Stack(ctx context.Context, tree change.Tree, id contract.JobID) (change.Tree, []change.Path, error)
	// Check returns a result for each check. The title says what the run is for.
	Check(ctx context.Context, title string, tree change.Tree, checks []contract.Check) ([]evidence.CheckResult, error)
}

// A Queue remembers what each check has given on each tree, from one [Queue.Run] to the next.
type Queue struct {
	Bench Bench
	// Base is the tree to stack on, and BaseName is what people call it.
	Base     change.Tree
	BaseName string
	// Given are the entries whose changes are in Base already. Their checks must go on passing.
	Given []Entry

	seen map[runKey][]evidence.CheckResult
}

// An Outcome is a stack that has passed, and what was left out of it.
type Outcome struct {
	// Steps are in order, and Tree is the base with them all.
	Steps []Step
	Tree  change.Tree
	// Results are the results of the checks on Tree. Any that did not pass was waived.
	Results []evidence.CheckResult
	Left    []Left
}

// A Step is an entry of a stack, with the tree that it leads to. If the change was there already, the tree is
// that of the step before.
type Step struct {
	Entry
	Tree change.Tree
}

// A Reason says why a job was left out. Reasons are part of the public interface.
type Reason string

// The reasons. NotReady is for a job that never became an entry.
const (
	NotReady     Reason = "not_ready"
	Conflict     Reason = "conflict"
	ChecksFailed Reason = "checks_failed"
	ParentLeft   Reason = "parent_left"
)

// Left is a job that is not in the stack.
type Left struct {
	ID     contract.JobID
	Reason Reason
	Detail string
	// Mendable is true if the job's builder can remove the cause.
	Mendable bool
	// Failed has the checks that did not pass with it, and Results what they gave.
	Failed  []contract.Check
	Results []evidence.CheckResult
}

// Run stacks entries, and runs all their checks once. Only after a failure does it
// try the base alone, and then search for the first entry that breaks the stack.
func (q *Queue) Run(ctx context.Context, entries []Entry) (Outcome, error) {
	if q.seen == nil {
		q.seen = map[runKey][]evidence.CheckResult{}
	}
	s := &search{Queue: q, pending: inOrder(entries), stacked: map[stackKey]stackResult{}}
	s.checks = checksOf(slices.Concat(q.Given, s.pending))
	for {
		all, unplaced, err := s.stack(ctx, s.good, s.pending)
		if err != nil {
			return Outcome{}, err
		}
		failed, err := s.failures(ctx, all, "together")
		if err != nil {
			return Outcome{}, err
		}
		if len(failed) == 0 {
			return Outcome{Steps: all, Tree: s.top(all), Results: s.results(all), Left: append(s.left, unplaced...)}, nil
		}
		if err := s.narrow(ctx, all, failed); err != nil {
			return Outcome{}, err
		}
	}
}

// A search is one run of a queue. Each entry is good, pending or left.
type search struct {
	*Queue
	// checks has each command of all the entries once, under a unique name.
	checks  []contract.Check
	good    []Step
	pending []Entry
	left    []Left
	// red lists the checks that do not pass on the base, once that has been tried.
	red       []contract.Check
	triedBase bool
	stacked   map[stackKey]stackResult
}

// narrow makes progress after a stack has failed: it tests the base, leaves entries out, or finds a flake.
func (s *search) narrow(ctx context.Context, all []Step, failed []contract.Check) error {
	if !s.triedBase {
		return s.tryBase(ctx)
	}
	if unfixed := s.unfixed(all, failed); len(unfixed) > 0 && len(all) > len(s.good) {
		return s.leaveForBase(ctx, unfixed)
	}
	// Bisect: all[:passing] passes, and all[:failing] does not.
	passing, failing := min(len(s.good), len(all)-1), len(all)
	for failing-passing > 1 {
		middle := (passing + failing) / 2
		switch failed, err := s.failures(ctx, all[:middle], "to find what breaks them"); {
		case err != nil:
			return err
		case len(failed) == 0:
			passing = middle
		default:
			failing = middle
		}
	}
	failed, err := s.confirmedFailures(ctx, all[:failing])
	if err != nil {
		return err
	}
	if len(failed) == 0 {
		passing = failing // It was a flake.
	} else {
		s.blame(all[:failing], failed)
	}
	s.good = all[:passing]
	s.pending = lists.Filter(s.pending, func(e Entry) bool { return !has(s.good, e.ID) })
	return nil
}

// tryBase finds the red checks. It then moves to the front each entry that fixes or waives a red check that
// other entries need, since no stack can pass without that entry.
func (s *search) tryBase(ctx context.Context) (err error) {
	s.triedBase = true
	if s.red, err = s.try(ctx, "checking "+s.BaseName+" alone", s.Base, s.checks); err != nil {
		return err
	}
	all := slices.Concat(s.Given, s.pending)
	needed := lists.Filter(s.red, func(c contract.Check) bool {
		return slices.ContainsFunc(all, func(e Entry) bool { return e.has(c) && !e.answersFor(c) })
	})
	first := lists.Filter(s.pending, func(e Entry) bool { return slices.ContainsFunc(needed, e.answersFor) })
	s.pending = withAncestors(append(first, s.pending...), s.pending)
	return nil
}

// unfixed returns those of a stack's failed checks that are red, and that no entry of the stack fixes.
func (s *search) unfixed(stack []Step, failed []contract.Check) []contract.Check {
	return lists.Filter(failed, func(c contract.Check) bool {
		return s.isRed(c) && !slices.ContainsFunc(stack, func(step Step) bool { return step.fixes(c) })
	})
}

func (s *search) isRed(c contract.Check) bool { return slices.ContainsFunc(s.red, sameAs(c)) }

// leaveForBase leaves out each pending entry that needs a check which keeps failing on the base. The entries
// are not blamed for it.
func (s *search) leaveForBase(ctx context.Context, unfixed []contract.Check) error {
	confirmed, err := s.confirm(ctx, s.Base, s.checks, unfixed)
	if err != nil {
		return err
	}
	if len(confirmed) < len(unfixed) { // A flake has made the base look red.
		s.red = lists.Filter(s.red, func(c contract.Check) bool { return !s.passes(s.Base, c) })
		return nil
	}
	for _, e := range s.pending {
		needed := lists.Filter(unfixed, func(c contract.Check) bool {
			has := func(e Entry) bool { return e.has(c) }
			return has(e) || slices.ContainsFunc(slices.Concat(s.Given, entriesOf(s.good)), has)
		})
		if len(needed) > 0 {
			s.leave(s.forBase(e.ID, needed))
		}
	}
	return nil
}

func (s *search) forBase(id contract.JobID, red []contract.Check) Left {
	results := s.latest(s.Base, red)
	detail := fmt.Sprintf("%s on %s itself, so no job is to blame", phrase(results), s.BaseName)
	return Left{ID: id, Reason: ChecksFailed, Detail: detail, Failed: red, Results: results}
}

// blame leaves out the last entry of a stack that passes without it.
func (s *search) blame(stack []Step, failed []contract.Check) {
	last, below := stack[len(stack)-1], stack[:len(stack)-1]
	// A job's own check may be meant to fail without it.
	baseFault := func(c contract.Check) bool {
		own, _ := last.find(c)
		return s.isRed(c) && !s.passes(s.top(below), c) && (!own.Fixed || !own.Own)
	}
	if lists.All(failed, baseFault) {
		s.leave(s.forBase(last.ID, failed))
		return
	}
	results := s.latest(last.Tree, failed)
	for i, c := range failed {
		if results[i].Status == evidence.EnvironmentBlocked && !s.isRed(c) {
			results[i].Status = evidence.CheckFailed // It ran on the base, so the change broke it.
		}
	}
	detail := fmt.Sprintf("%s with it on %s", phrase(results), s.describe(below))
	if len(below) == 0 && slices.ContainsFunc(failed, s.isRed) {
		detail += ", and does not pass there without it either"
	}
	s.leave(Left{ID: last.ID, Reason: ChecksFailed, Detail: detail, Mendable: true, Failed: failed, Results: results})
}

func (s *search) leave(l Left) {
	s.left = append(s.left, l)
	s.pending = lists.Filter(s.pending, func(e Entry) bool { return e.ID != l.ID })
}

// describe names the base with some steps.
func (s *search) describe(steps []Step) string {
	if len(steps) == 0 {
		return s.BaseName
	}
	return s.BaseName + " and " + jobs(lists.Map(steps, func(step Step) contract.JobID { return step.ID }))
}

func jobs(ids []contract.JobID) string {
	names := lists.Brief(lists.Map(ids, func(id contract.JobID) string { return string(id) }))
	if len(ids) == 1 {
		return "job " + names
	}
	return "jobs " + names
}

func phrase(results []evidence.CheckResult) string {
	return lists.Brief(lists.Map(results, func(r evidence.CheckResult) string {
		if r.Status == evidence.NotRun {
			return "check " + r.Name + " could not be set up"
		}
		return "check " + r.Name + " " + r.Status.Phrase()
	}))
}
