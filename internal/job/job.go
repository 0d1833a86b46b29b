// Package job holds the rules of a job's life: its states, its budget, the
// step that comes next, and the gates before acceptance. It does no I/O, and
// takes the time as an argument.
//
// A supervisor calls [Job.Next], runs the step, and reports the outcome to
// the matching method, until the job rests. People move a resting job with
// the verbs.
package job

import (
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/procid"
	"remit/internal/review"
)

// An ID identifies a job.
type ID string

// A Job is one task for one criterion. Its JSON form is the stored one, not
// the one that users see.
type Job struct {
	ID        ID            `json:"id"`
	Repo      string        `json:"repo"`
	Title     string        `json:"title"`
	Lane      contract.Lane `json:"lane"`
	CreatedAt time.Time     `json:"created_at"`
	UpdatedAt time.Time     `json:"updated_at"`

	// Key makes a start repeatable, and Digest identifies what was asked.
	Key    string `json:"key,omitempty"`
	Digest string `json:"digest,omitempty"`

	// Batch and Task place the job in a batch, if it is in one.
	Batch BatchID `json:"batch,omitempty"`
	Task  string  `json:"task,omitempty"`
	// Joint is set if the job also needs the joint review of its batch.
	Joint *Joint `json:"joint,omitempty"`

	Contract contract.Binding `json:"contract"`
	// Lease is the requester's lease that the job runs under.
	Lease contract.LeaseID `json:"lease"`
	// Requesters lists everyone who started or steered the job.
	Requesters []contract.Party   `json:"requesters"`
	OwnScope   contract.Patterns  `json:"own_scope,omitempty"`
	OwnChecks  []contract.Check   `json:"own_checks,omitempty"`
	Admission  contract.Admission `json:"admission"`
	// Credentials names the variables that gave its processes one.
	Credentials []string `json:"credentials,omitempty"`
	Worker      Worker   `json:"worker"`

	On     contract.Venue `json:"on,omitempty"`
	Remote Remote         `json:"remote,omitzero"`

	State  State  `json:"state"`
	Reason Reason `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	Hint   string `json:"hint,omitempty"`

	Dispatch Dispatch       `json:"dispatch,omitzero"`
	Process  *procid.Record `json:"process,omitempty"`
	Disposal Disposal       `json:"disposal,omitempty"`

	Allowance Allowance `json:"allowance"`
	Usage     Usage     `json:"usage"`
	Turns     []Turn    `json:"turns,omitempty"`

	Base change.Base `json:"base"`
	// Parents are the jobs that this one builds on, or waits for.
	Parents []Parent `json:"parents,omitempty"`
	Round   Round    `json:"round"`
	Work    Work     `json:"work"`
	// Written is the tree that the builder left. It differs from Work.Tree
	// after an edit by hand.
	Written change.Tree `json:"written"`
	// HasWorkspace is true while the builder's workspace holds this job's
	// files: from when it is filled until it is recycled.
	HasWorkspace bool `json:"has_workspace,omitempty"`

	Messages []Message `json:"messages,omitempty"`
	Question *Question `json:"question,omitempty"`
	Delivery *Delivery `json:"delivery,omitempty"`
	// TestChangeReason is the last one that any delivery gave.
	TestChangeReason string `json:"test_change_reason,omitempty"`
	// Claimed lists every file that the builder ever said it changed.
	Claimed []change.Path `json:"claimed,omitempty"`
	Answer  string        `json:"answer,omitempty"`

	// Setup is the recipe's command that did not pass, until the job is past it.
	Setup    *CheckResult  `json:"setup,omitempty"`
	Evidence Evidence      `json:"evidence,omitzero"`
	Review   review.Record `json:"review,omitzero"`
	Verdicts []Verdict     `json:"verdicts,omitempty"`
	Notices  []Warning     `json:"notices,omitempty"`
	Waivers  []Waiver      `json:"waivers,omitempty"`

	// Applying is the journal of an apply that has begun and not finished.
	Applying  *Journal  `json:"applying,omitempty"`
	AppliedAt time.Time `json:"applied_at,omitzero"`
	// Applied is the tree that was written, which for a job that was applied
	// unaccepted need not stay the latest.
	Applied change.Tree `json:"applied,omitempty"`
	Merged  bool        `json:"merged,omitempty"`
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
}

// A Round is builder turns up to a snapshot, then that snapshot's judgement.
type Round struct {
	Number int `json:"number"`
	// Start is the tree that the round began with.
	Start change.Tree `json:"start"`
	// StartJudged is true if the evidence on Start was conclusive, so that
	// handing it in again is no progress.
	StartJudged bool `json:"start_judged,omitempty"`
	// MayDefer is true if a requester asked for the round after an approval.
	MayDefer bool `json:"may_defer,omitempty"`
	// Reasked says what was wrong with a verdict that is being asked for again.
	Reasked string `json:"reasked,omitempty"`
	// Concluded is true once the round has come to an end, as opposed to being
	// interrupted. More work on the job then takes another round.
	Concluded bool `json:"concluded,omitempty"`
}

// Work is a snapshot, with what the host found in it.
type Work struct {
	change.Snapshot
	Changes    []change.File `json:"changes,omitempty"`
	OutOfScope []change.Path `json:"out_of_scope,omitempty"`
	// Secrets lists the files in which the change adds a credential.
	Secrets []change.Path `json:"secrets,omitempty"`
	// Unvetted is true if whoever looked did not know all the job's credentials.
	Unvetted bool `json:"unvetted,omitempty"`
	// GrownTests lists the test files that are new or have more lines.
	GrownTests []change.Path `json:"grown_tests,omitempty"`
	// Runners lists the edited files whose content shows that they steer the checks.
	Runners []change.Path `json:"runners,omitempty"`
}

// Matches reports whether a later snapshot found nothing new.
func (w Work) Matches(s change.Snapshot) bool {
	return w.Tree == s.Tree && slices.Equal(w.Withheld, s.Withheld)
}

// Scope returns what j may change.
func (j *Job) Scope() contract.Scope { return j.Contract.ScopeWith(j.OwnScope, j.Base.Nested) }

// Tree returns j's latest snapshot.
func (j *Job) Tree() change.Tree { return j.Work.Tree }

// EditedByHand reports whether the latest snapshot is not the builder's.
func (j *Job) EditedByHand() bool { return j.Tree() != j.Written }

// Begin puts a new job at the start of its first round, on base.
func (j *Job) Begin(base change.Base) {
	const mostListed = 100 // A home directory may have any number.
	base.Withheld = base.Withheld[:min(len(base.Withheld), mostListed)]
	j.Base = base
	j.Work = Work{Snapshot: change.Snapshot{Tree: base.Tree}}
	j.Written = base.Tree
	j.Round = Round{Number: 1, Start: base.Tree}
}

// Withheld lists the new files that are left out for their secret-like names:
// the user's from the base, and the builder's from the snapshot.
func (j *Job) Withheld() []change.Path {
	paths := slices.Concat(j.Base.Withheld, j.Work.Withheld)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Trees lists the snapshots that j may still need.
func (j *Job) Trees() []change.Tree {
	if j.State == Discarded {
		return nil
	}
	trees := []change.Tree{j.Base.Tree, j.Tree(), j.Written, j.Round.Start, j.Review.LastSeen, j.Applied}
	for _, v := range j.Verdicts {
		if len(v.Raised) > 0 {
			trees = append(trees, v.Tree)
		}
	}
	if j.Applying != nil {
		trees = append(trees, j.Applying.Before, j.Applying.After, j.Applying.Tree)
	}
	return slices.DeleteFunc(trees, func(t change.Tree) bool { return t == "" })
}

// NeedsWorkspace reports whether j's workspace holds files that no snapshot
// can, and that the owner may yet want.
func (j *Job) NeedsWorkspace() bool {
	return j.HasWorkspace && len(j.Work.Withheld) > 0 && j.Applied != j.Tree()
}
