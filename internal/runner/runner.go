// Package runner runs one step of a job on this machine: preparing its
// workspaces, one turn, or one set of checks.
//
// Requests and results are plain values that survive JSON. What happens on
// the way goes to a [Sink]. A runner decides nothing about the job, and has
// no access to the store. All text that it hands out is redacted and printable.
package runner

import (
	"context"
	"sync"
	"time"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/opencode"
	"remit/internal/procid"
	"remit/internal/workspace"
)

// A Runner holds what is particular to this machine and its user.
type Runner struct {
	Dirs    config.Dirs
	User    config.User
	Tools   opencode.Tools
	Account opencode.Account
	// Self is Remit's executable, and Environ the user's environment.
	Self    string
	Environ []string
	// Program is the remit that was asked, which unlike Self is known before the tools are, and may be replaced.
	Program string
	// Supervisor is the program that supervises the jobs, if that is not Self.
	Supervisor string
	// Guest is set if the job came from another machine.
	Guest *Guest
}

func (r *Runner) data() layout.Data { return layout.Data(r.Dirs.Data) }

// Project returns the store and the workspaces of a repository.
func (r *Runner) Project(repo string) *workspace.Project {
	return workspace.OpenProject(r.data().Project(repo)).Of(repo)
}

// A Site says for which job a step runs, and under what rules.
type Site struct {
	Job     job.ID
	Repo    string
	Base    change.Base
	Policy  contract.Policy
	Sandbox contract.Confinement
	// Moved is that of the job's latest snapshot.
	Moved []change.File `json:",omitempty"`
}

// SiteOf returns the site of j's steps.
func SiteOf(j *job.Job) Site {
	return Site{
		Job: j.ID, Repo: j.Repo, Base: j.Base, Policy: j.Contract.Policy, Sandbox: j.Dispatch.Sandbox,
		Moved: j.Work().Moved,
	}
}

// An EventKind says what an [Event] reports.
type EventKind string

// The kinds of event.
const (
	ProcessStarted EventKind = "process_started" // it runs only once this is acknowledged
	ServiceStarted EventKind = "service_started" // and so does this
	ProcessEnded   EventKind = "process_ended"
	ServicesEnded  EventKind = "services_ended"
	WaitBegan      EventKind = "wait_began" // the step waits for another job's
	WaitEnded      EventKind = "wait_ended"
	SessionOpened  EventKind = "session_opened"
	StepBegan      EventKind = "step_began"
	StepEnded      EventKind = "step_ended"
	Refused        EventKind = "refused" // the turn waits out a provider's limit, or with no fault no longer does
	Dialled        EventKind = "dialled"
	Warned         EventKind = "warned"
	Progress       EventKind = "progress" // one line about what is happening
	Output         EventKind = "output"   // what a process wrote
)

// An Event is something that happened during a step.
type Event struct {
	Kind EventKind

	Process      procid.Record     `json:",omitzero"`  // for ProcessStarted and ServiceStarted
	Worker       bool              `json:",omitempty"` // for ProcessStarted: it is the turn's OpenCode
	Instructions *job.Instructions `json:",omitempty"` // for a builder's ProcessStarted
	Custody      job.Custody       `json:",omitempty"` // for a worker's ProcessStarted
	Fault        job.ProviderFault `json:",omitzero"`  // for Refused
	Dialled      job.Dialled       `json:",omitzero"`  // for Dialled
	Warning      evidence.Warning  `json:",omitzero"`  // for Warned
	Gone         bool              `json:",omitempty"` // for ProcessEnded and ServicesEnded: all of it was seen gone
	Session      job.Session       `json:",omitempty"` // for SessionOpened
	Tokens       job.Tokens        `json:",omitzero"`  // for StepEnded
	CostUSD      float64           `json:",omitempty"` // for StepEnded
	Last         bool              `json:",omitempty"` // for StepEnded: the model has finished
	Text         string            `json:",omitempty"` // for Progress and Output
}

// A Sink takes the events of a step, one at a time. It acknowledges one by
// returning nil. An error stops the step, which then returns that error.
type Sink func(Event) error

// serial returns a sink that several goroutines can share.
func (sink Sink) serial() Sink {
	var mu sync.Mutex
	return func(e Event) error {
		mu.Lock()
		defer mu.Unlock()
		return sink(e)
	}
}

// Steps takes the steps of a job, one at a time. A [Runner] does so on this
// machine, and its methods say what a caller may rely on. Trees that a step is
// given, or returns, are in this machine's store.
type Steps interface {
	Prepare(context.Context, PrepareRequest, Sink) ([]evidence.CheckResult, error)
	Turn(context.Context, TurnRequest, Sink) (TurnResult, error)
	Check(context.Context, CheckRequest, Sink) ([]evidence.CheckResult, error)
	ExhibitDir(job.ID, Exhibit) string
}

// A Seater waits until another machine has a slot for j, and a sandbox that admits
// its checks, and takes that slot.
// The local runner says where j's trees are, and how to reach the others.
type Seater func(ctx context.Context, local *Runner, j *job.Job) (Seat, error)

// A Seat is a slot of another machine. Any of its steps may give a [LostError].
type Seat struct {
	Steps
	Machine job.MachineID
	Label   string
	// Sandbox is the level that the machine has proved.
	Sandbox contract.Confinement
	Staff   Staff
	// HasProfile is true if the machine grants the profile that the job names.
	HasProfile bool
	// StopsWithin is how long the machine's processes may outlast this one.
	StopsWithin time.Duration
	// Leave gives the slot back.
	Leave func()
}

// A LostError says that a step's machine is gone.
type LostError struct {
	Why string
	// StopsBy is set if the machine is out of reach. Nothing is then known of the
	// step, except that its processes will have stopped by this time. A machine
	// that was shut down has stopped the step, and returned what it left.
	StopsBy time.Time
}

func (e *LostError) Error() string { return e.Why }

// Staff is the models that a machine would use for a job.
type Staff struct {
	Model, ReviewModel job.Model
	// Unpriced lists those of them for which it knows no price.
	Unpriced []job.Model
}

// Staff chooses the models of a job. Either may be asked for, or be empty.
// It first completes r's account, which may take a request to a company's server.
func (r *Runner) Staff(ctx context.Context, model, reviewModel job.Model) (Staff, error) {
	account, err := r.Account.Complete(ctx)
	if err != nil {
		return Staff{}, err
	}
	r.Account = account
	builder, err := r.Account.ChooseModel(model, job.Model(r.User.OpenCode.Model))
	if err != nil {
		return Staff{}, err
	}
	reviewer, err := r.Account.ChooseModel(reviewModel, job.Model(r.User.OpenCode.ReviewModel), builder)
	s := Staff{Model: builder, ReviewModel: reviewer}
	for _, m := range []job.Model{builder, reviewer} {
		if !r.Worker().Priced(m) {
			s.Unpriced = append(s.Unpriced, m)
		}
	}
	return s, err
}
