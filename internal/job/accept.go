package job

import (
	"slices"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/review"
)

// A Waiver is the owner's leave to accept a job despite one check or finding.
type Waiver struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func (j *Job) waived(name string) bool {
	return slices.ContainsFunc(j.Waivers, func(w Waiver) bool { return w.Name == name })
}

// Accept makes j final if every gate holds, apart from what is waived. A tree
// that is not empty must be the latest snapshot, or a prefix of its id.
// After an error j is unchanged. Accepting twice is harmless.
func (j *Job) Accept(tree change.Tree, waivers []Waiver, s Surroundings, now time.Time) error {
	if err := j.names(tree); err != nil {
		return err
	}
	if j.State == Accepted {
		return nil
	}
	waived := *j
	for _, w := range waivers {
		name, err := j.waivable(w.Name)
		if err != nil {
			return err
		}
		waived.Waivers = append(waived.Waivers, Waiver{Name: name, Reason: w.Reason})
	}
	if unmet := waived.Unmet(s); len(unmet) > 0 {
		return j.notReady(unmet)
	}
	if err := j.Takes(VerbAccept); err != nil {
		return err
	}
	j.Waivers = waived.Waivers
	j.Rest(Ending{State: Accepted}, now)
	return nil
}

// minTreePrefix is the shortest abbreviation of a tree id that names it.
const minTreePrefix = 7

// names returns an error unless tree is empty or names the latest snapshot.
func (j *Job) names(tree change.Tree) error {
	if tree == "" || len(tree) >= minTreePrefix && strings.HasPrefix(string(j.Tree()), strings.ToLower(string(tree))) {
		return nil
	}
	err := fault.New(fault.StaleReview, "job %s is at tree %s, not %s", j.ID, j.Tree(), tree).
		WithHint("look at it again with remit diff %s, then name its current tree", j.ID)
	err.Unmet = []string{string(GateStaleReview)}
	return err
}

// waivable returns the exact name of the check or finding that name means.
// A check that never ran on the snapshot is stale, which no waiver covers.
func (j *Job) waivable(name string) (string, error) {
	for _, c := range j.Checks() {
		if c.Name == name && c.Status != Passed && c.Status != NotRun {
			return name, nil
		}
	}
	if f := j.Review.Find(review.FindingID(name)); f != nil && f.Status == review.Open {
		return string(f.ID), nil
	}
	return "", fault.New(fault.InvalidArgument, "job %s has no failed check or open finding named %q", j.ID, name).
		WithHint("remit show %s lists them; scope, secrets and staleness cannot be waived", j.ID)
}

// Waivable names the checks and findings whose waiver would let j be accepted.
// It is empty if anything else stands in the way.
func (j *Job) Waivable() []string {
	var names []string
	for _, c := range j.Checks() {
		if c.Status != Passed && c.Status != NotRun {
			names = append(names, c.Name)
		}
	}
	for _, f := range j.Review.Blocking() {
		names = append(names, string(f.ID))
	}
	waived := *j
	for _, name := range names {
		waived.Waivers = append(waived.Waivers, Waiver{Name: name})
	}
	if len(waived.Unmet(Surroundings{MissionVersion: j.Contract.Version})) > 0 {
		return nil
	}
	return names
}

func (j *Job) notReady(unmet []Obstacle) error {
	var gates, causes []string
	if j.State.Active() || j.State.Interrupted() || j.State == NeedsInput {
		causes = append(causes, "it is "+j.Standing())
	}
	for _, o := range unmet {
		gates = append(gates, string(o.Gate))
		causes = append(causes, o.Why+" ["+string(o.Gate)+"]")
	}
	err := fault.New(fault.NotReady, "job %s is not ready: %s", j.ID, strings.Join(causes, "; ")).
		WithHint("%s", j.Advice(unmet).Command)
	err.Unmet = gates
	return err
}

// Standing returns j's state with its reason: "stopped (timeout)".
func (j *Job) Standing() string {
	if j.Reason == "" {
		return string(j.State)
	}
	return string(j.State) + " (" + string(j.Reason) + ")"
}
