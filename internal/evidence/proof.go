package evidence

import (
	"fmt"
	"io/fs"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lint"
	"remit/internal/lists"
	"remit/internal/review"
	"remit/internal/suite"
)

var proofKind = kind{unmet: unmetProofs}

// RefusesAsProof says why a file may not be part of a proof, or is empty.
// The host runs only the mission's own checks, so a proof may not steer those.
func (c Case) RefusesAsProof(p change.Path) string {
	switch {
	case len(c.Checks) == 0:
		return "the job has no check that could run it"
	case !fs.ValidPath(string(p)) || p.InGit():
		return "it is no path from the repository's root"
	case c.steers(p) || lint.Configures(p) || p.Named(manifests):
		return "it configures a runner"
	case !p.IsTest() || contract.Protected.Covers(p):
		return "it is no test file"
	}
	return ""
}

// manifests are what runners read their settings from, in a directory of tests too.
var manifests = []string{
	"package.json", "pyproject.toml", "setup.cfg", "go.mod", "go.work", "Cargo.toml", "pom.xml", "*.gradle*",
	"*.config.*", "*.setup.*", "mocha.opts", "sitecustomize.py", "*.pth",
}

// unmetProofs asks for the proof of each open finding to run once. A proof that has reproduced its finding runs again
// on each later snapshot, before the review.
func unmetProofs(c Case) (unmet []Requirement) {
	for _, f := range c.Record().Open() {
		if f.Proof.Tree == "" || c.waived(FindingsOpen, string(f.ID)) {
			continue
		}
		ofIt := func(_ Key, r Run) bool { return r.Finding == f.ID }
		latest, ever := last(c.Facts, ofIt)
		_, here := last(c.sinceRecheck(), func(k Key, r Run) bool { return k == c.Key && ofIt(k, r) })
		reproduced := latest.Reproduced
		if len(reproduced) == 0 {
			reproduced = latest.failing().First
		}
		if here < 0 && (ever < 0 || len(reproduced) > 0) && c.Results(OnSnapshot) != nil {
			unmet = append(unmet, Requirement{Remedy: RunTrial, Trial: c.proofTrial(f, reproduced)})
		}
	}
	return unmet
}

func (c Case) proofTrial(f review.Finding, reproduced []suite.Test) Trial {
	silent := c.silent()
	checks := Needed(c.Checks, func(check contract.Check) bool { return !slices.Contains(silent, check.Name) })
	if len(checks) == 0 { // The proof may be their first test.
		checks, silent = lists.Filter(c.Checks, func(check contract.Check) bool { return !lint.Only(check) }), nil
	}
	var unrelated []suite.Test
	for _, result := range c.Results(OnSnapshot) {
		unrelated = append(unrelated, result.tally().Failing.Without(suite.ListOf(reproduced).Has).First...)
	}
	return Trial{
		Kind: OfProof, Title: "running the proof of " + string(f.ID), Finding: f.ID, Checks: checks,
		Tree: c.Tree, Donor: f.Proof.Tree, Paths: f.Proof.Files,
		Inquiry: Inquiry{Focus: f.Proof.Files, Silent: silent, Reproduced: reproduced, Unrelated: unrelated},
	}
}

// failing returns the named tests that have failed in r.
func (r Run) failing() suite.List {
	var tests []suite.Test
	for _, result := range r.Results {
		tests = append(tests, lists.Filter(result.tally().Failing.First, func(t suite.Test) bool { return t.Name != "" })...)
	}
	return suite.ListOf(tests)
}

// Proves says what the run of a proof has shown. Its tallies are of the proof's files alone.
func (r Run) Proves() (status review.ProofStatus, why string) {
	if failing := r.failing(); failing.Total > 0 {
		return review.Reproduced, "it fails: " + failing.Brief(briefly)
	}
	missed := suite.ListOf(r.Reproduced).Without(func(t suite.Test) bool {
		return slices.ContainsFunc(r.Results, func(result CheckResult) bool { return result.tally().Fixed.Has(t) })
	})
	broken := slices.IndexFunc(r.Results, func(result CheckResult) bool { return !passed(result) })
	switch {
	case len(r.Reproduced) > 0 && missed.Total == 0:
		return review.PassesNow, "its tests pass"
	case broken >= 0:
		unbuilt := "check %s %s with it, but none of its tests has failed: it may not build"
		if len(r.Reproduced) > 0 {
			unbuilt += ". It did fail on an earlier snapshot, and nothing shows that this was mended"
		}
		return review.NotReproduced, fmt.Sprintf(unbuilt, r.Results[broken].Name, r.Results[broken].Status.Phrase())
	case missed.Total > 0:
		return review.Reproduced, "what failed before is skipped or no longer runs: " + missed.Brief(briefly)
	case slices.ContainsFunc(r.Results, func(result CheckResult) bool { return result.tally().Passed > 0 }):
		return review.NotReproduced, "its tests pass"
	}
	return review.NotReproduced, "no check has reported a test in its files"
}

// ProofResults returns the results of the latest run of a finding's proof that did not pass.
func (c Case) ProofResults(id review.FindingID) []CheckResult {
	run, _ := last(c.Facts, func(_ Key, r Run) bool { return r.Finding == id })
	return lists.Filter(run.Results, CheckResult.Failed)
}
