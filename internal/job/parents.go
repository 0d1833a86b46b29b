package job

import (
	"fmt"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lists"
)

// A Parent is a job that another comes after.
type Parent struct {
	ID ID `json:"id"`
	// Tree is the parent's snapshot that the child began from. It is empty until the child begins.
	Tree change.Tree `json:"tree,omitempty"`
	// Added is true if no task declared this parent, and the child has it because it was mended on top of it.
	Added bool `json:"added,omitempty"`
}

// ParentIDs names the jobs that j comes after.
func (j *Job) ParentIDs() []ID { return lists.Map(j.Parents, func(p Parent) ID { return p.ID }) }

// IDs names jobs.
func IDs(jobs []*Job) []ID { return lists.Map(jobs, func(j *Job) ID { return j.ID }) }

// Name returns how a message refers to j: by its task if it is in a batch, and otherwise by its id.
func (j *Job) Name() string {
	if j.Task != "" {
		return "task " + j.Task
	}
	return "job " + string(j.ID)
}

// Delivered reports whether jobs that depend on j may start.
func (j *Job) Delivered() bool {
	return j.State == Ready || j.State == Accepted || j.State == Done || j.awaitsUnion() || j.Joint && j.passedAlone()
}

// BuildsOn reports whether a parent's change is part of j's base. A parent in
// another repository, or one that changes nothing, only comes first.
func (j *Job) BuildsOn(parent *Job) bool {
	return parent.Repo == j.Repo && parent.Lane == contract.Coding
}

// WaitsOnParents reports whether j is blocked by its parents, and not by its own work.
func (j *Job) WaitsOnParents() bool { return j.Reason.inherited() }

// Stranded reports whether j is blocked by a parent that has yet to deliver.
func (j *Job) Stranded(s Surroundings) bool {
	lacking := func(p Parent) bool { return s.Kin[p.ID].State.Strands() || s.Kin[p.ID].State.Active() }
	return j.Reason == DependencyFailed && slices.ContainsFunc(j.Parents, lacking)
}

// Descends reports whether j began from its parents as they are now.
func (j *Job) Descends(parents []*Job) bool {
	return slices.EqualFunc(j.Parents, parents, func(p Parent, now *Job) bool { return p.Tree == now.Tree() })
}

// AfterParents returns what happens to a job that waits for its parents: it
// joins the line once all have delivered, and is blocked if one never will by
// itself. Otherwise it returns nil.
func (j *Job) AfterParents(parents []*Job) Event {
	if !j.Dispatch.Awaits.OnParents() {
		return nil
	}
	if i := slices.IndexFunc(parents, func(p *Job) bool { return p.State.Strands() }); i >= 0 {
		detail := fmt.Sprintf("it depends on %s, which is %s", parents[i].Name(), parents[i].Standing())
		return Stranded{Ending{State: Blocked, Reason: DependencyFailed, Detail: detail}}
	}
	if lists.All(parents, (*Job).Delivered) && (j.Dispatch.Awaits == ForParents || !AnyAwaitsUnion(parents)) {
		return ParentsDelivered{}
	}
	return nil
}

// Strands reports whether a job in state s has ended without a result for its children.
// One that waits for an answer or a verdict has not.
func (s State) Strands() bool {
	return s.Interrupted() || s == Blocked || s == Declined || s == Discarded
}

func (e Held) apply(j *Job, s Surroundings) { j.hold(e.For, s) }

func (ParentsDelivered) apply(j *Job, _ Surroundings) { j.Dispatch.Awaits = "" }

func (e Stranded) apply(j *Job, s Surroundings) { j.rest(e.Ending, s.Now) }
