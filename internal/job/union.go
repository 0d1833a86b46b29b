package job

import (
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
	"remit/internal/queue"
)

// A Batch is the jobs that were submitted together, parents before children.
// An accepted job that has a successor is represented by the successor.
type Batch []*Job

// BatchOf returns the current batch, given every job that was ever in it, in the order in which they started.
func BatchOf(jobs []*Job) Batch {
	byID := map[ID]*Job{}
	for _, j := range jobs {
		byID[j.ID] = j
	}
	latest := func(id ID) ID {
		for byID[id] != nil && byID[id].SupersededBy != "" {
			id = byID[id].SupersededBy
		}
		return id
	}
	firsts := lists.Filter(jobs, func(j *Job) bool { return j.Supersedes == "" })
	current := lists.Map(firsts, func(j *Job) *Job { return byID[latest(j.ID)] })
	id := func(j *Job) ID { return j.ID }
	return lists.ParentsFirst(current, current, id, func(j *Job) []ID { return lists.Map(j.ParentIDs(), latest) })
}

// Sides returns the jobs that b's joint review judges.
func (b Batch) Sides() Sides {
	return Sides(lists.Filter(b, func(j *Job) bool { return j.Joint && j.State != Discarded }))
}

func (b Batch) find(id ID) *Job {
	if i := slices.IndexFunc(b, func(j *Job) bool { return j.ID == id }); i >= 0 {
		return b[i]
	}
	return nil
}

// awaitsUnion reports whether j is waiting for its batch's union, or is testing it.
func (j *Job) awaitsUnion() bool {
	return j.Dispatch.Awaits == ForUnion || j.Dispatch.Step == StepUnion
}

// AnyAwaitsUnion reports whether a union has yet to be tested with one of jobs.
func AnyAwaitsUnion(jobs []*Job) bool { return slices.ContainsFunc(jobs, (*Job).awaitsUnion) }

// SettleUnion returns the next move towards testing a union, or nil while any job of b is in line. It does not wait
// for jobs that wait for their provider, since that may take hours. Jobs that are behind their parents catch up first.
// Then one waiting job takes a slot to test the union of its repository.
func (b Batch) SettleUnion() []Move {
	first := slices.IndexFunc(b, (*Job).awaitsUnion)
	if first < 0 || slices.ContainsFunc(b, (*Job).InLine) {
		return nil
	}
	leader := b[first]
	for _, j := range b {
		if j.Repo == leader.Repo && j.Delivered() && !j.State.Final() && b.isBehind(j) {
			return []Move{{j, Outdated{leader.Dispatch.Supervisor}}}
		}
	}
	return []Move{{leader, Convened{StepUnion}}}
}

// isBehind reports whether j has to follow a parent that has changed, or to wait for one that is about to.
func (b Batch) isBehind(j *Job) bool {
	var changed, undelivered bool
	for _, p := range j.Parents {
		if parent := b.find(p.ID); parent != nil {
			changed = changed || parent.Tree() != p.Tree
			undelivered = undelivered || !parent.Delivered()
		}
	}
	if undelivered {
		return j.State.Active() // A resting job can stay as it is until the parent delivers.
	}
	return changed
}

// Members returns the jobs whose union the leader tests. Jobs that are harder to send back come first, since a merge
// queue leaves out the later of two that disagree.
func (b Batch) Members(leader *Job) []*Job {
	aside := b.aside()
	members := lists.Filter(b, func(j *Job) bool { return leader.BuildsOn(j) && j.Delivered() && !aside[j.ID] })
	rank := func(j *Job) int {
		switch {
		case j.State.Final():
			return 0
		case !j.awaitsUnion():
			return 1
		}
		return 2
	}
	slices.SortStableFunc(members, func(a, b *Job) int { return rank(a) - rank(b) })
	return members
}

// aside returns the resting jobs with an ancestor that has changed or has not delivered. They take no part in a union.
func (b Batch) aside() map[ID]bool {
	unsettled, aside := map[ID]bool{}, map[ID]bool{}
	for _, j := range b {
		behind := b.isBehind(j) || slices.ContainsFunc(j.Parents, func(p Parent) bool { return unsettled[p.ID] })
		unsettled[j.ID] = !j.State.Final() && (behind || !j.Delivered()) || j.State == Discarded
		aside[j.ID] = behind && !j.State.Active() && !j.State.Final()
	}
	return aside
}

// A UnionRun is the outcome of a merge queue over the members of a union. Seen holds the tree that each member had.
type UnionRun struct {
	queue.Outcome
	Onto Target
	Seen map[ID]change.Tree
}

// Integrated returns the moves that follow from the leader's run. Jobs that have passed go on. Jobs that were left out
// go back to their builders one at a time, since each must build on the one before.
func (b Batch) Integrated(leader *Job, run UnionRun) (moves []Move) {
	for id, tree := range run.Seen {
		if j := b.find(id); j != nil && (j.Tree() != tree || !j.Delivered()) {
			return []Move{{leader, Held{ForUnion}}} // It has moved on meanwhile.
		}
	}
	aside := b.aside()
	open := func(id ID) bool { return b.find(id) != nil && !b.find(id).State.Final() && !aside[id] }
	stack := lists.Map(run.Steps, func(step queue.Step) ID { return step.ID })
	for _, id := range lists.Filter(stack, open) {
		moves = append(moves, Move{b.find(id), Integrated{evidence.Union{Tree: run.Tree}}})
	}
	left := lists.Filter(run.Left, func(l queue.Left) bool { return open(l.ID) })
	for _, l := range left {
		j := b.find(l.ID)
		if to, ok := j.Mending(l, run.Onto, stack); ok {
			if j != leader && !slices.Contains(stack, leader.ID) {
				moves = append(moves, Move{leader, Held{ForUnion}})
			}
			return append(moves, Move{j, SentBack{to, l.Detail, leader.Dispatch.Supervisor}})
		}
	}
	for _, l := range left {
		moves = append(moves, Move{b.find(l.ID), Integrated{evidence.Union{Why: l.Detail}}})
	}
	return moves
}

func (e Integrated) apply(j *Job, s Surroundings) {
	j.note(e.Union)
	switch {
	case j.State.Active():
		// The time spent testing the union is not charged to the job.
		j.Usage.Time, j.Dispatch.Since = contract.Duration(j.Elapsed(s.Now)), s.Now
		j.Dispatch.Step = StepJudge
		j.proceed(s)
	case e.Union.Why != "":
		j.rest(j.stuck(UnionFailed, ""), s.Now)
	default:
		j.reconsider(s)
	}
}

func (e SentBack) apply(j *Job, s Surroundings) {
	j.planMove(e.Destination)
	j.recall(e.Supervisor, StepJudge, s.Now)
}
