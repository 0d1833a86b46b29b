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
// An accepted job that has a successor is there only through that.
type Batch []*Job

// BatchOf returns the batch that has had these jobs, which are in the order of their starts.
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

// awaitsUnion reports whether j does nothing but wait for its batch's union, or test that.
func (j *Job) awaitsUnion() bool {
	return j.Dispatch.Awaits == ForUnion || j.Dispatch.Step == StepUnion
}

// AnyAwaitsUnion reports whether a union has yet to be tested with one of jobs.
func AnyAwaitsUnion(jobs []*Job) bool { return slices.ContainsFunc(jobs, (*Job).awaitsUnion) }

// SettleUnion returns what follows once no job of b is in line: a provider's limit may last until noon. Those that are behind their
// parents catch up, and then one that waits takes a slot to test the union of its repository.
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
			changed, undelivered = changed || parent.Tree() != p.Tree, undelivered || !parent.Delivered()
		}
	}
	if undelivered {
		return j.State.Active() // One that rests can stay as it is until then.
	}
	return changed
}

// Members returns the jobs whose union the leader tests. Those that are harder to send
// back come first, since a queue leaves out the later of two that disagree.
func (b Batch) Members(leader *Job) []*Job {
	aside := b.aside()
	members := lists.Filter(b, func(j *Job) bool { return leader.BuildsOn(j) && j.Delivered() && !aside[j.ID] })
	rank := func(j *Job) int { return slices.Index([]bool{j.State.Final(), !j.awaitsUnion(), true}, true) }
	slices.SortStableFunc(members, func(a, b *Job) int { return rank(a) - rank(b) })
	return members
}

// aside returns the jobs that rest on an ancestor which has changed or is undelivered. No union is about them.
func (b Batch) aside() map[ID]bool {
	unsettled, aside := map[ID]bool{}, map[ID]bool{}
	for _, j := range b {
		behind := b.isBehind(j) || slices.ContainsFunc(j.Parents, func(p Parent) bool { return unsettled[p.ID] })
		unsettled[j.ID] = !j.State.Final() && (behind || !j.Delivered()) || j.State == Discarded
		aside[j.ID] = behind && !j.State.Active() && !j.State.Final()
	}
	return aside
}

// A UnionRun is what a queue made of the members of a union, which were at the trees in Seen.
type UnionRun struct {
	queue.Outcome
	Onto Target
	Seen map[ID]change.Tree
}

// Integrated returns what follows from the leader's run. What has passed goes on. Of what was
// left, one job at a time goes back to its builder, since each must build on the one before.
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
		if to, news := j.Mending(l, run.Onto, stack); news {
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
		// The union's time is no one job's.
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
	j.head(e.Destination)
	j.recall(e.Supervisor, StepJudge, s.Now)
}
