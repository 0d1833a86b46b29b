package job

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/review"
)

// Joint is a job's part in the joint review of its batch.
type Joint struct {
	// Approved holds the tree of every side, as the last approval named them.
	Approved map[ID]change.Tree `json:"approved,omitempty"`
}

func (j *Job) unmetJointly(s Surroundings) []Obstacle {
	if j.Joint == nil {
		return nil
	}
	if j.Joint.Approved[j.ID] != j.Tree() {
		return []Obstacle{{GateReviewMissing, "no joint review has approved it"}}
	}
	for id, tree := range j.Joint.Approved {
		if kin, known := s.Kin[id]; known && kin.Tree != tree {
			return []Obstacle{{GateStaleReview, "another side has changed since the joint review"}}
		}
	}
	return nil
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
	_, settled := j.conclusion()
	return (j.State == Ready || j.State == NeedsReview) && j.Review.Tree == j.Tree() && settled
}

// Sides are the jobs of one joint review, parents before children.
type Sides []*Job

// Trees returns the latest snapshot of each side.
func (sides Sides) Trees() map[ID]change.Tree {
	trees := map[ID]change.Tree{}
	for _, j := range sides {
		trees[j.ID] = j.Tree()
	}
	return trees
}

// Settle brings the sides into agreement after any of them has moved, and
// returns those that it changed. A side is ready only while the approval names
// the current tree of all. Once all have passed alone, one takes a slot for the
// joint review; while one cannot, the others rest.
func (sides Sides) Settle(now time.Time) (changed []*Job) {
	trees := sides.Trees()
	var waiting []*Job
	for _, j := range sides {
		switch approved := maps.Equal(j.Joint.Approved, trees); {
		case j.State == Ready && !approved:
			j.Rest(Ending{State: NeedsReview, Detail: "another side has changed since the joint review"}, now)
			changed = append(changed, j)
		case j.State == NeedsReview && approved && j.passedAlone():
			j.Rest(Ending{State: Ready}, now)
			changed = append(changed, j)
		case j.Dispatch.Awaits == ForJointReview:
			waiting = append(waiting, j)
		}
	}
	if len(waiting) == 0 || slices.ContainsFunc(sides, func(j *Job) bool { return j.InLine() || j.State == NeedsInput }) {
		return changed
	}
	return append(changed, sides.convene(waiting, now)...)
}

// convene decides what the waiting sides do, now that no side is at work.
func (sides Sides) convene(waiting []*Job, now time.Time) (changed []*Job) {
	if i := slices.IndexFunc(sides, func(j *Job) bool { return !j.passedAlone() && !j.toleratesWaiver() }); i >= 0 {
		if sides[i].State.Active() {
			return nil // It waits for a parent that is no side.
		}
		sides.Unreviewed(Ending{State: NeedsReview, Detail: "the joint review waits for task " + sides[i].Task + ", which is " + sides[i].Standing()}, now)
		return waiting
	}
	trees := sides.Trees()
	for _, j := range sides {
		// A side that was built on an older tree of another catches up first.
		if !j.State.Final() && slices.ContainsFunc(j.Parents, func(p Parent) bool { return trees[p.ID] != "" && trees[p.ID] != p.Tree }) {
			j.Enqueue(waiting[0].Dispatch, stepJudge, now)
			return []*Job{j}
		}
	}
	leader := waiting[0]
	leader.Dispatch.Awaits, leader.Dispatch.Step, leader.Round.Reasked = "", StepJoint, ""
	return waiting[:1]
}

// toleratesWaiver reports whether j is blocked by nothing but checks, which the
// owner can waive once the joint review has approved.
func (j *Job) toleratesWaiver() bool {
	return j.State == Blocked && !j.Reason.inherited() && j.Review.Tree == j.Tree() && len(j.Review.Blocking()) == 0
}

// Unreviewed rests the sides that wait for a joint verdict which is not coming.
func (sides Sides) Unreviewed(end Ending, now time.Time) {
	for _, j := range sides {
		if j.State.Active() && j.passedAlone() {
			j.Rest(end, now)
		}
	}
}

// Reviewed takes the reply of the joint reviewer, who ran as a turn of leader
// and saw the given trees. It reports whether there was a verdict that counts.
func (sides Sides) Reviewed(leader *Job, r Reply, seen map[ID]change.Tree, now time.Time) bool {
	switch {
	case !maps.Equal(seen, sides.Trees()) || slices.ContainsFunc(sides, func(j *Job) bool { return j.State.Active() && !j.passedAlone() }):
		leader.Hold(ForJointReview, now) // A side has moved on meanwhile.
		return false
	case r.Verdict == nil && leader.Round.Reasked == "":
		leader.Round.Reasked = r.Problem
		return false
	case r.Verdict == nil:
		sides.Unreviewed(Ending{State: NeedsReview, Detail: "the joint reviewer gave no valid verdict, twice: " + r.Problem}, now)
		return false
	}

	dispatch := leader.Dispatch
	leader.Hold(ForJointReview, now)
	findings := r.Verdict.Findings
	refused := r.Verdict.Decision != review.Approve
	if refused && len(findings) == 0 {
		findings = []review.Finding{r.Verdict.Objection()}
	}
	approved := !refused && !slices.ContainsFunc(findings, func(f review.Finding) bool { return f.Severity != review.Low })
	for _, j := range sides {
		if j.State.Final() {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(findings), func(f review.Finding) bool { return !slices.Contains(sides.answerable(f), j) })
		j.enter(review.Verdict{Findings: own}, review.Origin{Source: review.Joint, Tree: j.Tree(), Round: j.Round.Number})
		switch {
		case approved:
			j.Joint.Approved = seen
			if j.passedAlone() {
				j.Rest(Ending{State: Ready}, now)
			}
		case len(own) == 0:
		case j.Round.Number >= j.Allowance.Rounds:
			j.Review.Decision = review.RequestChanges
			j.Rest(j.atRoundCap(), now)
		default:
			j.openRound()
			j.Enqueue(dispatch, StepBuild, now)
		}
	}
	return true
}

// answerable returns the sides whose builders must answer f: those of its repo,
// and among several the ones that changed its file. A finding that cannot be
// placed goes to all.
func (sides Sides) answerable(f review.Finding) Sides {
	narrow := func(from Sides, keep func(*Job) bool) Sides {
		if kept := slices.DeleteFunc(slices.Clone(from), func(j *Job) bool { return !keep(j) }); len(kept) > 0 {
			return kept
		}
		return from
	}
	repo := path.Clean(f.Repo)
	open := narrow(sides, func(j *Job) bool { return !j.State.Final() })
	open = narrow(open, func(j *Job) bool {
		return repo == j.Repo || strings.EqualFold(repo, path.Base(j.Repo)) || strings.EqualFold(repo, j.Task) || repo == string(j.ID)
	})
	return narrow(open, func(j *Job) bool {
		return slices.Contains(change.Paths(j.Work.Changes), change.Path(path.Clean(f.File)))
	})
}
