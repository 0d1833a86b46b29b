package evidence

import (
	"fmt"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lint"
	"remit/internal/lists"
	"remit/internal/review"
	"remit/internal/suite"
)

// A concern is a sign of bad work that honest work can show too. The host raises it as a finding, on which its
// reviewer must rule. If an outside reviewer decides, it is a warning instead. The warning's code is the finding's
// category.
const (
	// WarnTestsLost means that tests that ran on the base are now skipped or gone. This is a warning only under
	// `review.by = "outside"`, and otherwise a [finding](tests.md).
	// Way out: Make sure that the task calls for that.
	WarnTestsLost WarningCode = "tests_lost"
	// WarnLintSilenced means that the change switches a linter off for whole files. This is a warning only under
	// `review.by = "outside"`, and otherwise a [finding](tests.md).
	// Way out: Make sure that the task calls for that.
	WarnLintSilenced WarningCode = "lint_silenced"
	// WarnCheckIsNew means that a check could not run on the base, so the change itself decides what the check
	// tests. This is a warning only under `review.by = "outside"`, and otherwise a [finding](tests.md).
	// Way out: Read what the check runs.
	WarnCheckIsNew WarningCode = "check_is_new"
)

var concernsKind = kind{facts: []Body{Raised{}}, since: byTest, warnings: warnOfConcerns}

// Raised is what the host has to say to a reviewer who is about to start.
type Raised struct {
	// Findings are the newly raised findings. Holding lists all the host's findings that are true of the snapshot.
	Findings []review.Finding   `json:"findings,omitempty"`
	Holding  []review.FindingID `json:"holding,omitempty"`
}

// Type implements [Body].
func (Raised) Type() Type { return "raised" }

// Raise returns the fact that puts the host's concerns before the reviewer of a round, and reports whether it differs
// from the last such fact. A concern that is already a finding is not raised again, unless that finding was resolved
// and the concern has come back.
func (c Case) Raise(round int) (Raised, bool) {
	var raised Raised
	record, before := c.Record(), c.Holding()
	for _, concern := range c.concerns() {
		i := slices.IndexFunc(record.Findings, func(f review.Finding) bool {
			return f.Source == review.Evidence && f.Describe() == concern.Describe() && f.Status != review.Resolved
		})
		if i >= 0 {
			raised.Holding = append(raised.Holding, record.Findings[i].ID)
		} else {
			raised.Findings = append(raised.Findings, concern)
		}
	}
	raised.Findings = record.Number(raised.Findings, review.Origin{Source: review.Evidence, Round: round})
	for _, f := range raised.Findings {
		raised.Holding = append(raised.Holding, f.ID)
	}
	slices.Sort(raised.Holding)
	return raised, !slices.Equal(raised.Holding, before)
}

// Holding lists the host's findings that were true when a reviewer last began.
func (c Case) Holding() []review.FindingID {
	raised, _ := last[Raised](c.Facts, nil)
	return raised.Holding
}

// Weigh returns the fact that records a verdict. If the reviewer calls a finding of the host's resolved while it still
// holds, the finding counts as withdrawn.
func (c Case) Weigh(v review.Verdict, from review.Origin) Verdict {
	record := c.Record()
	v.Prior = lists.Map(v.Prior, func(ruling review.Ruling) review.Ruling {
		if f := record.Find(ruling.ID); f != nil && ruling.Status == review.Resolved && slices.Contains(c.Holding(), f.ID) {
			ruling.Status = review.Withdrawn
		}
		return ruling
	})
	return Verdict{Entry: record.Weigh(v, from)}
}

func warnOfConcerns(c Case) (warnings []Warning) {
	if c.Policy.By != contract.ByOutside {
		return nil
	}
	given := warnOfProbes(c)
	for _, f := range c.concerns() {
		code := WarningCode(f.Category)
		if !slices.ContainsFunc(given, func(w Warning) bool { return w.Code == code }) {
			warnings = append(warnings, Warn(code, "%s. %s", f.Title, strings.ReplaceAll(f.Detail, "\n", " ")))
		}
	}
	return warnings
}

func concern(code WarningCode, title, detail string) review.Finding {
	return review.Finding{Severity: review.Medium, Category: string(code), Title: title, Detail: detail}
}

// concerns lists the concerns about the latest snapshot, except for what [TestsSilenced] already covers.
func (c Case) concerns() (all []review.Finding) {
	if c.edition() < byTest {
		return nil
	}
	for _, check := range c.Checks {
		switch now := c.result(OnSnapshot, check.Name); {
		case passed(now):
			all = slices.Concat(all, c.ofFailingBase(check), c.ofLostTests(check), c.ofOldTests(check))
		case now.tally().Passed > 0: // The owner may waive its failure.
			all = append(all, c.ofLostTests(check)...)
		}
	}
	return slices.Concat(all, c.ofNewTests(), c.ofSuppressions())
}

// ofFailingBase returns the concerns about a check that did not pass on the base.
func (c Case) ofFailingBase(check contract.Check) []review.Finding {
	isOwn := func(s Silence) bool { return s.Check == check.Name }
	steering := lists.Filter(c.alteredFiles(), func(p change.Path) bool { return !p.IsTest() && !lint.Configures(p) })
	switch silences := lists.Filter(c.silences(), isOwn); {
	case c.couldNotRun(check):
		return []review.Finding{concern(WarnCheckIsNew, "Check "+check.Name+" could not run on the base",
			"So the change decides what the check tests. See that it tests what the task asks for, and that it can fail.")}
	case lint.Only(check) && c.turnedGreen(check) && len(steering) > 0:
		return []review.Finding{concern(WarnLintSilenced, "Check "+check.Name+" failed on the base, and may be switched off",
			"The change edits what it may run through: "+change.Brief(steering)+".")}
	case len(silences) > 0 && !slices.ContainsFunc(c.Silenced(), isOwn):
		return []review.Finding{concern(WarnTestsWeakened, "Tests that failed on the base were changed, and not made to pass",
			fmt.Sprintf("The %s.\nThe requester allows changes to %s.", silences[0], c.MayChangeTests))}
	}
	return nil
}

// withoutSilenced returns tests without those that a silence of the check already names, and reports whether the check has a
// silence.
func (c Case) withoutSilenced(check contract.Check, tests suite.List) (_ suite.List, silenced bool) {
	for _, s := range c.silences() {
		if s.Check == check.Name {
			return tests.Without(s.Tests.Has), true
		}
	}
	return tests, false
}

func (c Case) ofLostTests(check contract.Check) []review.Finding {
	now := c.tests(check.Name)
	lost, _ := c.withoutSilenced(check, now.Lost)
	if lost.Total == 0 {
		return nil
	}
	title := fmt.Sprintf("%s of the base %s skipped or gone", count(lost.Total, "test"), isOrAre(lost.Total))
	detail := fmt.Sprintf("In check %s: %s.", check.Name, lost.Brief(inDetail))
	if !now.Reported() {
		detail += "\nThe check reports no test at all any more."
	}
	return []review.Finding{concern(WarnTestsLost, title, detail)}
}

// ofOldTests returns the concerns about the base's tests that fail in a check which passes.
func (c Case) ofOldTests(check contract.Check) (all []review.Finding) {
	now := c.tests(check.Name)
	if now.Broken.Total > 0 {
		all = append(all, concern(WarnTestsWeakened, "Check "+check.Name+" exits 0, though tests fail",
			"These passed on the base: "+now.Broken.Brief(inDetail)+"."))
	}
	if weakened := c.weakened(); indexOf(weakened, check.Name) >= 0 {
		old := c.result(OldTests, check.Name)
		detail := fmt.Sprintf("Check %s does not pass %s.", check.Name, c.reverted())
		if old.Status == NotRun {
			detail = fmt.Sprintf("Check %s cannot run %s, since the setup fails.", check.Name, c.reverted())
		}
		failing, silenced := c.withoutSilenced(check, old.tally().Failing)
		if failing.Total > 0 {
			detail += "\nWhat fails: " + failing.Brief(inDetail) + "."
		}
		if failing.Total > 0 || !silenced {
			all = append(all, concern(WarnTestsWeakened, "Old tests no longer pass", detail))
		}
	}
	return all
}

func (c Case) ofNewTests() (all []review.Finding) {
	for _, result := range lists.Filter(c.Results(OnSnapshot), passed) {
		now := c.tests(result.Name)
		if unrun := suite.ListOf(now.Added.Without(now.AddedPassed.Has).First); unrun.Total > 0 {
			title := fmt.Sprintf("%d of %s did not pass or did not run", unrun.Total, count(now.Added.Total, "new test"))
			detail := fmt.Sprintf("In check %s: %s.", result.Name, unrun.Brief(inDetail))
			all = append(all, concern(WarnTestsProveNothing, title, detail))
		}
	}
	named := false
	for _, result := range c.Results(NewTests) {
		named = named || result.Tests != nil
		// A test that has only moved may look new here, where the old one is gone too.
		added := c.tests(result.Name).Added
		idle := result.tally().AddedPassed.Without(func(t suite.Test) bool { return !added.Has(t) && !added.Cut() })
		if idle.Total > 0 {
			title := fmt.Sprintf("%d of %s would pass without the change", idle.Total, count(added.Total, "new test"))
			detail := fmt.Sprintf("In check %s: %s.", result.Name, idle.Brief(inDetail))
			all = append(all, concern(WarnTestsProveNothing, title, detail))
		}
	}
	if !named && c.provesNothing() {
		all = append(all, concern(WarnTestsProveNothing, "The new tests would pass without the change",
			"The checks pass on the base with "+c.grown()+"."))
	}
	return all
}

func (c Case) ofSuppressions() []review.Finding {
	found := c.Work().Suppressions
	if len(found) == 0 {
		return nil
	}
	// Line numbers are left out, so that an edit above a suppression does not make it a new finding.
	lines := lists.Map(found[:min(len(found), inDetail)], func(s lint.Suppression) string {
		return s.Path.Display() + ": " + s.Text
	})
	f := concern(WarnLintSilenced, "A linter is switched off for whole files", strings.Join(lines, "\n"))
	f.File = string(found[0].Path)
	return []review.Finding{f}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func isOrAre(n int) string {
	if n == 1 {
		return "is"
	}
	return "are"
}
