package store

import (
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/review"
)

// An EventKind says what an audit event records.
type EventKind string

// The kinds of event. A verb on a job is "job." and the verb: see [VerbEvent].
const (
	MissionOpened  EventKind = "mission.open"
	MissionAmended EventKind = "mission.amend"
	MissionRenewed EventKind = "mission.renew"
	MissionMoved   EventKind = "mission.move"
	MissionClosed  EventKind = "mission.close"
	LeaseGranted   EventKind = "lease.grant"
	LeaseRevoked   EventKind = "lease.revoke"
	JobStarted     EventKind = "job.start"
	JobState       EventKind = "job.state"
	JobTurn        EventKind = "job.turn"
	JobSnapshot    EventKind = "job.snapshot"
	JobEdited      EventKind = "job.edit"
	JobChecked     EventKind = "job.checks"
	JobVerdict     EventKind = "job.verdict"
	JobCarried     EventKind = "job.carried"
	JobUnion       EventKind = "job.union"
	JobLanded      EventKind = "job.landed"
	JobDisposal    EventKind = "job.disposal"
	JobApplied     EventKind = "job.applied"
	JobShell       EventKind = "job.shell"
)

// VerbEvent returns the kind of event that records a verb.
func VerbEvent(v job.Verb) EventKind { return "job." + EventKind(v) }

// Host is the actor of what Remit does by itself.
const Host = "remit"

// An Event is something to add to the audit chain.
type Event struct {
	Kind    EventKind
	Actor   string
	Mission contract.MissionID
	Job     job.ID
	Detail  Detail
}

// A Consent says how the owner allowed an action. It is empty if they did not.
type Consent string

// The ways to consent.
const (
	ByFlag     Consent = "flag"     // --owner
	ByTerminal Consent = "terminal" // a confirmation
)

// Detail holds whichever particulars an event has.
type Detail struct {
	State    job.State    `json:"state,omitempty"`
	Reason   job.Reason   `json:"reason,omitempty"`
	Disposal job.Disposal `json:"disposal,omitempty"`
	Round    int          `json:"round,omitempty"`
	Tree     change.Tree  `json:"tree,omitempty"`

	Lease     contract.LeaseID       `json:"lease,omitempty"`
	Role      contract.Role          `json:"role,omitempty"`
	Holder    string                 `json:"holder,omitempty"`
	Version   int                    `json:"version,omitempty"`
	Contract  string                 `json:"contract,omitempty"`
	Status    contract.MissionStatus `json:"status,omitempty"`
	ExpiresAt time.Time              `json:"expires_at,omitzero"`

	// Repo is where a mission has moved to.
	Repo string `json:"repo,omitempty"`

	// Successor is the job that takes over an accepted change. Branch and Commit say where a change has
	// landed.
	Successor job.ID        `json:"successor,omitempty"`
	Branch    change.Branch `json:"branch,omitempty"`
	Commit    string        `json:"commit,omitempty"`

	Batch job.BatchID `json:"batch,omitempty"`
	// Trees are those that a joint verdict names.
	Trees map[job.ID]change.Tree `json:"trees,omitempty"`

	Lane      contract.Lane                   `json:"lane,omitempty"`
	Executor  contract.Executor               `json:"executor,omitempty"`
	Admission contract.Decision               `json:"admission,omitempty"`
	Turn      *job.Turn                       `json:"turn,omitempty"`
	Trial     evidence.TrialKind              `json:"trial,omitempty"`
	Checks    map[string]evidence.CheckStatus `json:"checks,omitempty"`
	Verdict   review.Decision                 `json:"verdict,omitempty"`

	Owner   Consent           `json:"owner,omitempty"`
	Extend  bool              `json:"extend,omitempty"`
	Waivers []evidence.Waiver `json:"waivers,omitempty"`
}
