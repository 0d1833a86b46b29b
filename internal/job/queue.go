package job

import (
	"cmp"
	"time"

	"remit/internal/contract"
)

// A SupervisorID names a supervisor, and the lock that is its sign of life.
type SupervisorID string

// A Dispatch is one stretch of a job's life under one supervisor:
// from entering the queue until it rests.
type Dispatch struct {
	Supervisor SupervisorID `json:"supervisor"`
	PID        int          `json:"pid,omitempty"`
	// Capacity is how many jobs may run at once on the machine.
	// It is 0 for a job of the fleet, which takes none of its slots.
	Capacity int `json:"capacity"`
	// Since is when the job entered its state.
	Since time.Time `json:"since"`
	// Sandbox is the level that was proved for this stretch.
	Sandbox contract.Confinement `json:"sandbox"`

	// Awaits says what a queued job waits for before it may have a slot.
	Awaits Wait `json:"awaits,omitempty"`

	// Seated is true while a machine of the fleet has the job.
	Seated bool `json:"seated,omitempty"`

	Prepared      bool `json:"prepared,omitempty"`
	Step          Step `json:"step"`
	Resumed       bool `json:"resumed,omitempty"`
	StopRequested bool `json:"stop_requested,omitempty"`
}

// A Wait is something other than a slot that a queued job waits for.
type Wait string

// The waits.
const (
	ForParents     Wait = "parents"
	ForJointReview Wait = "joint_review"
)

// InLine reports whether j has a slot, or is in line for one.
func (j *Job) InLine() bool { return j.State.Active() && j.Dispatch.Awaits == "" }

// Hold makes a running job give up its slot and wait, under the same supervisor.
func (j *Job) Hold(w Wait, now time.Time) {
	j.Usage.Time = contract.Duration(j.Elapsed(now))
	j.State, j.Dispatch.Awaits, j.Dispatch.Since, j.Dispatch.Prepared = Queued, w, now, false
	j.Dispatch.Seated = false
}

// Enqueue makes j wait for a slot under d, to begin with the given step.
func (j *Job) Enqueue(d Dispatch, step Step, now time.Time) {
	d.Step, d.Since, d.Resumed = step, now, j.State.Interrupted()
	if d.Awaits, d.Prepared, d.StopRequested = "", false, false; j.Batch != "" && len(j.Parents) > 0 {
		d.Awaits = ForParents
	}
	if j.OnFleet() {
		d.Capacity, d.Sandbox = 0, "" // See [Job.Seat].
	} else {
		j.Worker.Sandbox = j.Worker.Sandbox.Weaker(d.Sandbox)
	}
	j.Dispatch = d
	j.State, j.Reason, j.Detail, j.Hint = Queued, "", "", ""
}

// Admit gives a queued job its slot, and starts its clock.
func (j *Job) Admit(now time.Time) { j.State, j.Dispatch.Since = Running, now }

// Rest ends j's dispatch, if it has one, and leaves it in the given state.
func (j *Job) Rest(e Ending, now time.Time) {
	j.Usage.Time = contract.Duration(j.Elapsed(now))
	j.Dispatch = Dispatch{}
	j.State, j.Reason, j.Detail, j.Hint = e.State, e.Reason, e.Detail, e.Hint
	j.Round.Concluded = j.Round.Concluded || e.State == Ready || e.State == NeedsReview || e.State == Blocked && !e.Reason.inherited()
	if e.State != NeedsInput {
		j.Question = nil
	}
}

// A Place is an active job's claim on a slot.
type Place struct {
	ID      ID
	Repo    string
	Running bool
	// Machine and Project are the capacities that the job must respect.
	// With a Machine of 0 it takes no slot of this machine.
	Machine, Project int
}

// Admissible returns the waiting jobs of line that may start now. The line is
// served in order, except that a full project does not hold up the others.
// The newest job has the latest word on the machine's capacity.
func Admissible(line []Place) []ID {
	total, capacity, inRepo := 0, 0, map[string]int{}
	count := func(p Place) {
		total += min(p.Machine, 1)
		inRepo[p.Repo]++
	}
	for _, p := range line {
		capacity = cmp.Or(p.Machine, capacity)
		if p.Running {
			count(p)
		}
	}
	var admitted []ID
	full := map[string]bool{}
	for _, p := range line {
		if p.Running {
			continue
		}
		if p.Machine > 0 && total >= capacity {
			continue
		}
		if full[p.Repo] = full[p.Repo] || inRepo[p.Repo] >= p.Project; !full[p.Repo] {
			admitted = append(admitted, p.ID)
			count(p)
		}
	}
	return admitted
}
