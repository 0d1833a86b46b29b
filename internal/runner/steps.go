package runner

import (
	"context"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

// Steps takes the steps of a job, one at a time. A [Runner] does so on this
// machine, and its methods say what a caller may rely on. Trees that a step is
// given, or returns, are in this machine's store.
type Steps interface {
	Prepare(context.Context, PrepareRequest, Sink) error
	Turn(context.Context, TurnRequest, Sink) (TurnResult, error)
	Check(context.Context, CheckRequest, Sink) ([]job.CheckResult, error)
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
func (r *Runner) Staff(model, reviewModel job.Model) (Staff, error) {
	builder, err := r.Account.ChooseModel(model, job.Model(r.User.OpenCode.Model))
	if err != nil {
		return Staff{}, err
	}
	reviewer, err := r.Account.ChooseModel(reviewModel, job.Model(r.User.OpenCode.ReviewModel), builder)
	s := Staff{Model: builder, ReviewModel: reviewer}
	for _, m := range []job.Model{builder, reviewer} {
		if !r.Account.Priced(m, r.Dirs.Cache) {
			s.Unpriced = append(s.Unpriced, m)
		}
	}
	return s, err
}
