package api

import (
	"encoding/json"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/review"
	"remit/internal/store"
)

// An Audit is events of the chain, and whether all of it is whole.
type Audit struct {
	Whole  bool    `json:"ok"`
	Breaks []Break `json:"breaks"`
	Events []Event `json:"events"`
	// Error sums up the breaks, if there are any.
	Error *Error `json:"error,omitempty"`
}

// A Break is a place where the audit chain is not whole.
type Break struct {
	Seq     int64  `json:"seq"`
	Problem string `json:"problem"`
}

// An Event is one link of the audit chain.
type Event struct {
	Seq     int64              `json:"seq"`
	At      time.Time          `json:"at"`
	Kind    store.EventKind    `json:"kind"`
	Actor   string             `json:"actor"`
	Mission contract.MissionID `json:"mission"`
	Job     job.ID             `json:"job,omitempty"`
	Detail  Detail             `json:"detail"`
	// Hash covers the event and the hash of the one before it.
	Hash string `json:"hash"`
}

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

	Repo string `json:"repo,omitempty"`

	// Successor takes over an accepted change. Branch and Commit say where one has landed.
	Successor job.ID        `json:"successor,omitempty"`
	Branch    change.Branch `json:"branch,omitempty"`
	Commit    string        `json:"commit,omitempty"`

	Batch job.BatchID `json:"batch,omitempty"`
	// Trees are those that a joint verdict names.
	Trees     map[job.ID]change.Tree          `json:"trees,omitempty"`
	Lane      contract.Lane                   `json:"lane,omitempty"`
	Executor  contract.Executor               `json:"executor,omitempty"`
	Admission contract.Decision               `json:"admission,omitempty"`
	Turn      *Turn                           `json:"turn,omitempty"`
	Trial     evidence.TrialKind              `json:"trial,omitempty"`
	Checks    map[string]evidence.CheckStatus `json:"checks,omitempty"`
	Verdict   review.Decision                 `json:"verdict,omitempty"`

	Owner   store.Consent `json:"owner,omitempty"`
	Extend  bool          `json:"extend,omitempty"`
	Waivers []Waiver      `json:"waivers,omitempty"`
}

// A Turn is one OpenCode process.
type Turn struct {
	ID           job.TurnID       `json:"id"`
	Agent        job.Agent        `json:"agent"`
	Round        int              `json:"round"`
	Model        job.Model        `json:"model"`
	Lease        contract.LeaseID `json:"lease"`
	Instructions *Instructions    `json:"instructions,omitempty"`
}

// EventOf decodes l as far as it can: a link that was edited may hold anything,
// and its hash already tells.
func EventOf(l store.Link) Event {
	e := Event{Seq: l.Seq, Kind: l.Kind, Actor: l.Actor, Mission: l.Mission, Job: l.Job, Hash: l.Hash}
	_ = e.At.UnmarshalText([]byte(l.At))
	_ = json.Unmarshal([]byte(l.Detail), &e.Detail)
	return e
}
