package runner

import (
	"context"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

// A Seater waits until another machine has a free slot for j, and a sandbox that j's checks may run in. It then
// takes that slot. The local runner says where j's trees are, and how to reach the other machines.
type Seater func(ctx context.Context, local *Runner, j *job.Job) (Seat, error)

// A Seat is a slot of another machine. Any of its steps may give a [LostError].
type Seat struct {
	Steps
	Machine job.MachineID
	Label   string
	// Sandbox is the level that the machine has proved.
	Sandbox contract.Confinement
	Models  Models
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
