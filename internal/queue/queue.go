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

// A Check is one of an entry's, with what it gave in that job.
type Check struct {
	contract.Check
	// Waived is true if the owner has let it fail.
	Waived bool
	// Fixed is true if it took the change to make it pass, and Own if it is the job's and not the project's.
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
	// Given are in Base already, and their checks must go on passing.
	Given []Entry

	seen map[sighting][]evidence.CheckResult
}

// An Outcome is a stack that has passed, and what was left out of it.
type Outcome struct {
	// Steps are in order, and Tree is the base with them all.
	Steps []Step
	Tree  change.Tree
	// Results are those on Tree. One that did not pass was waived.
	Results []evidence.CheckResult
	Left    []Left
}

// A Step is an entry of a stack, with the tree that it leads to.
// That is the one before it, if the change was there already.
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
	// Mendable is true if its builder can do something about that.
	Mendable bool
	// Failed has the checks that did not pass with it, and Results what they gave.
	Failed  []contract.Check
	Results []evidence.CheckResult
}

// Run stacks entries, and runs all their checks once. Only after a failure does it
// try the base alone, and then search for the first entry that breaks the stack.
func (q *Queue) Run(ctx context.Context, entries []Entry) (Outcome, error) {
	if q.seen == nil {
		q.seen = map[sighting][]evidence.CheckResult{}
	}
	s := &search{Queue: q, pending: inOrder(entries), stacked: map[placing]placed{}}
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
	// checks has each command of all the entries once, under a name of its own.
	checks  []contract.Check
	good    []Step
	pending []Entry
	left    []Left
	// red lists the checks that do not pass on the base, once that has been tried.
	red       []contract.Check
	triedBase bool
	stacked   map[placing]placed
}

// narrow learns something from a stack that fails: it tries the base, or leaves an entry out.
func (s *search) narrow(ctx context.Context, all []Step, failed []contract.Check) error {
	if !s.triedBase {
		return s.tryBase(ctx)
	}
	if hopeless := s.unmended(all, failed); len(hopeless) > 0 && len(all) > len(s.good) {
		return s.leaveForBase(ctx, hopeless)
	}
	// The first passing steps pass, and the first failing ones do not.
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

// tryBase finds the red checks. Whatever mends or waives one that others need goes
// first, since no stack without it can pass.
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

// unmended returns those of a stack's failed checks that are red, and that none of it sets out to mend.
func (s *search) unmended(stack []Step, failed []contract.Check) []contract.Check {
	return lists.Filter(failed, func(c contract.Check) bool {
		return s.isRed(c) && !slices.ContainsFunc(stack, func(step Step) bool { return step.fixes(c) })
	})
}

func (s *search) isRed(c contract.Check) bool { return slices.ContainsFunc(s.red, sameAs(c)) }

// leaveForBase leaves out, and does not blame, each pending entry that needs a check which the base keeps failing.
func (s *search) leaveForBase(ctx context.Context, hopeless []contract.Check) error {
	confirmed, err := s.confirm(ctx, s.Base, s.checks, hopeless)
	if err != nil {
		return err
	}
	if len(confirmed) < len(hopeless) { // A flake has made the base look red.
		s.red = lists.Filter(s.red, func(c contract.Check) bool { return !s.passes(s.Base, c) })
		return nil
	}
	for _, e := range s.pending {
		needed := lists.Filter(hopeless, func(c contract.Check) bool {
			return e.has(c) || slices.ContainsFunc(slices.Concat(s.Given, entriesOf(s.good)), func(o Entry) bool { return o.has(c) })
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
