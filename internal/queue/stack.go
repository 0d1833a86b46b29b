package queue

import (
	"context"
	"fmt"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lists"
)

// A stackKey is a job's change on a tree, and a stackResult is what [Bench.Stack] returned for it.
type (
	stackKey struct {
		tree change.Tree
		id   contract.JobID
	}
	stackResult struct {
		tree      change.Tree
		conflicts []change.Path
	}
)

// stack puts entries on top of steps. It returns the longer stack, and the entries that could not go on it.
func (s *search) stack(ctx context.Context, steps []Step, entries []Entry) (_ []Step, unplaced []Left, err error) {
	steps = slices.Clip(steps)
	for _, e := range entries {
		missing := lists.Filter(e.Parents, func(id contract.JobID) bool {
			return !has(steps, id) && !slices.ContainsFunc(s.Given, func(given Entry) bool { return given.ID == id })
		})
		if len(missing) > 0 {
			detail := fmt.Sprintf("it builds on %s, and cannot go without that", jobs(missing))
			unplaced = append(unplaced, Left{ID: e.ID, Reason: ParentLeft, Detail: detail})
			continue
		}
		at := stackKey{s.top(steps), e.ID}
		p, known := s.stacked[at]
		if !known {
			if p.tree, p.conflicts, err = s.Bench.Stack(ctx, at.tree, e.ID); err != nil {
				return nil, nil, err
			}
			s.stacked[at] = p
		}
		if len(p.conflicts) > 0 {
			unplaced = append(unplaced, s.conflicted(e, steps, p.conflicts))
		} else {
			steps = append(steps, Step{e, p.tree})
		}
	}
	return steps, unplaced, nil
}

func (s *search) conflicted(e Entry, below []Step, paths []change.Path) Left {
	others := lists.Filter(below, func(step Step) bool {
		touches := slices.ContainsFunc(paths, func(p change.Path) bool { return slices.Contains(step.Paths, p) })
		return touches && !slices.Contains(e.Parents, step.ID)
	})
	detail := fmt.Sprintf("it conflicts in %s with %s", change.Brief(paths), s.describe(others))
	return Left{ID: e.ID, Reason: Conflict, Detail: detail, Mendable: true}
}

// top returns the tree of a stack.
func (s *search) top(steps []Step) change.Tree {
	if len(steps) == 0 {
		return s.Base
	}
	return steps[len(steps)-1].Tree
}

func has(steps []Step, id contract.JobID) bool {
	return slices.ContainsFunc(steps, func(step Step) bool { return step.ID == id })
}

func entriesOf(steps []Step) []Entry {
	return lists.Map(steps, func(step Step) Entry { return step.Entry })
}

// inOrder returns entries with each parent before its children, and otherwise as they were.
func inOrder(entries []Entry) []Entry { return withAncestors(entries, entries) }

// withAncestors returns each of wanted once, after those of its ancestors that are among all.
func withAncestors(wanted, all []Entry) []Entry {
	id := func(e Entry) contract.JobID { return e.ID }
	return lists.ParentsFirst(wanted, all, id, func(e Entry) []contract.JobID { return e.Parents })
}
