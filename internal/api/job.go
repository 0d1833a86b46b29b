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

// A Job is one task, as far as it has come. The comments on its fields, and on those
// of the types that it holds, are the text of docs/commands.md.
type Job struct {
	// ID is the job's id.
	ID job.ID `json:"id"`
	// Repo is the path of its repository.
	Repo string `json:"repo"`
	// Directory is the subdirectory in which the job was started, or `null` for the repository's root.
	Directory *change.Path `json:"directory"`
	// Mission is the id of the [mission](missions.md) that the job runs under.
	Mission contract.MissionID `json:"mission"`
	// Criterion is the id of the mission's criterion that the job serves.
	Criterion contract.CriterionID `json:"criterion"`
	// Lease is the id of the lease that the job runs under.
	Lease contract.LeaseID `json:"lease"`
	// Batch is the id of its [batch](batches.md), if it has one.
	Batch *job.BatchID `json:"batch"`
	// TaskID is the id of its task in the batch file.
	TaskID *string `json:"task_id"`
	// DependsOn are the job ids of its parents.
	DependsOn []job.ID `json:"depends_on"`
	// Lane is `coding`, or `other` for work that changes no file.
	Lane contract.Lane `json:"lane"`
	// Executor is who does the work: `worker`, or `self` for the caller.
	Executor contract.Executor `json:"executor"`
	// Title is one line that names the job, by default from its task.
	Title string `json:"title"`
	// CreatedAt is when the job was started.
	CreatedAt time.Time `json:"created_at"`
	// UpdatedAt is when the job last changed.
	UpdatedAt time.Time `json:"updated_at"`
	// AppliedAt is when the change was written into the work tree.
	AppliedAt *time.Time `json:"applied_at"`
	// Applied is `exact`, or `merged` if the change was merged with edits that you had made meanwhile.
	Applied *Application `json:"applied"`
	// Moved is set if the work tree is [no longer the job's base](landing.md), and the change is ready or accepted
	// but neither applied nor landed. In a list of jobs it is always `null`.
	Moved *Move `json:"moved"`
	// Landed is where `remit land` last committed the change.
	Landed *Place `json:"landed"`
	// Supersedes is the accepted job whose change this job has [rebased](landing.md).
	Supersedes *job.ID `json:"supersedes"`
	// SupersededBy is the job that has rebased this job's change.
	SupersededBy *job.ID `json:"superseded_by"`
	// Union is the tree in which the change passed [together with its batch](batches.md).
	Union *change.Tree `json:"union"`
	// Admission is the comparison of what the task needs with what the worker has.
	Admission Admission `json:"admission"`
	// MayChangeTests are globs of the files whose failing tests the job may rewrite or remove.
	MayChangeTests contract.Patterns `json:"may_change_tests"`
	// Patience is how long the job may [wait for its provider](night.md), in all.
	Patience *contract.Duration `json:"patience"`
	// Questions is `ask` if the builder may ask questions, or `decide` if it must choose by itself.
	Questions contract.Questions `json:"questions"`

	// State is one of the [states](concepts.md).
	State job.State `json:"state"`
	// Phase is what a running job is doing: `preparing`, `building`, `checking` or `reviewing`.
	Phase *job.Phase `json:"phase"`
	// Reason is a [code](codes.md#reasons) that says why the job is blocked, failed, stopped or declined, or that it
	// waits for its provider.
	Reason *job.Reason `json:"reason"`
	// Detail is the cause of the state, in words.
	Detail *string `json:"detail"`
	// Hint is the way out, in words.
	Hint *string `json:"hint"`
	// ProviderFault is [why the provider did not answer](providers.md): `rate_limit`, `overload`, `login`, `quota`,
	// `bad_request` or `unreachable`.
	ProviderFault *job.FaultKind `json:"provider_fault"`
	// ResumeAt is when the provider says that its limit ends.
	ResumeAt *time.Time `json:"resume_at"`
	// Round is the number of the current round.
	Round int `json:"round"`
	// SupervisorPID is the process id of the job's supervisor, while it has one.
	SupervisorPID *int `json:"supervisor_pid"`

	// Base is the tree that the job began from.
	Base *change.Tree `json:"base"`
	// Tree is the job's latest snapshot.
	Tree *change.Tree `json:"tree"`
	// Workspace is the builder's directory, until Remit reuses or frees it.
	Workspace *string `json:"workspace"`
	// Ledger is the directory with the job's [logs and evidence](review.md).
	Ledger string `json:"ledger"`
	// Changes are the files that differ between the base and the snapshot.
	Changes []File `json:"changes"`
	// OutOfScope are the changed paths that the scope does not allow.
	OutOfScope []change.Path `json:"out_of_scope"`
	// Withheld are new files that look secret. The snapshot leaves them out, unless `secrets.allow` lists them.
	Withheld []change.Path `json:"withheld"`
	// Ignored are the first 100 new paths that ignore rules keep out of the change.
	Ignored []change.Path `json:"ignored"`
	// IgnoredTotal is the number of all such paths.
	IgnoredTotal int `json:"ignored_total"`

	// Setup is the [setup](setup.md) command that did not pass, if any.
	Setup *CheckResult `json:"setup"`
	// Verification is the status that all checks share, or `mixed`.
	Verification evidence.CheckStatus `json:"verification"`
	// Checks are the results of the checks.
	Checks []CheckResult `json:"checks"`
	// Review is the latest verdict, with all findings.
	Review *Review `json:"review"`
	// Question is the builder's open question.
	Question *Question `json:"question"`
	// Delivery is the worker's own account of its work. These are claims, not evidence.
	Delivery *Delivery `json:"delivery"`
	// Assumptions are what the builder says that it assumed, in all its deliveries, and the questions that
	// [Remit answered for you](night.md).
	Assumptions []string `json:"assumptions"`
	// Answer is the result of a job in lane `other`.
	Answer *string `json:"answer"`
	// Unmet are the [gates](codes.md#gates) that keep the job from being accepted.
	Unmet []evidence.Gate `json:"unmet"`
	// Waivers are the checks, findings and gates that the owner has waived.
	Waivers []Waiver `json:"waivers"`
	// Warnings are things to know before you accept the job. They do not block it.
	Warnings []Warning `json:"warnings"`
	// Proved is one line for people that says what the tests have shown. It is empty until a check has run.
	Proved string `json:"proved"`

	// Usage is what the job has used. A list of jobs and a batch have a `usage` too.
	Usage Usage `json:"usage"`
	// Model is the worker's model, as `provider/model`.
	Model *job.Model `json:"model"`
	// Variant is that model's reasoning effort.
	Variant *job.Variant `json:"variant"`
	// Instructions are the instructions that the builder had in its last turn.
	Instructions *Instructions `json:"instructions"`
	// Sandbox is the [sandbox](sandbox.md) that was enforced: `bubblewrap`, `landlock`, `seatbelt` or `none`.
	Sandbox *contract.Confinement `json:"sandbox"`
	// Network is the network mode that was enforced: `open` or `private`.
	Network *contract.NetworkMode `json:"network"`
	// Hosts are the hosts that the job asked for. Only a private network records them.
	Hosts Hosts `json:"hosts"`
	// Credentials is [who held the provider's login](providers.md): `gateway`, or `sandbox` if any turn was given
	// the login.
	Credentials *job.Custody `json:"credentials"`
	// Disposal is how the job's processes ended: `requested` if they were asked to end, `observed` if all were seen
	// gone, or `uncertain` if some may live on.
	Disposal *job.Disposal `json:"disposal"`
	// Next is the usual next step.
	Next *Next `json:"next"`

	// On is where the job runs: `local` or `fleet`.
	On contract.Venue `json:"on"`
	// Machines are the machines of the [fleet](fleet.md) that ran its steps.
	Machines []Placement `json:"machines"`
	// StopsBy is the time by which a machine that is out of reach will have stopped the job's processes.
	StopsBy *time.Time `json:"stops_by"`

	// Obstacles gives the cause of each unmet gate, for people.
	Obstacles []Obstacle `json:"-"`
	// Lapse says why its mission no longer holds, if that is so.
	Lapse string `json:"-"`
	// moving is true if the job goes on by itself.
	moving bool
	// outdated is true if the job's mission or parents have changed since it was judged.
	outdated bool
	// follows is true if the job's next step is only to wait, or is taken on another job or on its batch.
	follows bool
	// agentApply is as [contract.Limits.AgentApply].
	agentApply bool
}

// Hosts are those that a job's commands have asked for.
type Hosts struct {
	// Reached are the hosts that were allowed.
	Reached []contract.Host `json:"reached"`
	// Refused are the hosts that were refused.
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
	// Decision is `satisfied` if the worker has all that the task needs, `narrowed` if it runs with a part of that,
	// or else the [reason](codes.md#reasons) why the job was declined.
	Decision contract.Decision `json:"decision"`
	// Needs are what the task needs, as `--needs` gave them.
	Needs []contract.Need `json:"needs"`
	// Missing are the needs that the worker lacks.
	Missing []contract.Need `json:"missing"`
	// Access is what the worker has.
	Access Access `json:"access"`
}

// Access is what a worker can read, write and reach.
type Access struct {
	// Read are the paths that the worker can read. `.` is its copy of the repository.
	Read []string `json:"read"`
	// Hidden are the paths that it cannot read. If both lists cover a file, the longer path decides.
	Hidden []string `json:"hidden"`
	// Write are the places where its changes can be accepted.
	Write []string `json:"write"`
	// Reach are the other needs that it can meet, such as `shell` and `network`.
	Reach []contract.Need `json:"reach"`
}

// A File is one changed path.
type File struct {
	// Path is the file's path, from the repository's root.
	Path change.Path `json:"path"`
	// Status is `added`, `modified`, `deleted` or `renamed`.
	Status change.Status `json:"status"`
	// From is the old path of a renamed file.
	From change.Path `json:"from,omitempty"`
}

// Instructions identify the text that a builder was launched with.
type Instructions struct {
	// Name is the name of the instructions.
	Name string `json:"name"`
	// Version is their version.
	Version string `json:"version"`
	// SHA256 is the hash of their text.
	SHA256 string `json:"sha256"`
}

// A Placement says on which machine a step ran.
type Placement struct {
	// Step is the part of the job, such as `build`, `check` or `review`.
	Step job.Step `json:"step"`
	// Round is the round that it belongs to.
	Round int `json:"round"`
	// Machine is the machine that ran it.
	Machine string `json:"machine"`
}

// JobOf returns j as users see it. The caller fills in the paths of the ledger and the workspace. The next step does
// not take leases into account.
func JobOf(j *job.Job, s job.Surroundings) Job {
	unmet, a, c := j.Unmet(s), j.Admission, j.Evidence()
	work, advice := c.Work(), j.Advice(unmet)
	union, _ := c.Union()
	v := Job{
		ID: j.ID, Repo: j.Repo, Directory: orNull(j.Directory),
		Mission: j.Contract.Mission, Criterion: j.Contract.Criterion.ID, Lease: j.Lease,
		Batch: orNull(j.Batch), TaskID: orNull(j.Task), DependsOn: lists.OrEmpty(j.ParentIDs()),
		Lane: j.Lane, Executor: j.Worker.Executor, Title: j.Title,
		CreatedAt: j.CreatedAt, UpdatedAt: j.UpdatedAt, AppliedAt: orNull(j.AppliedAt),
		Landed: placeOf(j), Supersedes: orNull(j.Supersedes), SupersededBy: orNull(j.SupersededBy), Union: orNull(union.Tree),
		Admission: Admission{a.Decision, a.Needs, a.Missing, Access(a.Access)}, MayChangeTests: lists.OrEmpty(j.MayChangeTests),
		Patience: orNull(j.Allowance.Patience), Questions: cmp.Or(j.Questions, contract.Ask), Assumptions: lists.OrEmpty(j.Assumptions),

		State: j.State, Phase: orNull(j.Phase()), Reason: orNull(j.Reason),
		Detail: orNull(j.Explanation()), Hint: orNull(j.Hint),
		ProviderFault: orNull(j.Fault.Kind), ResumeAt: orNull(j.Fault.ResumeAt),
		Round: j.Round.Number, SupervisorPID: orNull(j.Dispatch.PID),

		Base: orNull(j.Base.Tree), Tree: orNull(j.Tree()), Changes: each(work.Changes, fileOf),
		OutOfScope: lists.OrEmpty(work.OutOfScope), Withheld: lists.OrEmpty(j.Withheld()), Ignored: lists.OrEmpty(work.Ignored),
		IgnoredTotal: len(work.Ignored) + work.MoreIgnored,

		Setup: setupOf(j.Setup), Verification: c.Verification(), Checks: ResultsOf(c.CheckResults()),
		Review: reviewOf(c.Record()), Question: (*Question)(j.Question), Delivery: deliveryOf(j.Delivery),
		Answer: orNull(j.Answer), Unmet: each(unmet, gateOf), Obstacles: each(unmet, obstacleOf),
		Waivers: each(c.Waivers(), waiverOf), Warnings: WarningsOf(j.Warnings()), Proved: c.Proved(),

		Usage: UsageOf(s.Now, j), Model: orNull(j.Worker.Model), Sandbox: orNull(j.Worker.Sandbox),
		Variant: orNull(j.Worker.Variant), Credentials: orNull(j.Custody()),
		Network: orNull(j.Network()), Hosts: Hosts{lists.OrEmpty(j.Hosts.Reached), lists.OrEmpty(j.Hosts.Refused)},
		Disposal: orNull(j.Disposal), Next: NextOf(j, advice),

		On: cmp.Or(j.On, contract.Local), Machines: each(j.Remote.Placements, placementOf),
		StopsBy: orNull(j.Remote.StopsBy),

		moving: j.Moving(), outdated: slices.ContainsFunc(unmet, evidence.Requirement.Outdated),
		follows: advice.Batch || advice.Verb == job.VerbWait || j.Stranded(s), agentApply: j.Contract.Policy.Limits.AgentApply,
	}
	if j.CutShort() {
		v.Obstacles = nil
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

// Trees returns a key that changes whenever j's diff does.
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

// orNull returns a pointer to value, or nil for the zero value, which is then null in JSON.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// each returns what convert makes of each value, as a list that is never nil.
func each[T, U any](values []T, convert func(T) U) []U {
	return lists.OrEmpty(lists.Map(values, convert))
}
