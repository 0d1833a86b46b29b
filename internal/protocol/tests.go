package protocol

import (
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/review"
)

// A Proof is a reviewer's tests that fail on the change, as a patch to it.
type Proof struct {
	Finding review.FindingID
	Patch   Patch
	// Conflicts is true if the builder has since edited the same lines, so that the patch does not apply.
	Conflicts bool
	// Results are those of the checks that failed with it.
	Results []evidence.CheckResult
}

// Tests is what a prompt may say about a job's tests.
type Tests struct {
	// Proved sums up in one line what the tests have shown.
	Proved         string
	MayChangeTests contract.Patterns
	AlteredTests   []change.Path
	// OldTests and NewTests are the results of the probes.
	OldTests, NewTests []evidence.CheckResult
	// Silenced is about the tree that was checked last.
	Silenced []evidence.Silence
	// Concerns are the host's own open findings, and Earlier all other open ones.
	Concerns []Concern
	Earlier  []review.Finding
}

// A Concern is a finding of the host's, and whether it still holds.
type Concern struct {
	review.Finding
	Holds bool
}

func testsOf(j *job.Job) Tests {
	e := j.Evidence()
	t := Tests{
		Proved: e.Proved(), MayChangeTests: j.MayChangeTests, AlteredTests: e.AlteredTests(),
		OldTests: e.Results(evidence.OldTests), NewTests: e.Results(evidence.NewTests), Silenced: e.LastChecked().Silenced(),
	}
	for _, f := range e.Record().Open() {
		if f.Source == review.Evidence {
			t.Concerns = append(t.Concerns, Concern{f, slices.Contains(e.Holding(), f.ID)})
		} else {
			t.Earlier = append(t.Earlier, f)
		}
	}
	return t
}
