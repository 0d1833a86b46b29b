package job

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"remit/internal/contract"
)

// A SupervisorID names a supervisor, and the lock that is its sign of life.
type SupervisorID string

// A Supervisor is a process that drives jobs, with what it is equipped for.
type Supervisor struct {
	ID  SupervisorID `json:"supervisor"`
	PID int          `json:"pid,omitempty"`
	// Capacity is how many jobs may run at once on its machine.
	Capacity int `json:"capacity"`
	// Proved is the sandbox level that its machine was shown to enforce. If it is empty, no job can run on that
	// machine.
	Proved contract.Confinement `json:"proved,omitempty"`
	// Fleet is true if it can run jobs on the fleet.
	Fleet bool `json:"fleet,omitempty"`
	// Knows names the credential variables that the supervisor has, for its own jobs and for the other sides of their
	// joint review.
	Knows []string `json:"knows,omitempty"`
	// Attended is true if a command waits for its jobs, and goes on with them by itself.
	Attended bool `json:"attended,omitempty"`
	// Format is the store format of the supervisor's release. It is zero for the first release.
	Format int `json:"format,omitempty"`
}

// lack names a variable that gave j a credential, and that s does not have.
func (s Supervisor) lack(j *Job) (name string, lacks bool) {
	i := slices.IndexFunc(j.Credentials, func(name string) bool { return !slices.Contains(s.Knows, name) })
	if i < 0 {
		return "", false
	}
	return j.Credentials[i], true
}

// ErrNeedsSupervisor is the error of an event that would set a job going, but names no supervisor.
var ErrNeedsSupervisor = errors.New("the job needs a supervisor")

// unfit says why s cannot run j, or is nil.
func (s Supervisor) unfit(j *Job) error {
	name, lacks := s.lack(j)
	switch {
	case s.ID == "":
		return ErrNeedsSupervisor
	case lacks:
		return fmt.Errorf("its credential %s is not set", name)
	case j.OnFleet() && !s.Fleet:
		return errors.New("the fleet is out of reach")
	case j.OnFleet():
		return nil
	case s.Proved == "":
		return errors.New("this machine is not ready to run jobs")
	}
	return s.Proved.MayRun(j.Contract.Checks)
}

// A Dispatch is one stretch of a job's life under one supervisor:
// from entering the queue until it rests.
type Dispatch struct {
	Supervisor
	// Since is when the job entered its state.
	Since time.Time `json:"since"`
	// Sandbox is the level that its steps run at, on whichever machine.
	Sandbox contract.Confinement `json:"sandbox"`
	// Awaits says what a queued job waits for before it may have a slot.
	Awaits Wait `json:"awaits,omitempty"`
	// Seated is true while a machine of the fleet has the job.
	Seated bool `json:"seated,omitempty"`
	// Paused is true while its step waits for another job's, which costs no running time.
	Paused bool `json:"paused,omitempty"`

	Prepared      bool `json:"prepared,omitempty"`
	Step          Step `json:"step"`
	Resumed       bool `json:"resumed,omitempty"`
	StopRequested bool `json:"stop_requested,omitempty"`
	// Corrected is true from [Correct] until the step that was under way has ended.
	Corrected bool `json:"corrected,omitempty"`
}

// A Step is one thing for a supervisor to do.
type Step string

// The steps, each with the event that ends it.
const (
	StepPrepare  Step = "prepare"  // [Prepared]
	StepBuild    Step = "build"    // [Snapshotted], then [Replied]
	StepResearch Step = "research" // [Replied]
	StepCheck    Step = "check"    // [Checked]
	StepReview   Step = "review"   // [Reviewed]
	StepUnion    Step = "union"    // what [Batch.Integrated] gives
	StepJoint    Step = "joint"    // what [Sides.Judged] gives
	// StepJudge stands for whatever the evidence calls for, until that is decided.
	StepJudge Step = "judge"
)

// Step returns the step that a running job takes now.
func (j *Job) Step() Step {
	if !j.Dispatch.Prepared {
		return StepPrepare
	}
	return j.Dispatch.Step
}

// firstStep returns the step with which work on j begins.
func (j *Job) firstStep() Step {
	if j.Lane == contract.Other {
		return StepResearch
	}
	return StepBuild
}

// A Wait is what a queued job waits for, other than a slot.
type Wait string

// The waits.
const (
	ForParents     Wait = "parents"
	ForUnion       Wait = "union"
	ForJointReview Wait = "joint_review"
	ForProvider    Wait = "provider"
	// ForParentsUnion is for a job whose parents conflict, which their union will mend.
	ForParentsUnion Wait = "parents_union"
)

// OnParents reports whether w ends with something that the job's parents do.
func (w Wait) OnParents() bool { return w == ForParents || w == ForParentsUnion }

// InLine reports whether j has a slot, or is in line for one.
func (j *Job) InLine() bool { return j.State.Active() && j.Dispatch.Awaits == "" }

// stopClocks adds the stretch that ends now to what j has used.
func (j *Job) stopClocks(now time.Time) {
	j.Usage.Time, j.Usage.Waited = contract.Duration(j.Elapsed(now)), contract.Duration(j.Waited(now))
}

// enqueue makes j wait for a slot under s, to begin with the given step.
func (j *Job) enqueue(s Supervisor, step Step, now time.Time) {
	j.stopClocks(now)
	j.Dispatch = Dispatch{
		Supervisor: s, Step: step, Since: now, Resumed: j.State.Interrupted(), StopRequested: j.Dispatch.StopRequested,
	}
	if len(j.Parents) > 0 {
		j.Dispatch.Awaits = ForParents
	}
	if !j.OnFleet() { // On the fleet, the machine decides the sandbox: see [Seated].
		j.Dispatch.Sandbox, j.Worker.Sandbox = s.Proved, j.Worker.Sandbox.Weaker(s.Proved)
	}
	j.State, j.Reason, j.Detail, j.Hint = Queued, "", "", ""
	j.Question = nil
	j.Fault = ProviderFault{}
}

// hold makes an active job give up its slot and wait, unless it has to stop.
func (j *Job) hold(w Wait, s Surroundings) {
	j.stopClocks(s.Now)
	j.State, j.Dispatch.Awaits, j.Dispatch.Since = Queued, w, s.Now
	j.Dispatch.Prepared, j.Dispatch.Seated, j.Dispatch.Paused, j.Dispatch.Corrected = false, false, false, false
	if w == ForUnion || w == ForJointReview {
		j.Dispatch.Step = StepJudge
	}
	if end, stop := j.Interruption(s); stop {
		j.rest(end, s.Now)
	}
}

// rest ends j's dispatch, if it has one, and leaves it in the given state.
func (j *Job) rest(e Ending, now time.Time) {
	j.stopClocks(now)
	handedIn := j.Dispatch.Step != "" && j.Dispatch.Step != j.firstStep()
	j.Round.Unjudged = handedIn && e.State.Interrupted() && (j.AwaitsProvider() || j.Budget.Spent)
	j.Dispatch, j.Question = Dispatch{}, nil
	j.State, j.Reason, j.Detail, j.Hint = e.State, e.Reason, e.Detail, e.Hint
	if e.State == Blocked && !e.Reason.inherited() {
		j.Detail = j.mentionWithheld(e.Detail)
	}
	if slices.Contains(judged, e.State) && !e.Reason.inherited() {
		j.Round.Concluded = true
	}
}
