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
	// Passed is how many tests passed.
	Passed int `json:"passed"`
	// Failed is how many tests failed.
	Failed int `json:"failed"`
	// Skipped is how many tests were skipped.
	Skipped int `json:"skipped"`
	// Failing are the first 20 tests that fail. An entry may be a whole package or file, such as one that does not
	// build.
	Failing []string `json:"failing"`
	// FailingTotal is the number of all failing tests.
	FailingTotal int `json:"failing_total"`
	// Added are the first 20 tests that the base does not have.
	Added []string `json:"added"`
	// AddedTotal is the number of all added tests.
	AddedTotal int `json:"added_total"`
	// Fixed are the first 20 tests that fail on the base and pass now.
	Fixed []string `json:"fixed"`
	// FixedTotal is the number of all fixed tests.
	FixedTotal int `json:"fixed_total"`
	// Lost are the first 20 tests that ran on the base and are now skipped or missing.
	Lost []string `json:"lost"`
	// LostTotal is the number of all lost tests.
	LostTotal int `json:"lost_total"`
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
	// Files are the test files that the reviewer wrote.
	Files []change.Path `json:"files"`
	// Status is `null` until Remit has run them, and then `reproduced`, `not_reproduced` or `passes_now`.
	Status *review.ProofStatus `json:"status"`
	// Detail is what Remit saw, in words.
	Detail *string `json:"detail"`
}

func proofOf(p review.Proof) *Proof {
	if len(p.Files) == 0 {
		return nil
	}
	return &Proof{Files: p.Files, Status: orNull(p.Status), Detail: orNull(p.Why)}
}
