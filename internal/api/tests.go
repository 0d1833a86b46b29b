package api

import (
	"remit/internal/change"
	"remit/internal/review"
	"remit/internal/suite"
)

// mostTests is how many tests a list names.
const mostTests = 20

// Tests is what a check reported of single tests, and how that differs from the base.
// Each list holds the first few names, which a worker may have chosen.
type Tests struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
	// Failing may also name a whole suite, such as one that does not build.
	Failing      []string `json:"failing"`
	FailingTotal int      `json:"failing_total"`
	// Added are not on the base, and Fixed fail there and pass here.
	Added      []string `json:"added"`
	AddedTotal int      `json:"added_total"`
	Fixed      []string `json:"fixed"`
	FixedTotal int      `json:"fixed_total"`
	// Lost ran on the base, and here are skipped or missing.
	Lost      []string `json:"lost"`
	LostTotal int      `json:"lost_total"`
}

func testsOf(t *suite.Tally) *Tests {
	if t == nil {
		return nil
	}
	return &Tests{
		Passed: t.Passed, Failed: t.Failed, Skipped: t.Skipped,
		Failing: namesOf(t.Failing), FailingTotal: t.Failing.Total,
		Added: namesOf(t.Added), AddedTotal: t.Added.Total,
		Fixed: namesOf(t.Fixed), FixedTotal: t.Fixed.Total,
		Lost: namesOf(t.Lost), LostTotal: t.Lost.Total,
	}
}

func namesOf(l suite.List) []string {
	return each(l.First[:min(len(l.First), mostTests)], suite.Test.String)
}

// A Proof is test files that a reviewer wrote to show a finding.
type Proof struct {
	Files []change.Path `json:"files"`
	// Status is nil until the host has run them. Detail says what it saw.
	Status *review.ProofStatus `json:"status"`
	Detail *string             `json:"detail"`
}

func proofOf(p review.Proof) *Proof {
	if len(p.Files) == 0 {
		return nil
	}
	return &Proof{Files: p.Files, Status: orNull(p.Status), Detail: orNull(p.Why)}
}
