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

// A Reason says why a job is in its state. The comment on each is its text in docs/codes.md.
type Reason string

// RateLimited means that the job is waiting for its provider's rate limit or overload to end, for as long as its
// [patience](night.md) allows.
// State: queued
// Way out: You need not do anything. `remit stop JOB` ends the wait.
const RateLimited Reason = "rate_limited"

// Reasons for [Blocked].
const (
	// RoundCap means that the last allowed round ended with an open finding, a failed check or a file out of scope.
	// State: blocked
	// Way out: Allow one more round with `remit revise JOB --extend`. If the job has had a review, you can
	// instead waive a finding or a check, with `remit accept JOB --waive NAME --reason TEXT`.
	RoundCap Reason = "round_cap"
	// NoChange means that the builder changed nothing, or only files that are ignored or withheld.
	// State: blocked
	// Way out: Read the builder's summary, and then run `remit revise JOB TEXT`. To include a withheld file, list it
	// in `secrets.allow` and start a new job.
	NoChange Reason = "no_change"
	// NoProgress means that a whole round changed no file, and the objections still stand.
	// State: blocked
	// Way out: Give the builder advice with `remit revise JOB TEXT`. If the job has had a review, you can instead
	// waive the objections.
	NoProgress Reason = "no_progress"
	// WorkerBlocked means that the worker handed the task back. `detail` says what it lacks.
	// State: blocked
	// Way out: Supply that with `remit revise JOB TEXT`. If a failing test is itself wrong, start a new job with
	// `--may-change-tests`.
	WorkerBlocked Reason = "worker_blocked"
	// Environment means that a check cannot run on this machine, for example because a program is missing. If the
	// job is stopped, its batch sent it back for another round from a shell that lacks something the job needs.
	// State: blocked, stopped
	// Way out: If it is blocked, install what is missing, and then follow `next`. If a [setup recipe](setup.md)
	// should install it, add one and run `remit mission amend MISSION --reload` first. If it is stopped, provide
	// what `detail` names, and run `remit revise JOB`.
	Environment Reason = "environment"
	// DependencyFailed means that a task that this job depends on did not become ready.
	// State: blocked
	// Way out: Fix that task first. `remit revise BATCH` resumes the tasks in order.
	DependencyFailed Reason = "dependency_failed"
	// MergeConflict means that the changes of the job's parents conflict with each other. Or they conflict with the
	// job's own change, and it has no round left.
	// State: blocked
	// Way out: Revise a parent until the parents agree, and then revise this job. For another round, run
	// `remit revise JOB --extend`.
	MergeConflict Reason = "merge_conflict"
	// RevisionOpen means that the change passed its review, but the builder has not delivered the revision that you
	// asked for.
	// State: blocked
	// Way out: Run `remit revise JOB`, or waive `revision_open`.
	RevisionOpen Reason = "revision_open"
	// ReviewRefused means that an earlier release of Remit called the job ready, although its reviewer had refused
	// it.
	// State: blocked
	// Way out: Run `remit review JOB`, or waive `review_refused`.
	ReviewRefused Reason = "review_refused"
	// TestsSilenced means that you asked for a review, and a [failing test is still silenced](tests.md) instead of
	// fixed.
	// State: blocked
	// Way out: Run `remit revise JOB TEXT`, or waive `tests_silenced`.
	TestsSilenced Reason = "tests_silenced"
	// PolicyFrozen means that a check fails both with and without the change, and you have since edited
	// `.remit.toml` in a way that bears on it. The job still uses the old file.
	// State: blocked
	// Way out: Run `remit mission amend MISSION --reload`, and then `remit review JOB`.
	PolicyFrozen Reason = "policy_frozen"
	// UnionFailed means that the change does not merge or does not pass [together with its batch](batches.md), and
	// another round would not help.
	// State: blocked
	// Way out: Fix what `detail` names, and run `remit review JOB`. Or waive `union_failed`.
	UnionFailed Reason = "union_failed"
)

// Reasons for [Failed]. A reviewer that fails leaves its job in [NeedsReview].
const (
	// WorkerFailed means that the provider or OpenCode failed, the worker gave up, or its change is too large.
	// `detail` has the cause, and `provider_fault` has [the kind of a provider's refusal](providers.md). If it was
	// the reviewer that failed, the job is `needs_review`.
	// State: failed, needs_review
	// Way out: Fix the cause; for a bad key, run `opencode auth login`. Then run `remit revise JOB`, or
	// `remit review JOB` if the reviewer failed. By itself, Remit retries only what [patience](night.md) covers.
	WorkerFailed Reason = "worker_failed"
	// SetupFailed means that a setup command failed, or a [service](setup.md) did not come up.
	// State: failed
	// Way out: Try the recipe with `remit doctor --setup`. If you edit it, run
	// `remit mission amend MISSION --reload`. Then run `remit revise JOB`.
	SetupFailed Reason = "setup_failed"
	// SetupTimeout means that the setup, or the start of a service, took longer than its `timeout`.
	// State: failed
	// Way out: Raise that timeout. Then run `remit mission amend MISSION --reload` and `remit revise JOB`.
	SetupTimeout Reason = "setup_timeout"
	// Internal means that the supervisor could not go on, for example because the disk is full.
	// State: failed
	// Way out: Fix what `detail` names, and run `remit revise JOB`.
	Internal Reason = "internal"
)

// Reasons for [Stopped]. A lease or mission that lapses adds its error code.
const (
	// Requested means that someone stopped the job, or told its supervisor to end.
	// State: stopped
	// Way out: Resume it with `remit revise JOB`.
	Requested Reason = "requested"
	// Timeout means that the job has used up its running time.
	// State: stopped
	// Way out: Run `remit revise JOB --extend`. For later jobs, raise `limits.timeout`.
	Timeout Reason = "timeout"
	// Budget means that the job has reached its limit on turns, steps or cost, or its batch has spent
	// [its budget](night.md).
	// State: stopped
	// Way out: Run `remit revise JOB --extend`, which also takes a batch. For later jobs, raise that limit.
	Budget Reason = "budget"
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
