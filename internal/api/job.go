// Package api holds every type whose JSON Remit shows to programs, and makes
// them from what is stored.
//
// All of it is released: a field may be added, and none may change or go.
// That is why no stored struct appears here, not even as a leaf. Lists are
// never null, and what is unknown is null, not zero.
package api

import (
	"cmp"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/lists"
)

// A Job is one task, as far as it has come.
type Job struct {
	ID        job.ID               `json:"id"`
	Repo      string               `json:"repo"`
	Directory *change.Path         `json:"directory"`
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
	// Moved is set if the work tree is no longer the base of a change that is to be applied. Lists leave it out.
	Moved  *Move  `json:"moved"`
	Landed *Place `json:"landed"`
	// Supersedes is the accepted job whose change this one has taken to another base.
	Supersedes   *job.ID `json:"supersedes"`
	SupersededBy *job.ID `json:"superseded_by"`
	// Union is the tree in which it has passed together with its batch.
	Union     *change.Tree `json:"union"`
	Admission Admission    `json:"admission"`
	// MayChangeTests matches the failing tests that it may rewrite or remove.
	MayChangeTests contract.Patterns  `json:"may_change_tests"`
	Patience       *contract.Duration `json:"patience"`
	Questions      contract.Questions `json:"questions"`

	State  job.State   `json:"state"`
	Phase  *job.Phase  `json:"phase"`
	Reason *job.Reason `json:"reason"`
	// Detail explains the state in words, and Hint gives a way out.
	Detail *string `json:"detail"`
	Hint   *string `json:"hint"`
	// ProviderFault says why the provider did not answer, and ResumeAt when it says that its limit ends.
	ProviderFault *job.FaultKind `json:"provider_fault"`
	ResumeAt      *time.Time     `json:"resume_at"`
	Round         int            `json:"round"`
	SupervisorPID *int           `json:"supervisor_pid"`

	Base       *change.Tree  `json:"base"`
	Tree       *change.Tree  `json:"tree"`
	Workspace  *string       `json:"workspace"`
	Ledger     string        `json:"ledger"`
	Changes    []File        `json:"changes"`
	OutOfScope []change.Path `json:"out_of_scope"`
	Withheld   []change.Path `json:"withheld"`
	Ignored    []change.Path `json:"ignored"`
	// IgnoredTotal also counts the paths that Ignored has no room for.
	IgnoredTotal int `json:"ignored_total"`

	// Setup is the command of the recipe that did not pass, if any.
	Setup        *CheckResult         `json:"setup"`
	Verification evidence.CheckStatus `json:"verification"`
	Checks       []CheckResult        `json:"checks"`
	Review       *Review              `json:"review"`
	Question     *Question            `json:"question"`
	Delivery     *Delivery            `json:"delivery"`
	// Assumptions lists those of all its deliveries, and the questions that the host has answered.
	Assumptions []string        `json:"assumptions"`
	Answer      *string         `json:"answer"`
	Unmet       []evidence.Gate `json:"unmet"`
	Waivers     []Waiver        `json:"waivers"`
	Warnings    []Warning       `json:"warnings"`
	// Proved says in a line what the tests have shown. It is empty before any check.
	Proved string `json:"proved"`

	Usage        Usage                 `json:"usage"`
	Model        *job.Model            `json:"model"`
	Variant      *job.Variant          `json:"variant"`
	Instructions *Instructions         `json:"instructions"`
	Sandbox      *contract.Confinement `json:"sandbox"`
	// Network is the mode that was enforced. Only a private one records its Hosts.
	Network     *contract.NetworkMode `json:"network"`
	Hosts       Hosts                 `json:"hosts"`
	Credentials *job.Custody          `json:"credentials"`
	Disposal    *job.Disposal         `json:"disposal"`
	Next        *Next                 `json:"next"`

	On contract.Venue `json:"on"`
	// Machines says where on the fleet each step ran.
	Machines []Placement `json:"machines"`
	// StopsBy is when a machine that is out of reach will have stopped working.
	StopsBy *time.Time `json:"stops_by"`

	// Obstacles gives the cause of each unmet gate, for people.
	Obstacles []Obstacle `json:"-"`
	// Lapse says why its mission no longer holds, if that is so.
	Lapse string `json:"-"`
	// moving is true if the job goes on by itself.
	moving bool
	// outdated is true if what the job was judged under has changed.
	outdated bool
	// follows is true if what it needs next is done to another job, or to its batch.
	follows bool
	// agentApply is as [contract.Limits.AgentApply].
	agentApply bool
}

// Hosts are those that a job's commands have asked for.
type Hosts struct {
	Reached []contract.Host `json:"reached"`
	Refused []contract.Host `json:"refused"`
}

// An Application says how a change went into the work tree.
type Application string

// The ways.
const (
	Exact  Application = "exact"
	Merged Application = "merged" // with edits that the user had made meanwhile
)

// An Admission compares a task's needs with what its worker would have.
type Admission struct {
	Decision contract.Decision `json:"decision"`
	Needs    []contract.Need   `json:"needs"`
	Missing  []contract.Need   `json:"missing"`
	Access   Access            `json:"access"`
}

// Access is what a worker can read, write and reach.
type Access struct {
	Read   []string        `json:"read"`
	Hidden []string        `json:"hidden"`
	Write  []string        `json:"write"`
	Reach  []contract.Need `json:"reach"`
}

// A File is one changed path.
type File struct {
	Path   change.Path   `json:"path"`
	Status change.Status `json:"status"`
	// From is the old path of a renamed file.
	From change.Path `json:"from,omitempty"`
}

// Instructions identify the text that a builder was launched with.
type Instructions struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
}

// A Placement says on which machine a step ran.
type Placement struct {
	Step    job.Step `json:"step"`
	Round   int      `json:"round"`
	Machine string   `json:"machine"`
}

// JobOf returns j as users see it, but for the paths of its ledger and its
// workspace. Its next step does not take its leases into account.
func JobOf(j *job.Job, s job.Surroundings) Job {
	unmet, a, c := j.Unmet(s), j.Admission, j.Evidence()
	work, advice := c.Work(), j.Advice(unmet)
	union, _ := c.Union()
	v := Job{
		ID: j.ID, Repo: j.Repo, Directory: orNull(j.Directory),
		Mission: j.Contract.Mission, Criterion: j.Contract.Criterion.ID, Lease: j.Lease,
		Batch: orNull(j.Batch), TaskID: orNull(j.Task), DependsOn: list(j.ParentIDs()),
		Lane: j.Lane, Executor: j.Worker.Executor, Title: j.Title,
		CreatedAt: j.CreatedAt, UpdatedAt: j.UpdatedAt, AppliedAt: orNull(j.AppliedAt),
		Landed: placeOf(j), Supersedes: orNull(j.Supersedes), SupersededBy: orNull(j.SupersededBy), Union: orNull(union.Tree),
		Admission: Admission{a.Decision, a.Needs, a.Missing, Access(a.Access)}, MayChangeTests: list(j.MayChangeTests),
		Patience: orNull(j.Allowance.Patience), Questions: cmp.Or(j.Questions, contract.Ask), Assumptions: list(j.Assumptions),

		State: j.State, Phase: orNull(j.Phase()), Reason: orNull(j.Reason),
		Detail: orNull(j.Explanation()), Hint: orNull(j.Hint),
		ProviderFault: orNull(j.Fault.Kind), ResumeAt: orNull(j.Fault.ResumeAt),
		Round: j.Round.Number, SupervisorPID: orNull(j.Dispatch.PID),

		Base: orNull(j.Base.Tree), Tree: orNull(j.Tree()), Changes: each(work.Changes, fileOf),
		OutOfScope: list(work.OutOfScope), Withheld: list(j.Withheld()), Ignored: list(work.Ignored),
		IgnoredTotal: len(work.Ignored) + work.MoreIgnored,

		Setup: setupOf(j.Setup), Verification: c.Verification(), Checks: ResultsOf(c.CheckResults()),
		Review: reviewOf(c.Record()), Question: (*Question)(j.Question), Delivery: deliveryOf(j.Delivery),
		Answer: orNull(j.Answer), Unmet: each(unmet, gateOf), Obstacles: each(unmet, obstacleOf),
		Waivers: each(c.Waivers(), waiverOf), Warnings: WarningsOf(j.Warnings()), Proved: c.Proved(),

		Usage: UsageOf(s.Now, j), Model: orNull(j.Worker.Model), Sandbox: orNull(j.Worker.Sandbox),
		Variant: orNull(j.Worker.Variant), Credentials: orNull(j.Custody()),
		Network: orNull(j.Network()), Hosts: Hosts{list(j.Hosts.Reached), list(j.Hosts.Refused)},
		Disposal: orNull(j.Disposal), Next: NextOf(j, advice),

		On: cmp.Or(j.On, contract.Local), Machines: each(j.Remote.Placements, placementOf),
		StopsBy: orNull(j.Remote.StopsBy),

		moving: j.Moving(), outdated: slices.ContainsFunc(unmet, evidence.Requirement.Outdated),
		follows: advice.Batch || advice.Verb == job.VerbWait || j.Stranded(s), agentApply: j.Contract.Policy.Limits.AgentApply,
	}
	if j.Merged {
		v.Applied = new(Merged)
	} else if v.AppliedAt != nil {
		v.Applied = new(Exact)
	}
	if turn := j.LastTurn(job.Builder); turn != nil {
		v.Instructions = (*Instructions)(turn.Instructions)
	}
	return v
}

func fileOf(f change.File) File             { return File(f) }
func placementOf(p job.Placement) Placement { return Placement(p) }

// Landable reports whether j has a finished change of its own for a branch.
func (j Job) Landable() bool {
	return j.State == job.Ready || j.State == job.Accepted && j.Landed == nil && j.SupersededBy == nil
}

// NeedsSomeone reports whether j rests, and has a next step of its own.
func (j Job) NeedsSomeone() bool { return j.Next != nil && !j.follows }

// Trees returns a text that changes whenever j's diff does.
func (j Job) Trees() string {
	if j.Base == nil || j.Tree == nil {
		return ""
	}
	return string(*j.Base + *j.Tree)
}

// A JobSummary is enough of a job to find it again.
type JobSummary struct {
	ID        job.ID               `json:"id"`
	Mission   contract.MissionID   `json:"mission"`
	Criterion contract.CriterionID `json:"criterion"`
	TaskID    *string              `json:"task_id,omitempty"`
	Title     string               `json:"title"`
	State     job.State            `json:"state"`
	Phase     *job.Phase           `json:"phase"`
	Reason    *job.Reason          `json:"reason"`
	Round     int                  `json:"round"`
	Usage     Totals               `json:"usage"`
	Next      *Next                `json:"next"`
	// WarningCodes stands for the warnings, whose messages are long and may quote a worker.
	WarningCodes []evidence.WarningCode `json:"warning_codes"`
}

// WarningCodes returns the code of each of j's warnings, once.
func (j Job) WarningCodes() []evidence.WarningCode {
	codes := []evidence.WarningCode{}
	for _, w := range j.Warnings {
		if !slices.Contains(codes, w.Code) {
			codes = append(codes, w.Code)
		}
	}
	return codes
}

// Summary returns the few lines that say where j stands.
func (j Job) Summary() JobSummary {
	return JobSummary{
		ID: j.ID, Mission: j.Mission, Criterion: j.Criterion, TaskID: j.TaskID, Title: j.Title,
		State: j.State, Phase: j.Phase, Reason: j.Reason, Round: j.Round, Usage: j.Usage.Totals, Next: j.Next,
		WarningCodes: j.WarningCodes(),
	}
}

// A JobList is jobs, newest first.
type JobList struct {
	Jobs []Job `json:"jobs"`
	// Usage is the total of Jobs.
	Usage Usage `json:"usage"`
	// Next is set if there are older jobs.
	Next job.ID `json:"next_cursor,omitempty"`
}

// A Batch is the jobs that were submitted together.
type Batch struct {
	ID job.BatchID `json:"batch"`
	// Jobs are in order, parents before children.
	Jobs     []Job          `json:"jobs"`
	Missions []BatchMission `json:"missions"`
	// Usage also counts the jobs that a rebase has superseded. BudgetUSD is the most that it may cost.
	Usage     Usage    `json:"usage"`
	BudgetUSD *float64 `json:"budget_usd"`
	// BudgetSpent is true from when it has cost that until the owner extends it.
	BudgetSpent bool `json:"-"`
	// Moving is true while some job goes on by itself.
	Moving bool  `json:"moving"`
	Next   *Next `json:"next"`
}

// A BatchMission is the mission of one of a batch's repositories.
type BatchMission struct {
	Mission contract.MissionID `json:"mission"`
	Repo    string             `json:"repo"`
	Lease   contract.LeaseID   `json:"lease"`
}

// A Notification is what the owner's notify command is given. It has a job or a batch.
type Notification struct {
	Event job.Occasion `json:"event"`
	Job   *Job         `json:"job,omitempty"`
	Batch *Batch       `json:"batch,omitempty"`
}

// BatchOf returns the batch that has these jobs now, and has had all those.
func BatchOf(id job.BatchID, jobs []Job, all []*job.Job, now time.Time) Batch {
	b := Batch{ID: id, Jobs: jobs, Usage: UsageOf(now, all...)}
	if len(all) > 0 {
		b.BudgetUSD, b.BudgetSpent = orNull(all[0].Budget.Limit), all[0].Budget.Spent
	}
	for _, j := range jobs {
		b.Moving = b.Moving || j.moving
		if !slices.ContainsFunc(b.Missions, func(m BatchMission) bool { return m.Mission == j.Mission }) {
			b.Missions = append(b.Missions, BatchMission{Mission: j.Mission, Repo: j.Repo, Lease: j.Lease})
		}
	}
	b.Next = b.next()
	return b
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// list returns values, but never nil, which would be null in JSON.
func list[S ~[]T, T any](values S) S {
	if values == nil {
		return S{}
	}
	return values
}

// each returns what convert makes of each value, as a list that is never nil.
func each[T, U any](values []T, convert func(T) U) []U { return list(lists.Map(values, convert)) }
