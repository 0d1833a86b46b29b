package fleet

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/runner"
)

// This file holds what a supervisor and a worker tell each other, through the
// bucket and through Temporal. Released workers rely on every name in it.

// format changes whenever these types, or the runner's requests, change their meaning.
const format = 2

// A seatID names one stay of a job on a machine, and its workflow.
type seatID string

func (id seatID) prefix() string    { return "seats/" + string(id) + "." }
func (id seatID) claim() key[claim] { return key[claim](id.prefix() + "claim") }
func (id seatID) grant() key[grant] { return key[grant](id.prefix() + "grant") }

// A stepID names one step in a seat.
type stepID struct {
	Seat   seatID
	Number int
}

func (id stepID) String() string        { return fmt.Sprintf("%s-step-%d", id.Seat, id.Number) }
func (id stepID) prefix() string        { return fmt.Sprintf("%s%d.", id.Seat.prefix(), id.Number) }
func (id stepID) request() key[request] { return key[request](id.prefix() + "request") }
func (id stepID) result() key[result]   { return key[result](id.prefix() + "result") }

// events names the nth chunk of the step's events, from 0.
func (id stepID) events(n int) key[[]runner.Event] {
	return key[[]runner.Event](fmt.Sprintf("%sevents-%d", id.prefix(), n))
}

// A claim asks for a seat.
type claim struct {
	Format int
	Job    job.ID
	// Origin identifies the submitter. Repo is a path on the submitter's machine, which a worker uses
	// only as a name.
	Origin, Repo       string
	Profile            string
	Model, ReviewModel job.Model
}

// A grant answers a claim.
type grant struct {
	Machine job.MachineID
	Label   string
	// Data is the machine's data directory.
	Data    string
	Sandbox contract.Confinement
	// Models keeps the name by which other releases read it.
	Models     runner.Models `json:"Staff"`
	HasProfile bool
	// Has lists trees of the repository that need not be sent again.
	Has     []change.Tree
	Refusal *fault.Error
}

// A request asks for exactly one of a runner's steps.
type request struct {
	Packs   []treePack             `json:"Parcels"` // as released workers know it
	Prepare *runner.PrepareRequest `json:",omitempty"`
	Turn    *runner.TurnRequest    `json:",omitempty"`
	Check   *runner.CheckRequest   `json:",omitempty"`
}

// A result is all that a step returned.
type result struct {
	Turn   runner.TurnResult
	Checks []evidence.CheckResult
	// Pack holds the builder's snapshot, if the turn changed the tree.
	Pack    packID
	Setup   *runner.SetupError
	Failure *fault.Error
	// ShutDown is true if the machine was told to stop, and takes no more steps.
	ShutDown bool
}

func (r result) err() error {
	var err error
	if r.Failure != nil {
		err = r.Failure
	}
	if r.Setup != nil {
		err = errors.Join(r.Setup, err)
	}
	return err
}

const (
	// beatInterval is how soon a worker learns that a step is to stop.
	beatInterval = 400 * time.Millisecond
	// stopTime is more than a worker takes to end a process that ignores TERM.
	stopTime = 6 * time.Second
)

// The names that Temporal knows.
const (
	seatWorkflow = "remit.seat"
	stepWorkflow = "remit.step"
	holdActivity = "remit.hold"
	takeActivity = "remit.take"
	wantedQuery  = "wanted"

	// anyMachine is the task queue in which jobs wait for the first free slot.
	anyMachine    = "remit-fleet"
	activityQueue = enums.TASK_QUEUE_TYPE_ACTIVITY
)

// queueOf returns the task queue that only one machine serves.
func queueOf(id job.MachineID) string { return "remit-machine-" + string(id) }

// abandonAfter ends the workflows of a supervisor that died. The limits of a
// job are its supervisor's to enforce.
const abandonAfter = 30 * 24 * time.Hour

// A ticket is the input of a workflow and of its one activity, and all that
// Temporal's history holds.
type ticket struct {
	Seat seatID
	// Step is 0 on the ticket for the seat itself.
	Step      int
	Queue     string
	LostAfter time.Duration
}

func (t ticket) step() stepID { return stepID{t.Seat, t.Step} }

// runActivity runs the ticket's activity, at most once.
func (t ticket) runActivity(ctx workflow.Context, activity string) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:           t.Queue,
		StartToCloseTimeout: abandonAfter,
		HeartbeatTimeout:    t.LostAfter,
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	return workflow.ExecuteActivity(ctx, activity, t).Get(ctx, nil)
}

// seatFlow lasts for as long as a job waits for a slot, or has one.
func (d *Dispatcher) seatFlow(ctx workflow.Context, t ticket) error {
	// The answer to a query is not replayed from the workflow's history, so it may depend on outside state.
	wanted := func() (bool, error) {
		l, ok := d.seats.Load(t.Seat)
		return ok && l.(*lease).renew(), nil
	}
	if err := workflow.SetQueryHandler(ctx, wantedQuery, wanted); err != nil {
		return err
	}
	return t.runActivity(ctx, holdActivity)
}

func stepFlow(ctx workflow.Context, t ticket) error { return t.runActivity(ctx, takeActivity) }
