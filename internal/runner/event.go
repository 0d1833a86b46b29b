package runner

import (
	"sync"

	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/procid"
)

// An EventKind says what an [Event] reports.
type EventKind string

// The kinds of event.
const (
	ProcessStarted EventKind = "process_started" // the process runs only once this is acknowledged
	ServiceStarted EventKind = "service_started" // likewise for a service
	ProcessEnded   EventKind = "process_ended"
	ServicesEnded  EventKind = "services_ended"
	WaitBegan      EventKind = "wait_began" // the step waits for a lock that another job holds
	WaitEnded      EventKind = "wait_ended"
	SessionOpened  EventKind = "session_opened"
	StepBegan      EventKind = "step_began"
	StepEnded      EventKind = "step_ended"
	Refused        EventKind = "refused" // the turn waits out a provider's limit; a zero Fault ends the wait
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
	Gone         bool              `json:",omitempty"` // for ProcessEnded and ServicesEnded: no process of it is left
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
