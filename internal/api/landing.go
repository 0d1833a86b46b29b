package api

import (
	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/queue"
)

// A Landing is what remit land has made. Branch, Commit and Tree are null if there is no branch.
type Landing struct {
	Branch *change.Branch `json:"branch"`
	// Onto is the commit that the landing began from. Commit is the tip of the branch, and Tree is the tip's tree.
	Onto   string       `json:"onto"`
	Commit *string      `json:"commit"`
	Tree   *change.Tree `json:"tree"`
	// Checks are the results on Tree, if that is new.
	Checks   []CheckResult `json:"checks"`
	Landed   []Landed      `json:"landed"`
	Left     []Left        `json:"left"`
	Warnings []Warning     `json:"warnings"`
	// Push and PullRequest are the commands that publish the branch. Mend is the command that sends the jobs in Left
	// back to their builders.
	Push        *string `json:"push"`
	PullRequest *string `json:"pull_request"`
	Mend        *string `json:"mend"`
	Next        *Next   `json:"next"`
}

// Landed is a job whose change is in Commit.
type Landed struct {
	Job    job.ID  `json:"job"`
	TaskID *string `json:"task_id"`
	Commit string  `json:"commit"`
	// Already is true if the change was there before, and so this landing has made no commit of it.
	Already bool   `json:"already"`
	Subject string `json:"subject"`
}

// LandedOf returns j as landed in a commit.
func LandedOf(j *job.Job, commit string, already bool) Landed {
	return Landed{Job: j.ID, TaskID: orNull(j.Task), Commit: commit, Already: already, Subject: j.Message().Subject}
}

// Left is a job that has not landed.
type Left struct {
	Job    job.ID       `json:"job"`
	TaskID *string      `json:"task_id"`
	Reason queue.Reason `json:"reason"`
	Detail string       `json:"detail"`
	// Checks are those that did not pass.
	Checks []CheckResult `json:"checks"`
}

// LeftOf returns why a queue has left j.
func LeftOf(j *job.Job, l queue.Left) Left {
	return Left{Job: j.ID, TaskID: orNull(j.Task), Reason: l.Reason, Detail: l.Detail, Checks: ResultsOf(l.Results)}
}

// A Place is where a job has landed.
type Place struct {
	// Branch is the branch that the change landed on.
	Branch change.Branch `json:"branch"`
	// Commit is the commit that holds the change.
	Commit string `json:"commit"`
}

func placeOf(j *job.Job) *Place {
	if landing, landed := j.Landed(); landed {
		return &Place{landing.Branch, landing.Commit}
	}
	return nil
}

// A Move says that the work tree is no longer a change's base.
type Move struct {
	// Merges is `clean` if the change still merges with the work tree, or else `conflict`.
	Merges Merging `json:"merges"`
	// Conflicts are the paths that conflict.
	Conflicts []change.Path `json:"conflicts"`
	// Present is true if the work tree already has the change.
	Present bool `json:"present"`
}

// A Merging says whether a change still merges.
type Merging string

// The answers.
const (
	Clean       Merging = "clean"
	Conflicting Merging = "conflict"
)

// MoveOf returns p, the expected result of moving j onto the work tree, as users see it. It is nil if the work tree is
// still j's base.
func MoveOf(j *job.Job, p job.Prospect) *Move {
	switch {
	case p.Stays(j):
		return nil
	case len(p.Conflicts) > 0:
		return &Move{Merges: Conflicting, Conflicts: p.Conflicts}
	}
	return &Move{Merges: Clean, Conflicts: []change.Path{}, Present: p.Present(j)}
}

// NeedsRebase reports whether the work tree has moved and lacks the change. m may be nil.
func (m *Move) NeedsRebase() bool { return m != nil && !m.Present }
