package fleet

import (
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"remit/internal/job"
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
	// The answer is no part of the history, so it may come from outside it.
	if err := workflow.SetQueryHandler(ctx, wantedQuery, func() (bool, error) { return d.renew(t.Seat), nil }); err != nil {
		return err
	}
	return t.runActivity(ctx, holdActivity)
}

func stepFlow(ctx workflow.Context, t ticket) error { return t.runActivity(ctx, takeActivity) }
