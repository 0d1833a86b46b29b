package job

import (
	"slices"
	"strings"

	"remit/internal/fault"
)

// A State says where a job stands. States are part of the public interface.
type State string

// A job has a supervisor only while it is [Queued] or [Running].
const (
	Queued      State = "queued"
	Running     State = "running"
	NeedsInput  State = "needs_input"
	NeedsReview State = "needs_review"
	Blocked     State = "blocked"
	Ready       State = "ready"
	Accepted    State = "accepted"
	Done        State = "done"
	Declined    State = "declined"
	Failed      State = "failed"
	Stopped     State = "stopped"
	Lost        State = "lost"
	Discarded   State = "discarded"
)

var states = []State{
	Queued, Running, NeedsInput, NeedsReview, Blocked, Ready,
	Accepted, Done, Declined, Failed, Stopped, Lost, Discarded,
}

// States lists every state.
func States() []State { return slices.Clone(states) }

// ParseState parses a state in any letter case.
func ParseState(text string) (State, error) {
	if s := State(strings.ToLower(strings.TrimSpace(text))); slices.Contains(states, s) {
		return s, nil
	}
	return "", fault.New(fault.InvalidArgument, "%q is not a state", text).WithHint("the states are %v", states)
}

// Active reports whether a job in state s moves on by itself.
func (s State) Active() bool { return s == Queued || s == Running }

// Final reports whether a job in state s will never run again.
func (s State) Final() bool { return s == Accepted || s == Done || s == Declined || s == Discarded }

// Interrupted reports whether a job in state s ended in the middle of its work.
func (s State) Interrupted() bool { return s == Failed || s == Stopped || s == Lost }

// A Phase says what a running job is doing.
type Phase string

// The phases.
const (
	Preparing Phase = "preparing"
	Building  Phase = "building"
	Checking  Phase = "checking"
	Reviewing Phase = "reviewing"
)

// A Reason says why a job is in its state.
type Reason string

// RateLimited is the reason of a job that is [Queued] until its provider's limit or overload ends.
const RateLimited Reason = "rate_limited"

// Reasons for [Blocked].
const (
	RoundCap         Reason = "round_cap"
	NoChange         Reason = "no_change"
	NoProgress       Reason = "no_progress"
	WorkerBlocked    Reason = "worker_blocked"
	Environment      Reason = "environment"
	DependencyFailed Reason = "dependency_failed"
	MergeConflict    Reason = "merge_conflict"
	RevisionOpen     Reason = "revision_open"
	ReviewRefused    Reason = "review_refused"
	TestsSilenced    Reason = "tests_silenced"
	PolicyFrozen     Reason = "policy_frozen"
	UnionFailed      Reason = "union_failed"
)

// Reasons for [Failed]. A reviewer that fails leaves its job in [NeedsReview].
const (
	WorkerFailed Reason = "worker_failed"
	SetupFailed  Reason = "setup_failed"
	SetupTimeout Reason = "setup_timeout"
	Internal     Reason = "internal"
)

// Reasons for [Stopped]. A lease or mission that lapses adds its error code.
const (
	Requested Reason = "requested"
	Timeout   Reason = "timeout"
	Budget    Reason = "budget"
)

// inherited reports whether r is about a job's parents, and not its own work.
func (r Reason) inherited() bool { return r == DependencyFailed || r == MergeConflict }

// An Ending is a state in which a job rests, with its explanation.
type Ending struct {
	State  State
	Reason Reason
	// Detail gives the cause in words, and Hint the way out if there is a
	// better one than the state's usual next command.
	Detail, Hint string
}

// A Verb is something that can be asked of a job.
type Verb string

// The verbs.
const (
	VerbStop    Verb = "stop"
	VerbAnswer  Verb = "answer"
	VerbRevise  Verb = "revise"
	VerbReview  Verb = "review"
	VerbRebase  Verb = "rebase"
	VerbAccept  Verb = "accept"
	VerbApply   Verb = "apply"
	VerbLand    Verb = "land"
	VerbDiscard Verb = "discard"
	// VerbWait is only ever advised: waiting changes nothing.
	VerbWait Verb = "wait"
)

// Standing returns j's state with its reason: "stopped (timeout)".
func (j *Job) Standing() string {
	if j.Reason == "" {
		return string(j.State)
	}
	return string(j.State) + " (" + string(j.Reason) + ")"
}

// Explanation says in words why j is in its state, if there is more to say.
func (j *Job) Explanation() string {
	switch j.Dispatch.Awaits {
	case ForParents, ForParentsUnion:
		return "it waits for the tasks that it depends on"
	case ForUnion:
		return "it has passed its own review, and waits to be tested together with its batch"
	case ForJointReview:
		return "it has passed its own review, and waits for the joint one"
	case ForProvider:
		return j.Cooldown.explain()
	}
	if j.State == Running && !j.Fault.ResumeAt.IsZero() {
		return j.Fault.Waiting()
	}
	if j.AwaitsMachine() {
		return "it waits for a machine of the fleet"
	}
	if j.Dispatch.Step == StepUnion {
		return "it tests the changes of its batch together"
	}
	if j.Dispatch.Paused {
		return "it waits for another job's checks or services"
	}
	return j.Detail
}

// Phase returns what j is doing, or "" unless it is running.
func (j *Job) Phase() Phase {
	switch {
	case j.State != Running:
		return ""
	case !j.Dispatch.Prepared:
		return Preparing
	case j.Dispatch.Step == StepBuild, j.Dispatch.Step == StepResearch:
		return Building
	case j.Dispatch.Step == StepReview, j.Dispatch.Step == StepJoint:
		return Reviewing
	}
	return Checking
}
