package job

import (
	"fmt"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
)

// A BatchID identifies the jobs that were submitted together.
type BatchID string

// A Parent is a job that another comes after.
type Parent struct {
	ID ID `json:"id"`
	// Tree is the parent's snapshot that the other began from.
	// It is empty until the other begins.
	Tree change.Tree `json:"tree,omitempty"`
}

// Delivered reports whether jobs that depend on j may start.
func (j *Job) Delivered() bool {
	return j.State == Ready || j.State == Accepted || j.State == Done || j.Joint != nil && j.passedAlone()
}

// BuildsOn reports whether a parent's change is part of j's base. A parent in
// another repository, or one that changes nothing, only comes first.
func (j *Job) BuildsOn(parent *Job) bool {
	return parent.Repo == j.Repo && parent.Lane == contract.Coding
}

// Descends reports whether j began from its parents as they are now.
func (j *Job) Descends(parents []*Job) bool {
	return slices.EqualFunc(j.Parents, parents, func(p Parent, now *Job) bool { return p.Tree == now.Tree() })
}

// AwaitParents lets a job that waits for its parents into the line once all
// have delivered, or blocks it if one never will by itself. It reports whether
// j has changed.
func (j *Job) AwaitParents(parents []*Job, now time.Time) bool {
	if j.State != Queued || j.Dispatch.Awaits != ForParents {
		return false
	}
	if i := slices.IndexFunc(parents, (*Job).stranded); i >= 0 {
		j.Rest(Ending{State: Blocked, Reason: DependencyFailed, Detail: fmt.Sprintf("it depends on task %s, which is %s", parents[i].Task, parents[i].Standing())}, now)
		return true
	}
	if slices.ContainsFunc(parents, func(p *Job) bool { return !p.Delivered() }) {
		return false
	}
	j.Dispatch.Awaits = ""
	return true
}

// stranded reports whether j has ended without a result. One that waits for an
// answer or a verdict has not.
func (j *Job) stranded() bool {
	return j.State.Interrupted() || j.State == Blocked || j.State == Declined || j.State == Discarded
}

// Rebase puts j on the base that its parents now give, with w as its work.
// All evidence is void, as it was about another change.
func (j *Job) Rebase(base change.Base, w Work, parents []*Job) {
	j.Base, j.HasWorkspace = base, false
	j.Snapshotted(w)
	j.Evidence, j.Review.Tree, j.Review.LastSeen = Evidence{}, "", ""
	j.Round.Start, j.Round.StartJudged = w.Tree, false
	for i, p := range parents {
		j.Parents[i].Tree = p.Tree()
	}
}

// Conflicted returns the ending of a job whose parents' changes do not merge:
// with each other, or if own is set with the job's.
func (j *Job) Conflicted(paths []change.Path, own bool) Ending {
	end := Ending{
		State: Blocked, Reason: MergeConflict,
		Detail: "the changes that it builds on conflict in " + listPaths(paths),
		Hint:   "revise a parent so that they agree, then revise this job",
	}
	if own {
		end.Detail = "its change conflicts with what it builds on, in " + listPaths(paths)
		end.Hint = fmt.Sprintf("remit revise %s has the builder redo those files on the new base", j.ID)
	}
	return end
}

// Redo tells the builder that its edits to some files, given as a patch,
// did not survive a rebase.
func (j *Job) Redo(paths []change.Path, patch string) {
	j.Messages = append(j.Messages, Message{Round: j.Round.Number, Text: fmt.Sprintf(
		"The work that this task builds on has changed, and conflicted with your edits to %s. "+
			"Those files are now as that work left them. Make your change to them again. It was:\n\n%s", listPaths(paths), patch)})
}

func (j *Job) unmetByParents(s Surroundings) (unmet []Obstacle) {
	var unaccepted, changed []string
	for _, p := range j.Parents {
		kin, known := s.Kin[p.ID]
		if known && kin.State != Accepted && kin.State != Done {
			unaccepted = append(unaccepted, string(p.ID))
		}
		if known && p.Tree != "" && p.Tree != kin.Tree {
			changed = append(changed, string(p.ID))
		}
	}
	if len(unaccepted) > 0 {
		unmet = append(unmet, Obstacle{GateParentUnaccepted, "it comes after jobs that are not accepted yet: " + list(unaccepted)})
	}
	if len(changed) > 0 {
		unmet = append(unmet, Obstacle{GateParentChanged, "jobs that it builds on have changed since: " + list(changed)})
	}
	return unmet
}

// Explanation says in words why j is in its state, if there is more to say.
func (j *Job) Explanation() string {
	switch j.Dispatch.Awaits {
	case ForParents:
		return "it waits for the tasks that it depends on"
	case ForJointReview:
		return "it has passed its own review, and waits for the joint one"
	}
	if j.AwaitsMachine() {
		return "it waits for a machine of the fleet"
	}
	return j.Detail
}

// Resumption returns the verb with which j goes on when its batch is resumed,
// or "" if it has finished, or needs a decision of its own.
func (j *Job) Resumption(s Surroundings, extended bool) Verb {
	stale := slices.ContainsFunc(j.Unmet(s), Obstacle.Outdated)
	// A parent that has just been resumed is about to change.
	stale = stale || slices.ContainsFunc(j.Parents, func(p Parent) bool { return s.Kin[p.ID].State.Active() })
	stuck := j.Reason.inherited()
	switch {
	case (stuck || j.State.Interrupted()) && j.Round.Concluded:
		return VerbReview // Its builder had finished.
	case stuck, j.State.Interrupted(), j.Reason == RoundCap && extended:
		return VerbRevise
	case j.State == Ready && stale, j.State == NeedsReview && !j.AwaitsOutsideVerdict():
		return VerbReview
	}
	return ""
}
