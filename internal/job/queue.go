package job

import (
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
	Capacity int `json:"capacity"`
	// Since is when the job entered its state.
	Since time.Time `json:"since"`
	// Sandbox is the level that was proved for this stretch.
	Sandbox contract.Confinement `json:"sandbox"`

	// Awaits says what a queued job waits for before it may have a slot.
	Awaits Wait `json:"awaits,omitempty"`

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
}

// Enqueue makes j wait for a slot under d, to begin with the given step.
func (j *Job) Enqueue(d Dispatch, step Step, now time.Time) {
	d.Step, d.Since, d.Resumed = step, now, j.State.Interrupted()
	if d.Awaits, d.Prepared, d.StopRequested = "", false, false; j.Batch != "" && len(j.Parents) > 0 {
		d.Awaits = ForParents
	}
	j.Dispatch = d
	j.Worker.Sandbox = j.Worker.Sandbox.Weaker(d.Sandbox)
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
	Machine, Project int
}

// Admissible returns the waiting jobs of line that may start now. The line is
// served in order, except that a full project does not hold up the others.
// The newest job has the latest word on the machine's capacity.
func Admissible(line []Place) []ID {
	total, inRepo := 0, map[string]int{}
	for _, p := range line {
		if p.Running {
			total++
			inRepo[p.Repo]++
		}
	}
	var admitted []ID
	full := map[string]bool{}
	for _, p := range line {
		if p.Running {
			continue
		}
		if total >= line[len(line)-1].Machine {
			break
		}
		if full[p.Repo] = full[p.Repo] || inRepo[p.Repo] >= p.Project; !full[p.Repo] {
			admitted = append(admitted, p.ID)
			total++
			inRepo[p.Repo]++
		}
	}
	return admitted
}
