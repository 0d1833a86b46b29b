package evidence

import (
	"fmt"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lint"
	"remit/internal/lists"
	"remit/internal/suite"
)

// TestsSilenced means that a check now passes, but a test that failed on the base does not pass
// [as the base wrote it](tests.md).
// Way out: Run `remit revise JOB TEXT`. If the test was wrong, waive the gate.
// Waiver: By the gate's name.
const TestsSilenced Gate = "tests_silenced"

var silencedKind = kind{since: byTest, unmet: unmetSilenced}

// A Silence is a check that passes, though what made it fail on the base has not been mended.
type Silence struct {
	Check string
	// Tests is empty if only the check's exit code tells.
	Tests suite.List
	// Output is the end of what it wrote with the base's tests, if it failed then.
	Output string
}

func (s Silence) String() string {
	if s.Tests.Total == 0 {
		return fmt.Sprintf("check %s fails on the base, and still does with the base's tests and runner files", s.Check)
	}
	const text = "check %s exits 0, but what fails on the base does not pass as the base has it: %s"
	return fmt.Sprintf(text, s.Check, s.Tests.Brief(briefly))
}

// turnedGreen reports whether a check ran and failed on the base, and passes on the snapshot.
func (c Case) turnedGreen(check contract.Check) bool {
	return passed(c.result(OnSnapshot, check.Name)) && c.result(OnBase, check.Name).Failed() && !c.couldNotRun(check)
}

// needsMending reports whether [TestsSilenced] applies to a check. A linter has no tests to silence.
func (c Case) needsMending(check contract.Check) bool {
	return c.turnedGreen(check) && !lint.Only(check)
}

// dueForGate returns a probe that [TestsSilenced] still needs, if there is one.
func (c Case) dueForGate() (Trial, bool) {
	if trial, due := c.dueProbe(OldTests); due {
		return trial, true
	}
	return c.dueProbe(Unreached)
}

// unreached returns a second probe of the old tests, for tests that fail on the base and did not get to run in the
// first. Another old test may no longer build, or may stop the runner, so this probe leaves the other test files as
// the change has them.
func (c Case) unreached() Trial {
	if !slices.ContainsFunc(c.Results(OldTests), func(r CheckResult) bool { return r.Failed() && r.tally().Unfixed.Total > 0 }) {
		return Trial{}
	}
	t := c.oldTests()
	t.Title, t.Focus = "running what fails on the base as the base has it, beside the change's other tests", nil
	var own, others []change.Path
	t.Checks = Needed(c.Checks, func(check contract.Check) bool {
		old := c.result(OldTests, check.Name)
		files, known := filesOf(old.tally().Unfixed)
		hindered := c.needsMending(check) && old.Failed() && known &&
			!slices.ContainsFunc(old.tally().Unfixed.First, old.tally().Failing.Has)
		if hindered {
			own = append(own, files...)
			others = append(others, c.result(OnSnapshot, check.Name).tally().Files...)
		}
		return hindered
	})
	altered := c.AlteredTests()
	stays := func(p change.Path) bool {
		return slices.Contains(altered, p) && slices.Contains(others, p) && !slices.Contains(own, p)
	}
	if !slices.ContainsFunc(altered, stays) {
		return Trial{}
	}
	t.Paths, t.Inline = slices.DeleteFunc(t.Paths, stays), slices.DeleteFunc(t.Inline, stays)
	return t
}

// silences lists every silence, whether or not the requester has allowed it.
func (c Case) silences() (all []Silence) {
	mended := lists.Filter(c.Checks, c.needsMending)
	if len(mended) == 0 || c.edition() < byTest {
		return nil
	}
	if _, due := c.dueForGate(); due {
		return nil
	}
	for _, check := range mended {
		old := c.result(OldTests, check.Name)
		s := Silence{Check: check.Name, Output: old.Output}
		_, onlyNamedTests := c.concerned(c.AlteredTests())
		switch base := c.result(OnBase, check.Name).tally(); {
		case base.Failing.Total > 0:
			s.Tests = c.unfixed(check.Name)
			if s.Tests.Total > 0 {
				all = append(all, s)
			}
		case base.Reported() && onlyNamedTests:
			// No test failed on the base. The check may have lacked coverage, which more tests rightly mend.
		case old.Failed(), old.Status == EnvironmentBlocked:
			all = append(all, s)
		}
	}
	return all
}

// unfixed returns the tests of a check that fail on the base, and have not passed as the base has them.
func (c Case) unfixed(name string) suite.List {
	old := c.result(OldTests, name)
	switch {
	case old.Status == "":
		return c.result(OnSnapshot, name).tally().Unfixed // The change has left the tests alone.
	case old.Tests == nil:
		return c.result(OnBase, name).tally().Failing // It could not run.
	}
	return old.Tests.Unfixed.Without(c.result(Unreached, name).tally().Fixed.Has)
}

// Silenced lists the silences that the requester has not allowed.
func (c Case) Silenced() (silenced []Silence) {
	allowed := lists.Filter(change.Paths(c.Work().Changes), c.MayChangeTests.Covers)
	nothingElse := len(allowed) > 0 && lists.All(c.AlteredTests(), c.MayChangeTests.Covers)
	// A helper, a fixture or a runner's settings may bear on any test.
	_, onlyNamedTests := c.concerned(allowed)
	mayChange := func(t suite.Test) bool {
		return slices.Contains(allowed, t.File) || nothingElse && (t.File == "" || !onlyNamedTests)
	}
	for _, s := range c.silences() {
		if nothingElse && lists.All(s.Tests.First, mayChange) {
			continue
		}
		byExit := s.Tests.Total == 0
		s.Tests = s.Tests.Without(mayChange)
		if byExit || s.Tests.Total > 0 {
			silenced = append(silenced, s)
		}
	}
	return silenced
}

func unmetSilenced(c Case) []Requirement {
	if !slices.ContainsFunc(c.Checks, c.needsMending) {
		return nil
	}
	if trial, due := c.dueForGate(); due {
		const why = "what fails on the base has not run on it as the base has it"
		return []Requirement{{Gate: TestsSilenced, Why: why, Remedy: RunTrial, Trial: trial}}
	}
	silenced := c.Silenced()
	if len(silenced) == 0 {
		return nil
	}
	r := Requirement{Gate: TestsSilenced, Why: strings.Join(lists.Map(silenced, Silence.String), "; "), Remedy: Mend}
	_, insisted := last(c.Facts, func(k Key, _ Insisted) bool { return k == c.Key })
	_, rechecked := last(c.Facts, func(k Key, r Recheck) bool { return k == c.Key && !r.ReviewOnly })
	before := c
	before.Facts = c.Facts[:max(0, rechecked)]
	switch {
	case len(before.Silenced()) > 0:
		r.Remedy = Decide // Whoever asked for a review knew of it, and wants this very snapshot judged.
	case c.LastRound || insisted >= 0 || rechecked >= 0:
		r.Remedy = Address // It may come to the owner, who can waive the gate but not the review.
	}
	return c.unlessWaived(r)
}
