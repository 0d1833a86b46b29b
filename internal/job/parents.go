package job

import (
	"fmt"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
)

// A Parent is a job that another comes after.
type Parent struct {
	ID ID `json:"id"`
	// Tree is the parent's snapshot that the other began from.
	// It is empty until the other begins.
	Tree change.Tree `json:"tree,omitempty"`
}

// Delivered reports whether jobs that depend on j may start.
func (j *Job) Delivered() bool {
	return j.State == Ready || j.State == Accepted || j.State == Done || j.Joint && j.passedAlone()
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

// AfterParents returns what happens to a job that waits for its parents: it
// joins the line once all have delivered, and is blocked if one never will by
// itself. Otherwise it returns nil.
func (j *Job) AfterParents(parents []*Job) Event {
	if j.Dispatch.Awaits != ForParents {
		return nil
	}
	if i := slices.IndexFunc(parents, (*Job).stranded); i >= 0 {
		detail := fmt.Sprintf("it depends on task %s, which is %s", parents[i].Task, parents[i].Standing())
		return Stranded{Ending{State: Blocked, Reason: DependencyFailed, Detail: detail}}
	}
	if lists.All(parents, (*Job).Delivered) {
		return ParentsDelivered{}
	}
	return nil
}

// stranded reports whether j has ended without a result. One that waits for an
// answer or a verdict has not.
func (j *Job) stranded() bool {
	return j.State.Interrupted() || j.State == Blocked || j.State == Declined || j.State == Discarded
}

// Conflicted returns what happens to a job whose parents' changes do not merge:
// with each other, or if own is set with the job's.
func (j *Job) Conflicted(paths []change.Path, own bool) Stranded {
	end := Ending{
		State: Blocked, Reason: MergeConflict,
		Detail: "the changes that it builds on conflict in " + change.Brief(paths),
		Hint:   "revise a parent so that they agree, then revise this job",
	}
	if own {
		end.Detail = "its change conflicts with what it builds on, in " + change.Brief(paths)
		end.Hint = fmt.Sprintf("remit revise %s has the builder redo those files on the new base", j.ID)
	}
	return Stranded{end}
}

func (e Held) apply(j *Job, s Surroundings) { j.hold(e.For, s) }

func (ParentsDelivered) apply(j *Job, _ Surroundings) { j.Dispatch.Awaits = "" }

func (e Stranded) apply(j *Job, s Surroundings) { j.rest(e.Ending, s.Now) }

func (e Rebased) apply(j *Job, s Surroundings) {
	j.Base, j.Parents, j.HasWorkspace = e.Base, e.Parents, false
	Snapshotted{Work: e.Work}.apply(j, s)
	// A parent in another repository can change, and leave the key as it was.
	j.note(evidence.Recheck{})
	j.Round.Start, j.Round.StartJudged = j.Tree(), false
	if len(e.Conflicts) > 0 {
		j.Messages = append(j.Messages, Message{Round: j.Round.Number, Text: fmt.Sprintf(
			"The work that this task builds on has changed, and conflicted with your edits to %s. "+
				"Those files are now as that work left them. Make your change to them again. It was:\n\n%s",
			change.Brief(e.Conflicts), e.Lost)})
	}
}
