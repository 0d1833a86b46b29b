package job

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/lists"
	"remit/internal/review"
)

// Sides are the jobs of one joint review, parents before children.
type Sides []*Job

// A Move is an event for one job.
type Move struct {
	Job   *Job
	Event Event
}

// Trees returns the latest snapshot of each side.
func (sides Sides) Trees() map[ID]change.Tree {
	trees := map[ID]change.Tree{}
	for _, j := range sides {
		trees[j.ID] = j.Tree()
	}
	return trees
}

// passedOwnGates reports whether j lacks nothing, or only what its batch does together.
func (j *Job) passedOwnGates() bool {
	due, unmet := j.Evidence().Due()
	return !unmet || due.Remedy >= evidence.Integrate
}

// passedAlone reports whether j has passed its own checks and review,
// and is doing nothing but wait for the joint one.
func (j *Job) passedAlone() bool {
	switch {
	case j.State == Accepted:
		return true
	case j.State.Active():
		return j.Dispatch.Awaits == ForJointReview || j.Dispatch.Step == StepJoint
	}
	return (j.State == Ready || j.State == NeedsReview) && j.passedOwnGates()
}

// toleratesWaiver reports whether j is blocked only by what the owner can
// waive once the joint review has approved.
func (j *Job) toleratesWaiver() bool {
	return j.State == Blocked && !j.Reason.inherited() && j.Evidence().Reviewed() && len(j.Review().Blocking()) == 0
}

// Settle returns the events that are due after any side has changed, or nil if there are none. A side is ready only
// while the joint approval names the current tree of every side. When all sides have passed alone, one of them takes a
// slot for the joint review. If a side cannot pass, the others come to rest.
func (sides Sides) Settle() (moves []Move) {
	around := Surroundings{Kin: map[ID]Kin{}}
	for _, j := range sides {
		around.Kin[j.ID] = Kin{State: j.State, Tree: j.Tree(), Joint: true}
	}
	for _, j := range sides {
		if j.misjudged(around) {
			moves = append(moves, Move{j, Reconsidered{}})
		}
	}
	waiting := lists.Filter(sides, func(j *Job) bool { return j.Dispatch.Awaits == ForJointReview })
	busy := slices.ContainsFunc(sides, func(j *Job) bool { return j.Moving() || j.State == NeedsInput })
	if len(moves) > 0 || len(waiting) == 0 || busy {
		return moves
	}
	return sides.convene(waiting)
}

// convene decides what the waiting sides do, now that no side is at work.
func (sides Sides) convene(waiting Sides) []Move {
	if i := slices.IndexFunc(sides, func(j *Job) bool { return !j.passedAlone() && !j.toleratesWaiver() }); i >= 0 {
		if sides[i].State.Active() {
			return nil // It waits for a parent that is no side.
		}
		detail := "the joint review waits for task " + sides[i].Task + ", which is " + sides[i].Standing()
		return sides.Unreviewed(Unreviewed{Detail: detail})
	}
	trees := sides.Trees()
	for _, j := range sides {
		behind := slices.ContainsFunc(j.Parents, func(p Parent) bool { return trees[p.ID] != "" && trees[p.ID] != p.Tree })
		if behind && !j.State.Final() {
			return []Move{{j, Outdated{waiting[0].Dispatch.Supervisor}}}
		}
	}
	// The reviewer sees every change, so its supervisor must know every credential.
	for _, leader := range waiting {
		if _, lacks := sides.unknownTo(leader); !lacks {
			return []Move{{leader, Convened{StepJoint}}}
		}
	}
	lack, _ := sides.unknownTo(waiting[0])
	return sides.Unreviewed(lack)
}

// unknownTo says which side's credential the supervisor of leader lacks, if any.
func (sides Sides) unknownTo(leader *Job) (Unreviewed, bool) {
	for _, j := range sides {
		if name, lacks := leader.Dispatch.lack(j); lacks {
			return Unreviewed{
				Detail: fmt.Sprintf("the joint review needs the credential %s of task %s, which was not set", name, j.Task),
				Hint:   fmt.Sprintf("set %s as it was, then remit revise %s", name, j.Batch),
			}, true
		}
	}
	return Unreviewed{}, false
}

// Unreviewed returns the moves that bring to rest the sides which wait for a joint verdict.
func (sides Sides) Unreviewed(e Unreviewed) (moves []Move) {
	for _, j := range sides {
		if j.State.Active() && j.passedAlone() {
			moves = append(moves, Move{j, e})
		}
	}
	return moves
}

// Judged returns what follows from the reply of the joint reviewer, who ran as
// a turn of leader and saw the given trees.
func (sides Sides) Judged(leader *Job, r Reply, seen map[ID]change.Tree) (moves []Move) {
	busy := slices.ContainsFunc(sides, func(j *Job) bool { return j.State.Active() && !j.passedAlone() })
	switch {
	case busy || !maps.Equal(seen, sides.Trees()):
		return []Move{{leader, Held{ForJointReview}}} // A side has moved on meanwhile.
	case r.Verdict == nil && leader.Round.Reasked == "":
		return []Move{{leader, Reviewed{r}}}
	case r.Verdict == nil:
		return sides.Unreviewed(Unreviewed{Detail: "the joint reviewer gave no valid verdict, twice: " + r.Problem})
	}
	findings, refused := r.Verdict.Findings, r.Verdict.Decision != review.Approve
	if refused && len(findings) == 0 {
		findings = []review.Finding{r.Verdict.Objection()}
	}
	approved := !refused && !slices.ContainsFunc(findings, review.Finding.Serious)
	for _, j := range sides {
		moves = append(moves, Move{j, JudgedJointly{
			Verdict: *r.Verdict, Outcome: evidence.JointOutcome{Approved: approved, Trees: seen},
			Own:        lists.Filter(findings, func(f review.Finding) bool { return slices.Contains(sides.answerable(f), j) }),
			Supervisor: leader.Dispatch.Supervisor,
		}})
	}
	return moves
}

// answerable returns the sides whose builders must answer f: those of its repo,
// and among several the ones that changed its file. A finding that cannot be
// placed goes to all.
func (sides Sides) answerable(f review.Finding) Sides {
	narrow := func(from Sides, keep func(*Job) bool) Sides {
		if kept := lists.Filter(from, keep); len(kept) > 0 {
			return kept
		}
		return from
	}
	repo := path.Clean(f.Repo)
	open := narrow(sides, func(j *Job) bool { return !j.State.Final() })
	open = narrow(open, func(j *Job) bool {
		return repo == j.Repo || strings.EqualFold(repo, path.Base(j.Repo)) ||
			strings.EqualFold(repo, j.Task) || repo == string(j.ID)
	})
	return narrow(open, func(j *Job) bool {
		return slices.Contains(change.Paths(j.Work().Changes), change.Path(path.Clean(f.File)))
	})
}

func (Reconsidered) apply(j *Job, s Surroundings) { j.reconsider(s) }

func (e Outdated) apply(j *Job, s Surroundings) { j.recall(e.Supervisor, StepJudge, s.Now) }

func (e Convened) apply(j *Job, _ Surroundings) {
	j.Dispatch.Awaits, j.Dispatch.Step, j.Round.Reasked = "", e.Step, ""
}

func (j *Job) jointReviewer() review.Origin {
	return review.Origin{Source: review.Joint, Round: j.Round.Number}
}

func (e JudgedJointly) apply(j *Job, s Surroundings) {
	if j.State.Final() {
		return
	}
	// A side that was stopped meanwhile, or asks something, only gets the findings.
	faulted := len(e.Own) > 0 && !e.Outcome.Approved && (j.passedAlone() || j.toleratesWaiver())
	entry := j.Review().Weigh(review.Verdict{Findings: e.Own}, j.jointReviewer())
	j.note(evidence.Verdict{Entry: entry, Joint: &e.Outcome})
	if j.State.Active() {
		j.Dispatch.Step = StepJudge
	}
	switch p := j.decide(s); {
	case faulted && p.round:
		j.openRound()
		j.recall(e.Supervisor, StepBuild, s.Now)
	case faulted && p.rest.State != "":
		j.rest(p.rest, s.Now)
	case j.State.Active():
		j.proceed(s)
	default:
		j.reconsider(s)
	}
}

// recall puts a job back in line because of the rest of its batch. An active job keeps its supervisor. A resting job
// goes to other, or stops if other cannot run it.
func (j *Job) recall(other Supervisor, step Step, now time.Time) {
	if j.State.Active() {
		j.enqueue(j.Dispatch.Supervisor, step, now)
		return
	}
	if err := other.unfit(j); err != nil {
		detail := fmt.Sprintf("its batch has more for it to do, but where that was resumed %s", err)
		j.rest(Ending{State: Stopped, Reason: Environment, Detail: detail}, now)
		return
	}
	j.enqueue(other, step, now)
}
