package job

import (
	"fmt"
	"time"

	"remit/internal/contract"
	"remit/internal/fault"
)

// An Allowance is all that a job may use, over all its rounds and restarts.
type Allowance struct {
	Time    contract.Duration `json:"time"`
	Turns   int               `json:"turns"`
	Steps   int               `json:"steps"`
	CostUSD float64           `json:"cost_usd"`
	Rounds  int               `json:"rounds"`
	// Patience is how long it may wait for its provider, in all.
	Patience contract.Duration `json:"patience,omitempty"`
}

// LeaseTTL returns how long a lease must last for a job to use up a, and to spend as long again in the queue.
func (a Allowance) LeaseTTL() contract.Duration {
	return max(2*a.Time+a.Patience, contract.DefaultLeaseTTL)
}

// A SharedBudget is what all the jobs of a batch may cost together. The zero value is no limit.
type SharedBudget struct {
	// Amount is the budget that the batch file gives. Limit starts at Amount, and the owner may extend it.
	Amount float64 `json:"amount"`
	Limit  float64 `json:"limit"`
	Spent  bool    `json:"spent,omitempty"`
}

// apply stops a queued job whose next step would call a model. A running job stops at its next step instead.
func (e Budgeted) apply(j *Job, s Surroundings) {
	j.Budget = e.Budget
	if _, calls := j.NextModel(); calls && j.State == Queued && j.Budget.Spent {
		end, _ := j.Overspent()
		j.rest(end, s.Now)
	}
}

// Allow returns the allowance of a new job under p.
// A requester's timeout, if not zero, may be shorter than the owner's limit but not longer.
func Allow(p contract.Policy, timeout contract.Duration) (Allowance, error) {
	a := Allowance{
		Time: p.Limits.Timeout, Turns: p.Limits.Turns, Steps: p.Limits.Steps, CostUSD: p.Limits.CostUSD,
		Rounds: p.Review.Rounds, Patience: p.Limits.Patience,
	}
	if timeout > a.Time {
		return Allowance{}, fault.New(fault.InvalidArgument, "the timeout %s is over the project's limit of %s", timeout, a.Time).
			WithHint("the owner can raise limits.timeout in .remit.toml")
	}
	if timeout > 0 {
		a.Time = timeout
	}
	return a, nil
}

// Usage is what a job has used.
type Usage struct {
	// Time leaves out the stretch that is running now: see [Job.Elapsed].
	Time contract.Duration `json:"time"`
	// Waited leaves out the wait that is under way: see [Job.Waited].
	Waited contract.Duration `json:"waited,omitempty"`
	Turns  int               `json:"turns"`
	Steps  int               `json:"steps"`
	Tokens int64             `json:"tokens"`
	// CostUSD means nothing unless Priced is true.
	CostUSD float64 `json:"cost_usd"`
	Priced  bool    `json:"priced,omitempty"`
}

// Tokens counts the tokens of a step or a turn. Output includes reasoning, and Input excludes cached tokens.
type Tokens struct {
	Total      int64 `json:"total,omitempty"`
	Input      int64 `json:"input,omitempty"`
	Output     int64 `json:"output,omitempty"`
	CacheRead  int64 `json:"cache_read,omitempty"`
	CacheWrite int64 `json:"cache_write,omitempty"`
}

// Plus returns the sum of n and m.
func (n Tokens) Plus(m Tokens) Tokens {
	return Tokens{
		Total:      n.Total + m.Total,
		Input:      n.Input + m.Input,
		Output:     n.Output + m.Output,
		CacheRead:  n.CacheRead + m.CacheRead,
		CacheWrite: n.CacheWrite + m.CacheWrite,
	}
}

// refundTurn takes j's latest turn off its count.
func (j *Job) refundTurn() {
	if n := len(j.Turns); n > 0 {
		j.Usage.Turns--
		j.Turns[n-1].Refunded = true
	}
}

// Elapsed returns j's running time. Waiting for a slot, another job or a person is free,
// and so is testing a union, which the timeouts of its checks bound.
func (j *Job) Elapsed(now time.Time) time.Duration {
	if j.State != Running || j.AwaitsMachine() || j.Dispatch.Paused || j.Step() == StepUnion {
		return j.Usage.Time.Std()
	}
	// Round(0) strips the monotonic reading, which stands still while a laptop sleeps.
	return j.Usage.Time.Std() + max(0, now.Round(0).Sub(j.Dispatch.Since))
}

// Overspent returns why a model may take no further step, if it may not.
func (j *Job) Overspent() (Ending, bool) {
	switch {
	case j.Budget.Spent:
		return overBudget("its batch has spent its budget of $%.2f", j.Budget.Limit), true
	case j.Usage.Steps >= j.Allowance.Steps:
		return overBudget("its %d steps are used up", j.Allowance.Steps), true
	case j.Usage.CostUSD >= j.Allowance.CostUSD:
		return overBudget("it has cost $%.2f, and its limit is $%.2f", j.Usage.CostUSD, j.Allowance.CostUSD), true
	}
	return Ending{}, false
}

// outOfTurns returns why no further turn may begin, if none may.
func (j *Job) outOfTurns() (Ending, bool) {
	if j.Usage.Turns >= j.Allowance.Turns {
		return overBudget("its %d turns are used up", j.Allowance.Turns), true
	}
	return j.Overspent()
}

func (j *Job) outOfTime() Ending {
	detail := fmt.Sprintf("its %s of running time are used up", j.Allowance.Time)
	return Ending{State: Stopped, Reason: Timeout, Detail: detail}
}

func overBudget(format string, args ...any) Ending {
	return Ending{State: Stopped, Reason: Budget, Detail: fmt.Sprintf(format, args...)}
}

// Spent names the limit that keeps v from running a resting job, or is empty.
func (j *Job) Spent(v Verb) string {
	if end, out := j.outOfTurns(); out {
		return end.Detail
	}
	if j.Usage.Time >= j.Allowance.Time {
		return j.outOfTime().Detail
	}
	if v == VerbRevise && j.reviseOpensRound() && j.Round.Number >= j.Allowance.Rounds {
		return fmt.Sprintf("its rounds are used up, at %d", j.Allowance.Rounds)
	}
	return ""
}

// extend raises j's limits at the owner's request. The job gets one more round, and as much of everything else as a
// new job has.
func (j *Job) extend() {
	limits := j.Contract.Policy.Limits
	j.Allowance = Allowance{
		Time:     j.Usage.Time + limits.Timeout,
		Turns:    j.Usage.Turns + limits.Turns,
		Steps:    j.Usage.Steps + limits.Steps,
		CostUSD:  j.Usage.CostUSD + limits.CostUSD,
		Rounds:   max(j.Allowance.Rounds, j.Round.Number+1),
		Patience: j.Allowance.Patience,
	}
}

// Interruption returns why an active job must stop at once, if it must:
// someone asked, its mission or lease no longer holds, or its time is up.
func (j *Job) Interruption(s Surroundings) (Ending, bool) {
	switch {
	case j.Dispatch.StopRequested:
		return Ending{State: Stopped, Reason: Requested}, true
	case s.Lapse != nil:
		lapse := fault.From(s.Lapse)
		return Ending{State: Stopped, Reason: Reason(lapse.Code), Detail: lapse.Message}, true
	case j.State == Running && j.Elapsed(s.Now) >= j.Allowance.Time.Std():
		return j.outOfTime(), true
	}
	return Ending{}, false
}
