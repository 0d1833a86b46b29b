package evidence

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lint"
	"remit/internal/lists"
	"remit/internal/suite"
)

// TestsSilenced is unmet if a check has gone from red to green, and what failed on the
// base does not pass in the form that the base has it. The owner can waive it by this name.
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

// nothingToRun matches how the usual tools say that what they were to run is not there.
var nothingToRun = regexp.MustCompile(`(?i)no rule to make target|no makefile found|does not contain recipe|` +
	`missing script|no test specified|could not (find|read) .?(Cargo\.toml|package\.json|')|no test target named|` +
	`no tests? (files )?(ran|found)|(^|[\n=] ?)\d+ deselected in|` +
	`file or directory not found|start directory is not importable|` +
	`(cannot|can't) open .*no such file|directory (not found|prefix .* does not contain)|matched no packages`)

// couldNotRun reports whether a check had nothing to run on the base, as when the task is to write it.
func (c Case) couldNotRun(check contract.Check) bool {
	base := c.result(OnBase, check.Name)
	if !base.Failed() {
		return base.Status == EnvironmentBlocked || base.Status == NotRun
	}
	return !base.tally().Reported() && (nothingToRun.MatchString(base.Output) || c.namesNewHarness(check))
}

// namesNewHarness reports whether a check's command names a test or a script that the change adds.
func (c Case) namesNewHarness(check contract.Check) bool {
	added := c.addedHarness()
	return slices.ContainsFunc(slices.Concat(check.Run.Calls()...), func(word string) bool {
		module := strings.ReplaceAll(word, ".", "/") + ".py"
		return slices.Contains(added, change.Path(path.Join(string(check.Dir), word))) ||
			slices.Contains(added, change.Path(path.Join(string(check.Dir), module)))
	})
}

// turnedGreen reports whether a check ran and failed on the base, and passes on the snapshot.
func (c Case) turnedGreen(check contract.Check) bool {
	return passed(c.result(OnSnapshot, check.Name)) && c.result(OnBase, check.Name).Failed() && !c.couldNotRun(check)
}

// needsMending reports whether the gate is about a check. A linter has no tests to silence.
func (c Case) needsMending(check contract.Check) bool {
	return c.turnedGreen(check) && !lint.Only(check)
}

// silences lists every silence, whether or not the requester has allowed it.
func (c Case) silences() (all []Silence) {
	for _, check := range lists.Filter(c.Checks, c.needsMending) {
		if _, due := c.dueProbe(OldTests); due || c.edition() < byTest {
			return nil
		}
		old := c.result(OldTests, check.Name)
		s := Silence{Check: check.Name, Output: old.Output}
		_, onlyNamedTests := c.concerned(c.AlteredTests())
		switch base := c.result(OnBase, check.Name).tally(); {
		case base.Failing.Total > 0:
			if s.Tests = c.unfixed(c.result(OnSnapshot, check.Name), old); s.Tests.Total > 0 {
				all = append(all, s)
			}
		case base.Reported() && onlyNamedTests:
			// No test failed, and more of them are how to mend a lack of coverage.
		case old.Failed(), old.Status == EnvironmentBlocked:
			all = append(all, s)
		}
	}
	return all
}

// unfixed returns the base's failing tests that have not passed as the base has them,
// given a check's results on the snapshot and with the old tests.
func (c Case) unfixed(now, old CheckResult) suite.List {
	switch old.Status {
	case "":
		return now.tally().Unfixed // The change has left the tests alone.
	case NotRun:
		old.Tests = &suite.Tally{Unfixed: c.result(OnBase, now.Name).tally().Failing}
	}
	// A test cannot run while another old one beside it no longer builds.
	// If its own file is as it was, its result on the snapshot is the one that counts.
	altered, then := c.AlteredTests(), old.tally()
	return then.Unfixed.Without(func(t suite.Test) bool {
		unbuilt := t.Name != "" && !passed(old) && (!then.Reported() || then.Failing.Has(suite.Test{Suite: t.Suite}))
		return unbuilt && now.tally().Fixed.Has(t) && t.File != "" && !slices.Contains(altered, t.File)
	})
}

// Silenced lists the silences that the requester has not allowed.
func (c Case) Silenced() []Silence {
	changed := change.Paths(c.Work().Changes)
	allowed := lists.Filter(changed, c.MayChangeTests.Covers)
	if len(allowed) > 0 && lists.All(c.AlteredTests(), c.MayChangeTests.Covers) {
		return nil
	}
	var silenced []Silence
	for _, s := range c.silences() {
		byExit := s.Tests.Total == 0
		s.Tests = s.Tests.Without(func(t suite.Test) bool { return slices.Contains(allowed, t.File) })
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
	if trial, due := c.dueProbe(OldTests); due {
		const why = "what fails on the base has not run on it as the base has it"
		return []Requirement{{Gate: TestsSilenced, Why: why, Remedy: RunTrial, Trial: trial}}
	}
	silenced := c.Silenced()
	if len(silenced) == 0 {
		return nil
	}
	r := Requirement{Gate: TestsSilenced, Why: strings.Join(lists.Map(silenced, Silence.String), "; "), Remedy: Mend}
	_, insisted := last(c.Facts, func(k Key, _ Insisted) bool { return k == c.Key })
	_, rechecked := last(c.Facts, func(k Key, _ Recheck) bool { return k == c.Key })
	if c.LastRound || insisted >= 0 || rechecked >= 0 {
		r.Remedy = Address // It may come to the owner, who can waive the gate but not the review.
	}
	return c.unlessWaived(r)
}
