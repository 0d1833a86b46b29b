package protocol

import (
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

// A Budget is what a job has left for all its workers, from the turn that is about to begin.
type Budget struct {
	Time         contract.Duration
	Turns, Steps int
	// CostUSD means nothing unless Priced is true.
	CostUSD float64
	Priced  bool
}

func budgetOf(j *job.Job) Budget {
	allowed, used := j.Allowance, j.Usage
	left := allowed.Time.Std() - j.Elapsed(j.UpdatedAt)
	return Budget{
		Time:    contract.Duration(max(left, 0).Round(time.Second)),
		Turns:   allowed.Turns - used.Turns,
		Steps:   allowed.Steps - used.Steps,
		CostUSD: allowed.CostUSD - used.CostUSD,
		Priced:  used.Priced,
	}
}
