// Package runner runs one step of a job on this machine: preparing its
// workspaces, one turn, or one set of checks.
//
// Requests and results are plain values that survive JSON. What happens on
// the way goes to a [Sink]. A runner decides nothing about the job, and has
// no access to the store. All text that it hands out is redacted and printable.
package runner

import (
	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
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
	// Supervisor is the program that supervises the jobs, if that is not Self.
	Supervisor string
}

func (r *Runner) data() layout.Data { return layout.Data(r.Dirs.Data) }

func (r *Runner) openProject(repo string) *workspace.Project {
	return workspace.OpenProject(r.data().Project(repo))
}

// A Site says for which job a step runs, and under what rules.
type Site struct {
	Job     job.ID
	Repo    string
	Base    change.Base
	Policy  contract.Policy
	Sandbox contract.Confinement
}

// SiteOf returns the site of j's steps.
func SiteOf(j *job.Job) Site {
	return Site{Job: j.ID, Repo: j.Repo, Base: j.Base, Policy: j.Contract.Policy, Sandbox: j.Dispatch.Sandbox}
}

// An EventKind says what an [Event] reports.
type EventKind string

// The kinds of event.
const (
	ProcessStarted EventKind = "process_started" // it runs only once this is acknowledged
	ProcessEnded   EventKind = "process_ended"
	SessionOpened  EventKind = "session_opened"
	StepBegan      EventKind = "step_began"
	StepEnded      EventKind = "step_ended"
	Progress       EventKind = "progress" // one line about what is happening
	Output         EventKind = "output"   // what a process wrote
)

// An Event is something that happened during a step.
type Event struct {
	Kind EventKind

	Process      procid.Record     `json:",omitzero"`  // for ProcessStarted
	Worker       bool              `json:",omitempty"` // for ProcessStarted: it is the turn's OpenCode
	Instructions *job.Instructions `json:",omitempty"` // for a builder's ProcessStarted
	Gone         bool              `json:",omitempty"` // for ProcessEnded: all of it was seen gone
	Session      job.Session       `json:",omitempty"` // for SessionOpened
	Tokens       int64             `json:",omitempty"` // for StepEnded
	CostUSD      float64           `json:",omitempty"` // for StepEnded
	Last         bool              `json:",omitempty"` // for StepEnded: the model has finished
	Text         string            `json:",omitempty"` // for Progress and Output
}

// A Sink takes the events of a step, one at a time. It acknowledges one by
// returning nil. An error stops the step, which then returns that error.
type Sink func(Event) error
