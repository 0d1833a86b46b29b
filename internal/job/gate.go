package job

import (
	"fmt"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/review"
)

// A Gate is a condition of acceptance, named for the way in which it fails.
type Gate string

// The gates.
const (
	GateNoChange         Gate = "no_change"
	GateOutOfScope       Gate = "out_of_scope"
	GateSecretInChange   Gate = "secret_in_change"
	GateChecksFailed     Gate = "checks_failed"
	GateReviewMissing    Gate = "review_missing"
	GateFindingsOpen     Gate = "findings_open"
	GateStaleReview      Gate = "stale_review"
	GateContractChanged  Gate = "contract_changed"
	GateParentUnaccepted Gate = "parent_unaccepted"
	GateParentChanged    Gate = "parent_changed"
)

// An Obstacle is an unmet gate, with its cause in words.
type Obstacle struct {
	Gate Gate
	Why  string
}

// Outdated reports whether what the job was judged under has changed,
// so that it has to be judged again.
func (o Obstacle) Outdated() bool {
	return o.Gate == GateContractChanged || o.Gate == GateParentChanged
}

// Surroundings are the facts outside a job that its gates depend on.
type Surroundings struct {
	// MissionVersion is the current version of the job's mission.
	MissionVersion int
	// Kin holds its parents and, in a joint review, all the other sides.
	Kin map[ID]Kin
}

// Kin is what a job's rules need to know of another job.
type Kin struct {
	State State
	Tree  change.Tree
}

// Unmet lists the gates that keep j from being accepted.
// Evidence about any tree but the latest snapshot does not count.
func (j *Job) Unmet(s Surroundings) []Obstacle {
	if j.Lane != contract.Coding || j.State.Final() {
		return nil
	}
	var unmet []Obstacle
	add := func(g Gate, format string, args ...any) {
		unmet = append(unmet, Obstacle{g, fmt.Sprintf(format, args...)})
	}
	if j.Tree() == j.Base.Tree {
		add(GateNoChange, "it changes nothing")
	}
	if paths := j.Work.OutOfScope; len(paths) > 0 {
		add(GateOutOfScope, "it changes %s, outside its scope (%s)", listPaths(paths), j.Scope())
	}
	if paths := j.Work.Secrets; len(paths) > 0 {
		add(GateSecretInChange, "it adds a credential in %s", listPaths(paths))
	}
	if checks := j.unpassedChecks(); len(checks) > 0 {
		add(GateChecksFailed, "%s", list(checks))
	}
	switch j.Review.Tree {
	case j.Tree():
		unmet = append(unmet, j.unmetJointly(s)...)
	case "":
		add(GateReviewMissing, "no reviewer has judged it")
	default:
		add(GateStaleReview, "it changed after its last review")
	}
	if findings := j.unwaivedFindings(); len(findings) > 0 {
		add(GateFindingsOpen, "it is not approved, with open findings: %s", list(findings))
	}
	if j.Contract.Version != s.MissionVersion {
		add(GateContractChanged, "its mission was amended, from version %d to %d", j.Contract.Version, s.MissionVersion)
	}
	return append(unmet, j.unmetByParents(s)...)
}

func (j *Job) unpassedChecks() []string {
	var texts []string
	for _, c := range j.Checks() {
		if c.Status != Passed && !j.waived(c.Name) {
			texts = append(texts, "check "+c.Name+" "+c.Status.phrase())
		}
	}
	return texts
}

func (s CheckStatus) phrase() string {
	switch s {
	case TimedOut:
		return "timed out"
	case EnvironmentBlocked:
		return "cannot run here"
	case NotRun:
		return "has not run on it"
	default:
		return string(s)
	}
}

func (j *Job) unwaivedFindings() []string {
	var texts []string
	for _, f := range j.Review.Blocking() {
		if !j.waived(string(f.ID)) {
			texts = append(texts, describe(f))
		}
	}
	return texts
}

func describe(f review.Finding) string { return fmt.Sprintf("%s (%s)", f.ID, f.Severity) }

func listPaths(paths []change.Path) string {
	texts := make([]string, len(paths))
	for i, p := range paths {
		texts[i] = p.Display()
	}
	return list(texts)
}

// list joins the first few of items, and counts the rest.
func list(items []string) string {
	const shown = 5
	if len(items) > shown {
		items = append(slices.Clone(items[:shown]), fmt.Sprintf("and %d more", len(items)-shown))
	}
	return strings.Join(items, ", ")
}

// Objections says in a line why the latest snapshot went back to the builder.
func (j *Job) Objections() string {
	var causes []string
	for _, o := range j.Unmet(Surroundings{MissionVersion: j.Contract.Version}) {
		unreached := o.Gate == GateReviewMissing || o.Gate == GateStaleReview || o.Gate == GateChecksFailed && j.trespasses()
		if !unreached {
			causes = append(causes, o.Why)
		}
	}
	return strings.Join(causes, "; ")
}

// IgnoredSample names a few of the builder's files that ignore rules left out
// of the latest snapshot, or is empty.
func (j *Job) IgnoredSample() string { return listPaths(j.Work.Ignored) }
