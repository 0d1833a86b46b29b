package job

import (
	"fmt"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/lists"
)

// A Target is what a job is moved onto. The job's new base is the target plus the changes of the job's ancestors.
type Target struct {
	Base change.Base `json:"base"`
	// WorkTree is true if Base is a copy of the work tree, taken at the time At.
	WorkTree bool      `json:"work_tree,omitempty"`
	At       time.Time `json:"at,omitzero"`
}

// Holds reports whether j's change was applied to the work tree before t was taken. The owner's later edits to the
// change then stand.
func (t Target) Holds(j *Job) bool {
	return t.WorkTree && j.Applied == j.Tree() && j.AppliedAt.Before(t.At)
}

// LatestTarget returns the newest target that any of jobs was moved onto, or nil.
func LatestTarget(jobs []*Job) (latest *Target) {
	for _, j := range jobs {
		if j.Onto != nil && (latest == nil || j.Onto.At.After(latest.At)) {
			latest = j.Onto
		}
	}
	return latest
}

// A Destination says where a job is to go. The zero Destination is wherever its parents are now.
type Destination struct {
	Onto *Target
	// After lists more jobs to build on, and Checks more checks to pass there.
	After  []ID
	Checks []contract.Check
}

// A Departure is a move that has been asked for, and that the job's next preparation makes.
type Departure struct {
	Checks []contract.Check `json:"checks,omitempty"`
}

// A Prospect is what would come of moving a job.
type Prospect struct {
	// Base is the job's new base, and Tree is its change on that base. If there are Conflicts, Tree is empty. If they
	// are in the change of an Ancestor, Base is empty too.
	Base      change.Base
	Tree      change.Tree
	Conflicts []change.Path
	Ancestor  *Job
}

// Stays reports whether j is on the new base already.
func (p Prospect) Stays(j *Job) bool { return p.Ancestor == nil && p.Base.Tree == j.Base.Tree }

// Present reports whether the new base has j's change already.
func (p Prospect) Present(j *Job) bool {
	return len(p.Conflicts) == 0 && p.Tree == p.Base.Tree && j.Tree() != j.Base.Tree
}

// AwaitsApply reports whether j has a finished change, which is not on its way to the work tree or a branch yet.
func (j *Job) AwaitsApply() bool {
	finished := j.State == Ready || j.State == Accepted && j.SupersededBy == ""
	return finished && j.Applied == "" && j.Applying == nil && !j.HandedOver()
}

// NeedsRebaseIfMoved reports whether a rebase is what j needs next, should the work tree have moved:
// it awaits its apply, or an earlier rebase has put it on a base that fails a check.
func (j *Job) NeedsRebaseIfMoved() bool {
	failsOnBase := func(r evidence.CheckResult) bool { return r.FailsOnBase }
	return j.AwaitsApply() ||
		j.State == Blocked && j.Onto != nil && slices.ContainsFunc(j.Evidence().CheckResults(), failsOnBase)
}

// MovesWithBatch reports whether a rebase of j's batch moves j too. It does if j has a finished change that is neither
// applied nor landed.
func (j *Job) MovesWithBatch() bool {
	finished := slices.Contains([]State{Ready, NeedsReview, Accepted}, j.State) ||
		j.Reason == MergeConflict || j.Reason == UnionFailed
	return finished && j.Rebasable() == nil && !j.HandedOver()
}

// Tested lists the trees that j's checks have run on. The snapshot of a job without checks counts as tested.
func (j *Job) Tested() (trees []change.Tree) {
	c := j.Evidence()
	if len(c.Checks) == 0 || c.Verification() != evidence.NotRun {
		trees = append(trees, j.Tree())
	}
	if union, _ := c.Union(); union.Tree != "" {
		trees = append(trees, union.Tree)
	}
	return trees
}

// Successor returns the new job that takes over an accepted change, with all that is known of it.
// It has a new job's budget, and its rounds are counted on from j's.
func (j *Job) Successor(id ID) *Job {
	next := *j
	next.ID, next.Supersedes, next.State = id, j.ID, New
	next.Key, next.Digest, next.Notices, next.Superseded = "", "", nil, nil
	next.Usage, next.Turns, next.Remote, next.Worker.Session = Usage{}, nil, Remote{}, ""
	next.HasWorkspace, next.Disposal, next.Process, next.Services = false, "", nil, nil
	next.Applied, next.AppliedAt, next.Merged, next.Landings = "", time.Time{}, false, nil
	next.Allowance, _ = Allow(j.Contract.Policy, 0) // Only a timeout can be refused.
	next.Allowance.Rounds += j.Round.Number
	next.Allowance.Patience = j.Allowance.Patience
	return &next
}

// Rebasable returns an error unless j has a change that can be moved.
func (j *Job) Rebasable() error {
	switch {
	case j.Lane != contract.Coding:
		return fault.New(fault.WrongLane, "job %s is in lane %s, and has no change to rebase", j.ID, j.Lane).
			WithHint("start a new job to ask again")
	case j.Applying != nil:
		return fault.New(fault.WrongState, "the apply of job %s is unfinished", j.ID).
			WithHint("%s finishes it", j.applyAdvice().Command)
	case j.Landing != nil:
		return fault.New(fault.WrongState, "job %s is being landed", j.ID).WithHint("try again once remit land has ended")
	case j.State == New:
		return nil
	}
	return j.Takes(VerbRebase)
}

// SpentForRebase is [Job.Spent] for a move with the expected result p. A conflict takes a round to mend.
func (j *Job) SpentForRebase(p Prospect) string {
	switch {
	case j.State == Accepted:
		return "" // Its successor has a budget of its own.
	case len(p.Conflicts) > 0 && p.Ancestor == nil:
		return j.Spent(VerbRevise)
	}
	return j.Spent(VerbRebase)
}

func (e Rebase) refusal(j *Job, s Surroundings) error {
	if err := j.Rebasable(); err != nil {
		return err
	}
	return e.Request.refusal(j, s)
}

func (e Rebase) apply(j *Job, s Surroundings) {
	if j.State == New {
		j.CreatedAt = s.Now
	}
	step := StepJudge
	if !j.Round.Concluded && !j.passedOwnGates() {
		step = StepBuild // Its builder has yet to finish.
	}
	j.resume(VerbRebase, e.Request)
	j.planMove(e.Destination)
	j.dispatch(e.Request, step, s.Now)
}

// planMove records the move that the next preparation of j makes.
func (j *Job) planMove(to Destination) {
	j.Round.Idle = false
	if to.Onto != nil {
		j.Onto, j.Departure = to.Onto, &Departure{Checks: to.Checks}
	}
	for _, id := range to.After {
		if !slices.Contains(j.ParentIDs(), id) {
			j.Parents = append(slices.Clip(j.Parents), Parent{ID: id, Added: true})
		}
	}
}

// MayRedo reports whether j's builder can have a turn to make conflicting edits again.
func (j *Job) MayRedo() bool {
	return j.Dispatch.Step == StepBuild || j.Round.Number < j.Allowance.Rounds
}

// Conflicted returns the event that blocks j because of the conflicts in p.
func (j *Job) Conflicted(p Prospect) Stranded {
	end := Ending{
		State: Blocked, Reason: MergeConflict,
		Detail: "the changes that it builds on conflict in " + change.Brief(p.Conflicts),
		Hint:   "revise or rebase a parent so that they agree, then revise this job",
	}
	if p.Ancestor == nil {
		const own = "its change conflicts with what it builds on, in %s, and round %d was its last"
		end.Detail = fmt.Sprintf(own, change.Brief(p.Conflicts), j.Round.Number)
		end.Hint = fmt.Sprintf("remit revise %s --extend has the builder redo those files on the new base", j.ID)
	}
	return Stranded{end}
}

func (e Rebased) apply(j *Job, s Surroundings) {
	from, checks := j.FactKey(), len(j.Contract.Checks)
	approved := e.SamePatch && e.Base.Tree != from.Base && j.Evidence().Approved()
	if d := j.Departure; d != nil {
		added := j.Contract.Lacking(d.Checks)
		j.OwnChecks, j.Contract = slices.Concat(j.OwnChecks, added), j.Contract.With(added)
		if j.Onto.WorkTree {
			j.Applied, j.AppliedAt, j.Merged = "", time.Time{}, false // What was applied is part of the base now.
		}
	}
	j.Base, j.Parents, j.Departure, j.HasWorkspace = e.Base, e.Parents, nil, false
	Snapshotted{Work: e.Work}.apply(j, s)
	j.Round.Start, j.Round.StartJudged = j.Tree(), false
	// A parent in another repository can change, and leave the key as it was.
	if j.FactKey() == from || len(j.Contract.Checks) > checks {
		j.note(evidence.Recheck{})
	}
	if from.Tree != from.Base {
		j.note(evidence.Rebase{From: from, Conflicts: e.Conflicts, Kept: e.Kept, Approved: approved})
	}
}

func (e Replaced) refusal(j *Job, _ Surroundings) error {
	if e.By != "" && j.SupersededBy != "" {
		return fault.New(fault.Conflict, "job %s has been rebased meanwhile, as job %s", j.ID, j.SupersededBy).
			WithHint("remit show %s", j.SupersededBy)
	}
	return nil
}

func (e Replaced) apply(j *Job, _ Surroundings) { j.SupersededBy = e.By }

func (e Reparented) apply(j *Job, _ Surroundings) {
	j.Parents = slices.Clone(j.Parents)
	for i, p := range j.Parents {
		if p.ID == e.From {
			j.Parents[i].ID = e.To
		}
	}
}

// WasPutOn reports whether j has the given parent only because it was mended on top of that job.
func (j *Job) WasPutOn(parent ID) bool {
	return slices.ContainsFunc(j.Parents, func(p Parent) bool { return p.ID == parent && p.Added })
}

func (e Unparented) apply(j *Job, _ Surroundings) {
	j.Parents = lists.Filter(j.Parents, func(p Parent) bool { return p.ID != e.From })
}
