package api

import (
	"math"
	"time"

	"remit/internal/job"
	"remit/internal/lists"
)

// Totals are the main figures of what was used.
type Totals struct {
	// Turns is the number of prompts to a worker.
	Turns int `json:"turns"`
	// Steps is the number of model calls.
	Steps int `json:"steps"`
	// Tokens is the number of tokens of all kinds.
	Tokens int64 `json:"tokens"`
	// CostUSD is the cost in US dollars, or `null` if the price is unknown.
	CostUSD *float64 `json:"cost_usd"`
	// Seconds is the running time.
	Seconds float64 `json:"seconds"`
}

// Usage is what one job or several have used. The split by kind of token and by role is null if any turn ran under a
// release that did not record it.
type Usage struct {
	Totals
	// WaitedSeconds is the time spent waiting for the provider, which counts against the patience.
	WaitedSeconds float64 `json:"waited_seconds"`

	// Input is the number of input tokens. This field and the four below are `null` for a job that Remit's first
	// release has run.
	Input *int64 `json:"input"`
	// Output is the number of output tokens.
	Output *int64 `json:"output"`
	// CacheRead is the number of tokens read from the provider's cache.
	CacheRead *int64 `json:"cache_read"`
	// CacheWrite is the number of tokens written to that cache.
	CacheWrite *int64 `json:"cache_write"`
	// ByRole is the share of each role that had a turn, under the keys `builder`, `reviewer` and `researcher`.
	ByRole map[job.Agent]RoleUsage `json:"by_role"`
}

// RoleUsage is the share of the builders, the reviewers or the researchers.
type RoleUsage struct {
	// Turns is the number of prompts to workers in this role.
	Turns int `json:"turns"`
	// Steps is the number of their model calls.
	Steps int `json:"steps"`
	// Tokens is the number of their tokens of all kinds.
	Tokens int64 `json:"tokens"`
	// Input is the number of input tokens.
	Input int64 `json:"input"`
	// Output is the number of output tokens.
	Output int64 `json:"output"`
	// CacheRead is the number of tokens read from the provider's cache.
	CacheRead int64 `json:"cache_read"`
	// CacheWrite is the number of tokens written to that cache.
	CacheWrite int64 `json:"cache_write"`
	// CostUSD is the cost in US dollars, or `null` if the price is unknown.
	CostUSD *float64 `json:"cost_usd"`
}

// UsageOf returns what jobs have used together. The cost covers the jobs whose price is known, and is null if there
// are none.
func UsageOf(now time.Time, jobs ...*job.Job) Usage {
	var (
		u               Usage
		elapsed, waited time.Duration
		cost            float64
		turns           []job.Turn
		priced          bool
	)
	for _, j := range jobs {
		u.Turns += j.Usage.Turns
		u.Steps += j.Usage.Steps
		u.Tokens += j.Usage.Tokens
		elapsed += j.Elapsed(now)
		waited += j.Waited(now)
		cost += j.Usage.CostUSD
		turns = append(turns, j.Turns...)
		priced = priced || j.Usage.Priced
	}
	u.CostUSD, u.Seconds, u.WaitedSeconds = dollars(cost, priced), seconds(elapsed), seconds(waited)
	all := shareOf(turns, priced)
	if all.Steps != u.Steps {
		return u
	}
	u.Input, u.Output, u.CacheRead, u.CacheWrite = &all.Input, &all.Output, &all.CacheRead, &all.CacheWrite
	u.ByRole = map[job.Agent]RoleUsage{}
	for _, role := range []job.Agent{job.Builder, job.Reviewer, job.Researcher} {
		if own := lists.Filter(turns, func(t job.Turn) bool { return t.Agent == role }); len(own) > 0 {
			u.ByRole[role] = shareOf(own, priced)
		}
	}
	return u
}

func shareOf(turns []job.Turn, priced bool) RoleUsage {
	var (
		n    job.Tokens
		u    RoleUsage
		cost float64
	)
	for _, t := range turns {
		n = n.Plus(t.Tokens)
		u.Steps += t.Steps
		cost += t.CostUSD
		if !t.Refunded {
			u.Turns++
		}
	}
	u.Tokens, u.Input, u.Output, u.CacheRead, u.CacheWrite = n.Total, n.Input, n.Output, n.CacheRead, n.CacheWrite
	u.CostUSD = dollars(cost, priced)
	return u
}

func dollars(cost float64, priced bool) *float64 {
	if !priced {
		return nil
	}
	return new(math.Round(cost*1e6) / 1e6)
}

func seconds(d time.Duration) float64 { return d.Round(time.Millisecond).Seconds() }
