// Package job holds the rules of a job's life: its states, the events that move
// it, its budget, and what is due next. It does no I/O.
//
// [Job.Apply] is the only way in which a job changes, and event.go has the table
// of what may happen in each state. Whether a job is ready follows from its
// facts alone: see decide.go and package evidence.
package job

import (
	"cmp"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/procid"
	"remit/internal/review"
)

// An ID identifies a job.
type ID = contract.JobID

// A BatchID identifies the jobs that were submitted together.
type BatchID string

// A Job is one task for one criterion. Its JSON form is the stored one, not
// the one that users see.
type Job struct {
	ID        ID            `json:"id"`
	Repo      string        `json:"repo"`
	Title     string        `json:"title"`
	Lane      contract.Lane `json:"lane"`
	CreatedAt time.Time     `json:"created_at"`
	UpdatedAt time.Time     `json:"updated_at"`

	// Directory is where in the repository it was started, and empty at the root.
	Directory change.Path `json:"directory,omitempty"`

	// Key makes a start repeatable, and Digest identifies what was asked.
	Key    string `json:"key,omitempty"`
	Digest string `json:"digest,omitempty"`

	// Batch and Task place the job in a batch, if it is in one.
	Batch BatchID `json:"batch,omitempty"`
	Task  string  `json:"task,omitempty"`
	// Joint is true if the job also needs the joint review of its batch.
	Joint bool `json:"jointly,omitempty"`
	// Integrate is true if its batch's changes must pass their checks together.
	Integrate bool `json:"integrate,omitempty"`
	// Supersedes is the accepted job whose change this one has taken to another base.
	Supersedes   ID `json:"supersedes,omitempty"`
	SupersededBy ID `json:"superseded_by,omitempty"`

	Contract contract.Binding `json:"contract"`
	// Lease is the requester's lease that the job runs under.
	Lease contract.LeaseID `json:"lease"`
	// Requesters lists everyone who started or steered the job.
	Requesters []contract.Party   `json:"requesters"`
	OwnScope   contract.Patterns  `json:"own_scope,omitempty"`
	OwnChecks  []contract.Check   `json:"own_checks,omitempty"`
	Admission  contract.Admission `json:"admission"`
	// MayChangeTests matches the tests that the requester allows to be rewritten though they fail.
	MayChangeTests contract.Patterns  `json:"may_change_tests,omitempty"`
	Questions      contract.Questions `json:"questions,omitempty"`
	// Credentials names the variables that gave the job's processes a credential.
	Credentials []string `json:"credentials,omitempty"`
	Worker      Worker   `json:"worker"`

	On     contract.Venue `json:"on,omitempty"`
	Remote Remote         `json:"remote,omitzero"`

	State  State  `json:"state"`
	Reason Reason `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	Hint   string `json:"hint,omitempty"`
	// Fault is the provider's refusal that the job waits out, or that has ended its last turn.
	Fault    ProviderFault `json:"fault,omitzero"`
	Hosts    Hosts         `json:"hosts,omitzero"`
	Cooldown Cooldown      `json:"cooldown,omitzero"`

	Dispatch Dispatch       `json:"dispatch,omitzero"`
	Process  *procid.Record `json:"process,omitempty"`
	// Services are the processes that run beside Process.
	Services []procid.Record `json:"services,omitempty"`
	Disposal Disposal        `json:"disposal,omitempty"`

	Allowance Allowance    `json:"allowance"`
	Budget    SharedBudget `json:"budget,omitzero"`
	Usage     Usage        `json:"usage"`
	Turns     []Turn       `json:"turns,omitempty"`

	Base change.Base `json:"base"`
	// Parents are the jobs that this one builds on, or waits for.
	Parents []Parent `json:"parents,omitempty"`
	// Onto is the target of the latest move that was asked for. Departure is set until that move has been made.
	Onto      *Target    `json:"onto,omitempty"`
	Departure *Departure `json:"departure,omitempty"`

	Round Round `json:"round"`
	// Snapshot is the latest tree.
	Snapshot change.Tree `json:"snapshot"`
	// Written is the tree that the builder left. It differs from Snapshot
	// after an edit by hand.
	Written change.Tree `json:"written"`
	// HasWorkspace is true while the builder's workspace holds this job's
	// files: from when it is filled until it is recycled.
	HasWorkspace bool `json:"has_workspace,omitempty"`
	// Abandoned is true while stray processes may share its workspaces,
	// which must be removed before it goes on.
	Abandoned bool `json:"abandoned,omitempty"`

	Messages []Message `json:"messages,omitempty"`
	Question *Question `json:"question,omitempty"`
	Delivery *Delivery `json:"delivery,omitempty"`
	// TestChangeReason and Commit are the last that any delivery gave.
	TestChangeReason string `json:"test_change_reason,omitempty"`
	Commit           Commit `json:"commit,omitzero"`
	// Assumptions lists the assumptions of all deliveries, and the questions that the host has answered.
	Assumptions []string `json:"assumptions,omitempty"`
	// Claimed lists every file that the builder ever said it changed.
	Claimed []change.Path `json:"claimed,omitempty"`
	Answer  string        `json:"answer,omitempty"`

	// Setup is the recipe's command that did not pass, until the job is past it.
	Setup   *evidence.CheckResult `json:"setup,omitempty"`
	Notices []evidence.Warning    `json:"notices,omitempty"`
	// Superseded names the checks that the owner's later edits to .remit.toml bear on.
	Superseded []string `json:"superseded_checks,omitempty"`
	// Facts are stored in a table of their own.
	Facts evidence.Facts `json:"-"`

	// Applying is the journal of an apply that has begun and not finished.
	Applying  *Journal  `json:"applying,omitempty"`
	AppliedAt time.Time `json:"applied_at,omitzero"`
	// Applied is the tree that was written, which for a job that was applied
	// unaccepted need not stay the latest.
	Applied change.Tree `json:"applied,omitempty"`
	Merged  bool        `json:"merged,omitempty"`

	// Landing is a landing under way, whose branch may not be written yet. Landings are the finished ones.
	Landing  *Landing  `json:"landing,omitempty"`
	Landings []Landing `json:"landings,omitempty"`
}

// A Brief is what a requester wrote. It never changes, and may be large, so
// it is kept apart from the [Job].
type Brief struct {
	Task       string     `json:"task"`
	Acceptance []string   `json:"acceptance,omitempty"`
	Context    []Document `json:"context,omitempty"`
	// Contract is the text that every task of the job's batch must implement.
	Contract string `json:"contract,omitempty"`
}

// A Document is background for a task: a plan, notes, a conversation.
type Document struct {
	Name string `json:"name"`
	Text string `json:"text"`
	// Image, if set, is the document, in place of Text.
	Image []byte `json:"image,omitempty"`
}

// A Round is builder turns up to a snapshot, then that snapshot's judgement.
type Round struct {
	Number int `json:"number"`
	// Start is the tree that the round began with.
	Start change.Tree `json:"start"`
	// StartJudged is true if the evidence on Start was conclusive, so that
	// handing it in again is no progress.
	StartJudged bool `json:"start_judged,omitempty"`
	// Idle is true if the builder has handed in such a Start unchanged. The job then gets no further round, unless
	// judging it again gives another result.
	Idle bool `json:"idle,omitempty"`
	// MayDefer is true if a requester asked for the round after an approval.
	MayDefer bool `json:"may_defer,omitempty"`
	// Reasked says what was wrong with a verdict that is being asked for again.
	Reasked string `json:"reasked,omitempty"`
	// Unjudged is true if the builder had finished, and the job was then interrupted while it waited for its reviewer's
	// provider, or because its batch's budget ran out.
	Unjudged bool `json:"cut_off,omitempty"`
	// Concluded is true once the round has come to an end, as opposed to being
	// interrupted. More work on the job then takes another round.
	Concluded bool `json:"concluded,omitempty"`
}

// Scope returns what j may change.
func (j *Job) Scope() contract.Scope { return j.Contract.ScopeWith(j.OwnScope, j.Base.Nested) }

// Tree returns j's latest snapshot.
func (j *Job) Tree() change.Tree { return j.Snapshot }

// EditedByHand reports whether the latest snapshot is not the builder's.
func (j *Job) EditedByHand() bool { return j.Tree() != j.Written }

// Withheld lists the new files that are left out for their secret-like names:
// the user's from the base, and the builder's from the snapshot.
func (j *Job) Withheld() []change.Path {
	paths := slices.Concat(j.Base.Withheld, j.Work().Withheld)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Trees lists the snapshots that j may still need.
func (j *Job) Trees() []change.Tree {
	if j.State == Discarded {
		return nil
	}
	trees := []change.Tree{j.Base.Tree, j.Tree(), j.Written, j.Round.Start, j.Review().LastSeen, j.Applied}
	for key, v := range evidence.Each[evidence.Verdict](j.Facts) {
		if len(v.Findings) > 0 {
			trees = append(trees, key.Tree)
		}
		for _, f := range v.Findings {
			trees = append(trees, f.Proof.Tree)
		}
	}
	for _, r := range evidence.Each[evidence.Rebase](j.Facts) {
		trees = append(trees, r.From.Base, r.From.Tree, r.Kept)
	}
	if j.Onto != nil {
		trees = append(trees, j.Onto.Base.Tree)
	}
	if j.Applying != nil {
		trees = append(trees, j.Applying.Before, j.Applying.After, j.Applying.Tree)
	}
	return slices.DeleteFunc(trees, func(t change.Tree) bool { return t == "" })
}

// Histories lists the git histories that j's workspaces may still borrow.
func (j *Job) Histories() []change.History {
	switch {
	case j.State == Discarded:
		return nil
	case j.Onto != nil:
		return []change.History{j.Base.History, j.Onto.Base.History}
	}
	return []change.History{j.Base.History}
}

// NeedsWorkspace reports whether j's workspace holds files that no snapshot
// can, and that the owner may yet want.
func (j *Job) NeedsWorkspace() bool {
	return j.HasWorkspace && len(j.Work().Withheld) > 0 && j.Applied != j.Tree()
}

// FactKey returns the key of j's latest snapshot.
func (j *Job) FactKey() evidence.Key {
	return evidence.Key{Base: j.Base.Tree, Tree: j.Tree(), Contract: j.Contract.Version}
}

// Evidence returns the case for j's latest snapshot, apart from the world around j.
func (j *Job) Evidence() evidence.Case {
	c := evidence.Case{
		Key: j.FactKey(), Facts: j.Facts, Job: j.ID, Scope: j.Scope(), Policy: j.Contract.Policy.Review,
		TestChangeReason: j.TestChangeReason, MayChangeTests: j.MayChangeTests, Joint: j.Joint, Integrate: j.Integrate,
		LastRound: j.Round.Number >= j.Allowance.Rounds,
	}
	if j.Lane == contract.Coding {
		c.Checks = j.Contract.Checks
	}
	return c
}

// Work returns what the host found in j's latest snapshot.
func (j *Job) Work() evidence.Work { return j.Evidence().Work() }

// Review returns all that reviewers have said about j.
func (j *Job) Review() review.Record { return j.Evidence().Record() }

// note appends a fact about the latest snapshot.
func (j *Job) note(body evidence.Body) {
	j.Facts = append(j.Facts, evidence.Fact{Key: j.FactKey(), Body: body})
}

// inspected makes w the latest snapshot.
func (j *Job) inspected(w evidence.Work) {
	j.Snapshot = w.Tree
	w.Edition = evidence.Edition
	j.note(w)
}

// A Journal records an apply from before its first write until its last.
type Journal struct {
	change.Plan
	// Tree is the snapshot that is being applied.
	Tree change.Tree `json:"tree"`
}

// NextApply returns the change that the work tree needs next: the rest of an
// apply that was cut short, or else whatever of j it has not been given yet.
func (j *Job) NextApply() Journal {
	if j.Applying != nil {
		return *j.Applying
	}
	before := cmp.Or(j.Applied, j.Base.Tree)
	return Journal{Plan: change.Plan{Before: before, After: j.Tree()}, Tree: j.Tree()}
}
