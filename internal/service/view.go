package service

import (
	"cmp"
	"context"
	"math"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/review"
	"remit/internal/runner"
	"remit/internal/supervisor"
)

// A Job is a job as users see it. Its JSON is part of the public interface:
// lists are never null, and what is unknown is null, not zero.
type Job struct {
	ID        job.ID               `json:"id"`
	Repo      string               `json:"repo"`
	Mission   contract.MissionID   `json:"mission"`
	Criterion contract.CriterionID `json:"criterion"`
	Lease     contract.LeaseID     `json:"lease"`
	Batch     *job.BatchID         `json:"batch"`
	TaskID    *string              `json:"task_id"`
	DependsOn []job.ID             `json:"depends_on"`
	Lane      contract.Lane        `json:"lane"`
	Executor  contract.Executor    `json:"executor"`
	Title     string               `json:"title"`
	CreatedAt time.Time            `json:"created_at"`
	UpdatedAt time.Time            `json:"updated_at"`
	AppliedAt *time.Time           `json:"applied_at"`
	Applied   *Application         `json:"applied"`
	Admission contract.Admission   `json:"admission"`

	State  job.State   `json:"state"`
	Phase  *job.Phase  `json:"phase"`
	Reason *job.Reason `json:"reason"`
	// Detail explains the state in words, and Hint gives a way out.
	Detail        *string `json:"detail"`
	Hint          *string `json:"hint"`
	Round         int     `json:"round"`
	SupervisorPID *int    `json:"supervisor_pid"`

	Base       *change.Tree  `json:"base"`
	Tree       *change.Tree  `json:"tree"`
	Workspace  *string       `json:"workspace"`
	Ledger     string        `json:"ledger"`
	Changes    []change.File `json:"changes"`
	OutOfScope []change.Path `json:"out_of_scope"`
	Withheld   []change.Path `json:"withheld"`

	// Setup is the command of the recipe that did not pass, if any.
	Setup        *job.CheckResult  `json:"setup"`
	Verification job.CheckStatus   `json:"verification"`
	Checks       []job.CheckResult `json:"checks"`
	Review       *Review           `json:"review"`
	Question     *job.Question     `json:"question"`
	Delivery     *job.Delivery     `json:"delivery"`
	Answer       *string           `json:"answer"`
	Unmet        []job.Gate        `json:"unmet"`
	Waivers      []job.Waiver      `json:"waivers"`
	Warnings     []job.Warning     `json:"warnings"`

	Usage        Usage                 `json:"usage"`
	Model        *job.Model            `json:"model"`
	Instructions *job.Instructions     `json:"instructions"`
	Sandbox      *contract.Confinement `json:"sandbox"`
	Disposal     *job.Disposal         `json:"disposal"`
	Next         *Next                 `json:"next"`

	On contract.Venue `json:"on"`
	// Machines says where on the fleet each step ran.
	Machines []job.Placement `json:"machines"`
	// StopsBy is when a machine that is out of reach will have stopped working.
	StopsBy *time.Time `json:"stops_by"`

	// Obstacles gives the cause of each unmet gate, for people.
	Obstacles []job.Obstacle `json:"-"`
	// moving is true if the job has a slot, or is in line for one.
	moving bool
}

// An Application says how a change went into the work tree.
type Application string

// The ways.
const (
	Exact  Application = "exact"
	Merged Application = "merged" // with edits that the user had made meanwhile
)

// A Review is the latest deciding verdict on a job, and all its findings.
type Review struct {
	Verdict  *review.Decision `json:"verdict"`
	Tree     *change.Tree     `json:"tree"`
	Reviewer string           `json:"reviewer"`
	Summary  string           `json:"summary"`
	Findings []review.Finding `json:"findings"`
	// Residual names the low findings that an approval left open.
	Residual []review.FindingID `json:"residual"`
}

// Usage is what a job has used.
type Usage struct {
	Turns   int      `json:"turns"`
	Steps   int      `json:"steps"`
	Tokens  int64    `json:"tokens"`
	CostUSD *float64 `json:"cost_usd"`
	Seconds float64  `json:"seconds"`
}

// show returns the job with exactly this id.
func (s *Service) show(ctx context.Context, h *supervisor.Host, id job.ID) (Job, error) {
	j, err := h.Store.Job(ctx, id)
	if err != nil {
		return Job{}, err
	}
	return view(ctx, h, j)
}

// view returns one job, whose next step takes its contract into account.
func view(ctx context.Context, h *supervisor.Host, j *job.Job) (Job, error) {
	around, err := h.Store.Surroundings(ctx, j)
	if err != nil {
		return Job{}, err
	}
	v := listed(h, j, around)
	if v.Next == nil || j.State.Active() {
		return v, nil
	}
	v.Next, err = underContract(ctx, h.Store.Reader, j, *v.Next)
	return v, err
}

// listed returns a job as a list has it, without looking at its leases.
func listed(h *supervisor.Host, j *job.Job, around job.Surroundings) Job {
	unmet := j.Unmet(around)
	v := Job{
		ID: j.ID, Repo: j.Repo, Mission: j.Contract.Mission, Criterion: j.Contract.Criterion.ID, Lease: j.Lease,
		Batch: orNull(j.Batch), TaskID: orNull(j.Task), DependsOn: list(mapped(j.Parents, func(p job.Parent) job.ID { return p.ID })),
		Lane: j.Lane, Executor: j.Worker.Executor, Title: j.Title,
		CreatedAt: j.CreatedAt, UpdatedAt: j.UpdatedAt, AppliedAt: orNull(j.AppliedAt), Admission: j.Admission,
		State: j.State, Phase: orNull(j.Phase()), Reason: orNull(j.Reason), Detail: orNull(j.Explanation()), Hint: orNull(j.Hint),
		Round: j.Round.Number, SupervisorPID: orNull(j.Dispatch.PID),
		Base: orNull(j.Base.Tree), Tree: orNull(j.Tree()), Ledger: string(h.Ledger(j.ID)),
		Changes: list(j.Work.Changes), OutOfScope: list(j.Work.OutOfScope), Withheld: list(j.Withheld()),
		Setup: j.Setup, Verification: j.Verification(), Checks: list(j.Checks()), Review: viewReview(&j.Review),
		Question: j.Question, Delivery: j.Delivery, Answer: orNull(j.Answer),
		Unmet:   list(mapped(unmet, func(o job.Obstacle) job.Gate { return o.Gate })),
		Waivers: list(j.Waivers), Warnings: list(j.Warnings()),
		Usage: Usage{Turns: j.Usage.Turns, Steps: j.Usage.Steps, Tokens: j.Usage.Tokens, Seconds: j.Elapsed(now()).Round(time.Millisecond).Seconds()},
		Model: orNull(j.Worker.Model), Sandbox: orNull(j.Worker.Sandbox), Disposal: orNull(j.Disposal),
		On: cmp.Or(j.On, contract.Local), Machines: list(j.Remote.Placements), StopsBy: orNull(j.Remote.StopsBy),
		Next: next(j, j.Advice(unmet)), Obstacles: unmet, moving: j.InLine(),
	}
	if j.Usage.Priced {
		v.Usage.CostUSD = new(math.Round(j.Usage.CostUSD*1e6) / 1e6)
	}
	if v.AppliedAt != nil {
		if v.Applied = new(Exact); j.Merged {
			v.Applied = new(Merged)
		}
	}
	if turn := j.LastTurn(job.Builder); turn != nil {
		v.Instructions = turn.Instructions
	}
	if dir, exists := h.Runner.Workspace(runner.SiteOf(j)); exists && j.HasWorkspace {
		v.Workspace = &dir
	}
	return v
}

func viewReview(r *review.Record) *Review {
	if r.Tree == "" && len(r.Findings) == 0 {
		return nil
	}
	v := &Review{Findings: list(r.Findings), Residual: list(mapped(r.Residual(), func(f review.Finding) review.FindingID { return f.ID }))}
	if r.Tree != "" {
		v.Verdict, v.Tree, v.Reviewer, v.Summary = &r.Decision, &r.Tree, r.Reviewer, r.Summary
	}
	return v
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// list returns values, but never nil, which would be null in JSON.
func list[T any](values []T) []T {
	if values == nil {
		return []T{}
	}
	return values
}

func now() time.Time { return time.Now().UTC().Round(0) }
