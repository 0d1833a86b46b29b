package job

import (
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/lists"
	"remit/internal/queue"
)

// A Landing puts a job's change on a branch of its repository.
type Landing struct {
	Branch change.Branch `json:"branch"`
	// Commit holds the change, and Tip is where the landing left the branch.
	Commit string    `json:"commit"`
	Tip    string    `json:"tip"`
	At     time.Time `json:"at"`
}

// Landed returns j's latest landing, if it has one.
func (j *Job) Landed() (Landing, bool) {
	if len(j.Landings) == 0 {
		return Landing{}, false
	}
	return j.Landings[len(j.Landings)-1], true
}

// HandedOver reports whether j's change has been applied or landed.
func (j *Job) HandedOver() bool { return j.Applied == j.Tree() || len(j.Landings) > 0 }

// Entry returns j's change for a merge queue, in which it comes after the given jobs.
func (j *Job) Entry(after []ID) queue.Entry {
	c := j.Evidence()
	e := queue.Entry{ID: j.ID, Parents: after, Paths: change.Paths(c.Work().Changes)}
	for _, check := range c.Checks {
		waived := slices.ContainsFunc(c.Waivers(), func(w evidence.Waiver) bool {
			return w.Gate == evidence.ChecksFailed && w.Name == check.Name
		})
		own := !slices.ContainsFunc(j.Contract.Policy.Checks, check.RunsAs)
		e.Checks = append(e.Checks, queue.Check{Check: check, Waived: waived, Fixed: c.Fixes(check), Own: own})
	}
	return e
}

// Mending returns where to mend a job that a merge queue has left out: on top of the stack, with the checks that
// failed. It reports false if the job cannot be mended, or is already there with those checks.
func (j *Job) Mending(l queue.Left, onto Target, stack []ID) (Destination, bool) {
	to := Destination{Onto: &onto, Checks: j.Contract.Lacking(l.Failed)}
	to.After = lists.Filter(stack, func(id ID) bool { return !slices.Contains(j.ParentIDs(), id) })
	elsewhere := j.Onto == nil || j.Onto.Base.Tree != onto.Base.Tree
	return to, l.Mendable && (elsewhere || len(to.After)+len(to.Checks) > 0)
}

func (e BeginLanding) apply(j *Job, _ Surroundings) { j.Landing = &e.Landing }

func (e EndLanding) apply(j *Job, _ Surroundings) {
	if e.Written && j.Landing != nil {
		j.Landings = append(slices.Clip(j.Landings), *j.Landing)
	}
	j.Landing = nil
}
