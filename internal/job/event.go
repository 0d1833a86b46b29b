package job

import (
	"reflect"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/procid"
	"remit/internal/review"
)

// An Event is something that happens to a job. This file has them all, and the
// table of the states in which each may happen.
type Event interface {
	// apply cannot fail. An event that a rule may refuse is [guarded] too.
	apply(*Job, Surroundings)
}

// What people and agents ask for. verbs.go says what each does.
type (
	// Start begins a new job on its Base. One that needs no worker ends at once.
	Start struct{ Request }
	// Answer answers the open question. It changes no scope, limit or permission.
	Answer struct{ Request }
	// Revise asks for one more round, or resumes the one that was interrupted.
	Revise struct{ Request }
	// Correct is [Revise] for an active job, whose step it ends.
	Correct struct{ Request }
	// Recheck has the latest snapshot checked and reviewed again.
	Recheck struct{ Request }
	// Rebase moves a change to another base, and has it judged there. For a new job it follows [Job.Successor].
	Rebase struct {
		Request
		Destination
	}
	// Replaced names the successor of an accepted job. An empty By removes the successor again.
	Replaced struct{ By ID }
	// Judge is a verdict from the holder of a reviewer's lease.
	Judge struct {
		Verdict  review.Verdict
		Tree     change.Tree
		Reviewer contract.Party
		// Builders are the holders of builder's leases in the mission.
		Builders []contract.Party
		// Supervisor may be zero, unless the verdict starts another round.
		Supervisor Supervisor
		Drift      contract.Drift
	}
	// Stop asks a running job to stop, and stops any other that waits.
	Stop struct{}
	// Accept makes a job final if every gate holds, apart from what is waived.
	Accept struct {
		// Tree, unless it is empty, must name the latest snapshot.
		Tree   change.Tree
		Waive  []string
		Reason string
	}
	// BeginApply journals a plan before its first write to the work tree.
	BeginApply struct{ Journal Journal }
	// FinishApply says that the journalled plan has been carried out. It is Untested if no check has seen the result.
	FinishApply struct{ Untested bool }
	// UndoApply says that an apply was rolled back. Earlier is the journal that the job had before it, if any.
	UndoApply struct{ Earlier *Journal }
	// BeginLanding journals a landing before its branch is written.
	BeginLanding struct{ Landing Landing }
	// EndLanding says whether that branch has been Written.
	EndLanding struct{ Written bool }
	// Discard drops a job's work.
	Discard struct{}
)

// What a supervisor sees. prepare.go, process.go, delivery.go and steps.go say what most of them do.
type (
	// Seated says that a machine of the fleet has taken the job.
	Seated struct {
		Remote             Remote
		Sandbox            contract.Confinement
		Model, ReviewModel Model
		Outlook            Outlook
	}
	// Prepared says that the job's workspaces are ready.
	Prepared struct{}
	// Unequipped says that the workspaces are ready, but the programs of these checks are missing.
	Unequipped struct{ Results []evidence.CheckResult }
	// SetupBroke says that a command of the recipe or a service did not pass, or was Stopped.
	SetupBroke struct {
		Result  evidence.CheckResult
		Stopped bool
	}
	// ProcessStarted records a process before it may run. Turn is set if the process is a worker's.
	ProcessStarted struct {
		Process procid.Record
		Turn    *Turn
	}
	// ProcessEnded says whether the process and all its descendants were seen gone.
	ProcessEnded struct{ Gone bool }
	// ServiceStarted records a service's process before it may run.
	ServiceStarted struct{ Process procid.Record }
	// ServicesEnded says whether all the services were seen gone.
	ServicesEnded struct{ Gone bool }
	// Paused stops the clock while the step waits for another job's.
	Paused struct{}
	// Unpaused ends a pause.
	Unpaused struct{}
	// SessionOpened names the session of the current turn.
	SessionOpened struct{ Session Session }
	// SessionLost says that a turn found no session to resume, and so did no work.
	SessionLost struct{}
	// ModelStepped counts one step of a turn.
	ModelStepped struct {
		Tokens  Tokens
		CostUSD float64
	}
	// Refused records the provider's latest refusal. A zero Fault says that the provider answers again.
	Refused struct{ Fault ProviderFault }
	// Limited makes the job wait for its provider. Asked is true if the provider refused this job's own turn, and
	// false if the job waits because another was refused.
	Limited struct {
		Cooldown Cooldown
		Asked    bool
	}
	// LimitEnded lets a job that has waited for its provider into the line.
	LimitEnded struct{}
	// Redirected says that the step which [Correct] interrupted has ended.
	Redirected struct{}
	// Dialled says that a command has asked its private network's proxy for a host.
	Dialled struct {
		Host     contract.Host
		Admitted bool
	}
	// Snapshotted is what the builder wrote, however its turn ended.
	Snapshotted struct {
		Work evidence.Work
		// Salvaged is true if nobody saw the turn end.
		Salvaged bool
	}
	// SnapshotFailed says why the workspace holds work that is in no snapshot.
	SnapshotFailed struct{ Why *fault.Error }
	// Replied is the end of a builder's or a researcher's turn.
	Replied struct{ Reply Reply }
	// Checked is the outcome of the trial that was due, which ran on Tree.
	Checked struct {
		Run  evidence.Run
		Tree change.Tree
	}
	// Reviewed is the reply of the host's reviewer.
	Reviewed struct{ Reply Reply }
	// Unreviewed says why the verdict that the job waited for is not coming.
	Unreviewed struct {
		Reason       Reason
		Detail, Hint string
	}
	// CutOff says that the job's machine is out of reach, and will have stopped
	// its processes by the given time. What they write until then is never used.
	CutOff struct{ StopsBy time.Time }
	// Interrupted ends the job in the middle of its work. If At is set, its
	// running time ended then.
	Interrupted struct {
		Ending Ending
		At     time.Time
	}
	// Edited says that the workspace of a resting job differs from its latest snapshot.
	Edited struct{ Work evidence.Work }
	// WorkspaceGone says that the builder's workspace no longer holds the job's files.
	WorkspaceGone struct{}
	// Moved says that the job's repository is now at Repo. Relocate maps a history to its new location.
	Moved struct {
		Repo     string
		Relocate func(change.History) change.History
	}
	// WorkspaceRebuilt says that the builder's workspace holds the job's files again, for the owner's shell.
	WorkspaceRebuilt struct{}
	// Warned adds a warning that cannot be derived from the job's own fields.
	Warned struct{ Warning evidence.Warning }
)

// What follows from other jobs. parents.go, rebase.go, union.go and joint.go say what each does.
type (
	// SlotGiven lets a job in line run, and starts its clock.
	SlotGiven struct{}
	// Held makes a running job give up its slot and wait.
	Held struct{ For Wait }
	// ParentsDelivered lets a job that waited for them into the line.
	ParentsDelivered struct{}
	// Budgeted says what is left of the budget of the job's batch.
	Budgeted struct{ Budget SharedBudget }
	// Stranded says that the job cannot build on its parents.
	Stranded struct{ Ending Ending }
	// Rebased puts the job on the base that its target and its parents now give, with Work on top.
	Rebased struct {
		Base    change.Base
		Work    evidence.Work
		Parents []Parent
		// SamePatch is true if its changed and context lines are as they were.
		SamePatch bool
		// Conflicts lists the paths whose edits did not survive, and Kept is the earlier tree without those.
		Conflicts []change.Path
		Kept      change.Tree
	}
	// Reparented replaces the parent From with To.
	Reparented struct{ From, To ID }
	// Unparented drops a discarded parent that the job had only because it was mended on top of it.
	Unparented struct{ From ID }
	// Reconsidered brings the state of a resting job into line with its gates.
	Reconsidered struct{}
	// Outdated sends a job to catch up with its parents before the union or the joint review.
	Outdated struct{ Supervisor Supervisor }
	// Convened chooses a waiting job to take Step on behalf of its batch.
	Convened struct{ Step Step }
	// Integrated is what came of testing the job together with its batch.
	Integrated struct{ Union evidence.Union }
	// SentBack moves the job on top of the rest of its batch, for Why.
	SentBack struct {
		Destination Destination
		Why         string
		// Supervisor tested the union. It takes over a job that has no supervisor.
		Supervisor Supervisor
	}
	// JudgedJointly is the joint reviewer's verdict. Own lists the findings that this job must answer.
	JudgedJointly struct {
		Verdict review.Verdict
		Outcome evidence.JointOutcome
		Own     []review.Finding
		// Supervisor ran the review. It takes over a job that has no supervisor.
		Supervisor Supervisor
	}
)

// A transition says in which states an event may happen, and where it may then
// lead. A job may always stay in its state.
type transition struct {
	Event    Event
	From, To []State
	// Verb is set if this is what the verb is documented to do.
	Verb Verb
}

// New is the state of a job before [Start].
const New State = ""

var (
	active      = []State{Queued, Running}
	running     = []State{Running}
	interrupted = []State{Failed, Stopped, Lost}
	judged      = []State{NeedsReview, Blocked, Ready}
	resumable   = slices.Concat(judged, interrupted)
	resting     = slices.Concat(resumable, []State{NeedsInput})
	// decided is where the plan for a running job may lead.
	decided = []State{Queued, NeedsReview, Blocked, Ready, Stopped}
)

// transitions is the whole state machine. Anything else is an error.
var transitions = []transition{
	{Start{}, []State{New}, []State{Queued, Done, Declined}, ""},
	{Answer{}, []State{NeedsInput}, []State{Queued}, VerbAnswer},
	{Revise{}, resumable, []State{Queued}, VerbRevise},
	{Correct{}, active, nil, ""},
	{Recheck{}, resumable, []State{Queued}, VerbReview},
	{Rebase{}, resumable, []State{Queued}, VerbRebase},
	{Rebase{}, []State{New}, []State{Queued}, ""},
	{Replaced{}, []State{Accepted}, nil, VerbRebase},
	{Judge{}, []State{NeedsReview, Ready}, []State{Queued, Blocked, Ready}, VerbReview},
	{Judge{}, []State{Blocked}, []State{Ready}, VerbReview},
	{Judge{}, interrupted, nil, VerbReview},
	{Stop{}, []State{Queued, NeedsInput, NeedsReview, Blocked}, []State{Stopped}, VerbStop},
	{Stop{}, running, nil, VerbStop},
	{Stop{}, interrupted, nil, ""},           // Stopping twice is harmless,
	{Discard{}, []State{Discarded}, nil, ""}, // and so is discarding.
	{Discard{}, resting, []State{Discarded}, VerbDiscard},
	{Accept{}, []State{Ready, Blocked}, []State{Accepted}, VerbAccept},
	{BeginApply{}, []State{Accepted}, nil, VerbApply},
	{BeginApply{}, resting, nil, ""}, // The owner may apply what is not accepted.
	{FinishApply{}, states, nil, ""},
	{UndoApply{}, states, nil, ""},
	{Accept{}, []State{Ready}, []State{Accepted}, VerbLand},
	{BeginLanding{}, []State{Accepted}, nil, VerbLand},
	{EndLanding{}, []State{Accepted}, nil, ""},

	{Seated{}, running, nil, ""},
	{Prepared{}, running, decided, ""},
	{Unequipped{}, running, []State{Blocked}, ""},
	{SetupBroke{}, running, []State{Failed}, ""},
	{ProcessStarted{}, running, nil, ""},
	{ProcessEnded{}, states, nil, ""},
	{ServiceStarted{}, running, nil, ""},
	{ServicesEnded{}, states, nil, ""},
	{Paused{}, running, nil, ""},
	{Unpaused{}, running, nil, ""},
	{SessionOpened{}, running, nil, ""},
	{SessionLost{}, running, []State{Stopped}, ""},
	{ModelStepped{}, running, nil, ""},
	{Refused{}, running, nil, ""},
	{Limited{}, active, []State{Queued, Stopped}, ""},
	{LimitEnded{}, []State{Queued}, nil, ""},
	{Redirected{}, running, []State{Queued, Stopped}, ""},
	{Dialled{}, running, nil, ""},
	{Snapshotted{}, slices.Concat(running, interrupted), nil, ""},
	{SnapshotFailed{}, slices.Concat(running, interrupted), nil, ""},
	{Replied{}, running, []State{NeedsInput, NeedsReview, Blocked, Done, Failed, Stopped}, ""},
	{Checked{}, running, decided, ""},
	{Reviewed{}, running, decided, ""},
	{Unreviewed{}, active, []State{NeedsReview}, ""},
	{CutOff{}, running, nil, ""},
	{Interrupted{}, active, interrupted, ""},
	{Edited{}, []State{Ready}, []State{NeedsReview}, ""},
	{Edited{}, []State{NeedsReview, Blocked}, []State{Ready}, ""},
	{Edited{}, resting, nil, ""},
	{WorkspaceGone{}, slices.Concat(running, resting), nil, ""},
	{Moved{}, slices.Concat(resting, []State{Accepted, Done, Declined, Discarded}), nil, ""},
	{WorkspaceRebuilt{}, resting, nil, ""},
	{Warned{}, states, nil, ""},

	{SlotGiven{}, []State{Queued}, running, ""},
	{Held{}, running, []State{Queued, Stopped}, ""},
	{ParentsDelivered{}, []State{Queued}, nil, ""},
	{Budgeted{}, []State{Queued}, []State{Stopped}, ""},
	{Budgeted{}, states, nil, ""},
	{Stranded{}, active, []State{Blocked}, ""},
	{Rebased{}, running, nil, ""},
	{Reparented{}, slices.Concat(active, resting), nil, ""},
	{Unparented{}, slices.Concat(active, resting), nil, ""},
	{Reconsidered{}, []State{Ready}, []State{NeedsReview, Blocked}, ""},
	{Reconsidered{}, []State{NeedsReview, Blocked}, []State{Ready}, ""},
	{Outdated{}, slices.Concat([]State{Queued}, judged), []State{Queued, Stopped}, ""},
	{Convened{}, []State{Queued}, nil, ""},
	{Integrated{}, slices.Concat(active, []State{NeedsReview, Ready}), decided, ""},
	{SentBack{}, slices.Concat(active, []State{NeedsReview, Ready}), []State{Queued, Stopped}, ""},
	{JudgedJointly{}, slices.Concat(active, []State{NeedsReview, Ready}), decided, ""},
	{JudgedJointly{}, []State{Blocked}, []State{Queued, Ready, Stopped}, ""},
	{JudgedJointly{}, states, nil, ""},
}

// Name returns the name of e's type.
func Name(e Event) string { return reflect.TypeOf(e).Name() }
