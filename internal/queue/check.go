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

// sameAs returns a predicate for the checks that run the same command as c. Jobs may name it differently.
func sameAs(c contract.Check) func(contract.Check) bool { return c.RunsAs }

func (e Entry) find(c contract.Check) (Check, bool) {
	i := slices.IndexFunc(e.Checks, func(own Check) bool { return own.RunsAs(c) })
	if i < 0 {
		return Check{}, false
	}
	return e.Checks[i], true
}

func (e Entry) has(c contract.Check) bool {
	_, found := e.find(c)
	return found
}

func (e Entry) fixes(c contract.Check) bool {
	own, _ := e.find(c)
	return own.Fixed
}

func (e Entry) waives(c contract.Check) bool {
	own, _ := e.find(c)
	return own.Waived
}

func (e Entry) answersFor(c contract.Check) bool { return e.fixes(c) || e.waives(c) }

// checksOf returns the checks of entries, each command once and with the longest timeout that any entry gives
// it.
func checksOf(entries []Entry) (all []contract.Check) {
	for _, e := range entries {
		for _, c := range e.Checks {
			if i := slices.IndexFunc(all, sameAs(c.Check)); i >= 0 {
				all[i].Timeout = max(all[i].Timeout, c.Timeout)
				continue
			}
			if slices.ContainsFunc(all, func(other contract.Check) bool { return other.Name == c.Name }) {
				c.Name += "@" + string(e.ID)
			}
			all = append(all, c.Check)
		}
	}
	return all
}

// checksFor returns the checks that belong to the jobs of a stack, or to those that are in the base already.
func (s *search) checksFor(stack []Step) []contract.Check {
	members := slices.Concat(s.Given, entriesOf(stack))
	return lists.Filter(s.checks, func(c contract.Check) bool {
		return slices.ContainsFunc(members, func(e Entry) bool { return e.has(c) })
	})
}

// failures returns the checks that do not pass on a stack, and are not waived. A stack that changes nothing is
// not tested.
func (s *search) failures(ctx context.Context, stack []Step, purpose string) (failed []contract.Check, err error) {
	tree := s.top(stack)
	if tree == s.Base {
		return nil, nil
	}
	title := fmt.Sprintf("checking %s %s", s.describe(stack), purpose)
	unpassed, err := s.try(ctx, title, tree, s.checksFor(stack))
	if err != nil {
		return nil, err
	}
	for _, c := range unpassed {
		waived, err := s.waived(ctx, stack, c)
		if err != nil {
			return nil, err
		}
		if !waived {
			failed = append(failed, c)
		}
	}
	return failed, nil
}

// confirmedFailures is like [search.failures], but returns only the checks that fail a second time.
func (s *search) confirmedFailures(ctx context.Context, stack []Step) ([]contract.Check, error) {
	failed, err := s.failures(ctx, stack, "together")
	if err != nil {
		return nil, err
	}
	return s.confirm(ctx, s.top(stack), s.checksFor(stack), failed)
}

// waived reports whether the owner has let a check fail on a stack. If only some of the jobs with that check
// have a waiver, the check must fail with those jobs alone: a waiver does not cover another job's fault.
func (s *search) waived(ctx context.Context, stack []Step, c contract.Check) (bool, error) {
	members := entriesOf(stack)
	holders := lists.Filter(slices.Concat(s.Given, members), func(e Entry) bool { return e.has(c) })
	waives := func(e Entry) bool { return e.waives(c) }
	if !slices.ContainsFunc(holders, waives) || lists.All(holders, waives) {
		return slices.ContainsFunc(holders, waives), nil
	}
	alone, _, err := s.stack(ctx, nil, withAncestors(lists.Filter(members, waives), members))
	if err != nil {
		return false, err
	}
	title := fmt.Sprintf("seeing whether the waiver of %s still applies", c.Name)
	unpassed, err := s.try(ctx, title, s.top(alone), evidence.Needed(s.checksFor(stack), sameAs(c)))
	return slices.ContainsFunc(unpassed, sameAs(c)), err
}

// A runKey identifies the runs of one command on one tree.
type runKey struct {
	tree change.Tree
	run  contract.Command
	dir  change.Path
}

func (s *search) history(tree change.Tree, c contract.Check) []evidence.CheckResult {
	return s.seen[runKey{tree, c.Run, c.Dir}]
}

func passed(r evidence.CheckResult) bool { return r.Status == evidence.Passed }

// passes reports whether a check counts as passing on a tree: its only run has passed, or its last two have.
func (s *search) passes(tree change.Tree, c contract.Check) bool {
	runs := s.history(tree, c)
	return len(runs) > 0 && lists.All(runs[max(0, len(runs)-2):], passed)
}

// try returns the checks that do not pass on a tree. It first runs those that have never run there.
func (s *search) try(
	ctx context.Context, title string, tree change.Tree, checks []contract.Check,
) ([]contract.Check, error) {
	unrun := evidence.Needed(checks, func(c contract.Check) bool { return len(s.history(tree, c)) == 0 })
	if err := s.run(ctx, title, tree, unrun); err != nil {
		return nil, err
	}
	return lists.Filter(checks, func(c contract.Check) bool { return !s.passes(tree, c) }), nil
}

// confirm returns those of failed that are not flaky. It reruns each until it has failed twice, or passed
// twice in a row. set is the whole set of checks that failed is a part of.
func (s *search) confirm(
	ctx context.Context, tree change.Tree, set, failed []contract.Check,
) ([]contract.Check, error) {
	inDoubt := func(c contract.Check) bool {
		failures := len(s.history(tree, c)) - len(lists.Filter(s.history(tree, c), passed))
		return slices.ContainsFunc(failed, sameAs(c)) && failures < 2 && !s.passes(tree, c)
	}
	for title := "running what failed once more"; slices.ContainsFunc(failed, inDoubt); {
		if err := s.run(ctx, title, tree, evidence.Needed(set, inDoubt)); err != nil {
			return nil, err
		}
		title = "repeating a pass that followed a failure"
	}
	return lists.Filter(failed, func(c contract.Check) bool { return !s.passes(tree, c) }), nil
}

func (s *search) run(ctx context.Context, title string, tree change.Tree, checks []contract.Check) error {
	if len(checks) == 0 {
		return nil
	}
	results, err := s.Bench.Check(ctx, title, tree, checks)
	if err != nil {
		return err
	}
	for i, c := range checks {
		s.seen[runKey{tree, c.Run, c.Dir}] = append(s.history(tree, c), results[i])
	}
	return nil
}

// latest returns the result that counts for each check on a tree. Every check must have run there.
func (s *search) latest(tree change.Tree, checks []contract.Check) []evidence.CheckResult {
	return lists.Map(checks, func(c contract.Check) evidence.CheckResult {
		runs, passes := s.history(tree, c), s.passes(tree, c)
		alike := lists.Filter(runs, func(r evidence.CheckResult) bool { return passed(r) == passes })
		result := alike[len(alike)-1]
		result.Name, result.Flaky = c.Name, passes && len(alike) < len(runs)
		return result
	})
}

// results returns the results of a stack's checks, or none if the stack changes nothing.
func (s *search) results(stack []Step) []evidence.CheckResult {
	if s.top(stack) == s.Base {
		return nil
	}
	return s.latest(s.top(stack), s.checksFor(stack))
}
