package store

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/review"
)

// Format 1 kept a job's current evidence in the job's row, without keys. A store stays in that format while a
// supervisor of the first release is alive, so this release reads and writes it too: see [Store.Upgrade].

//go:embed format1.sql
var keepLaterSQL string

// A format1Doc is a job as format 1 has it.
type format1Doc struct {
	*job.Job
	Work     evidence.Work `json:"work"`
	Evidence struct {
		Tree    change.Tree                                   `json:"tree,omitempty"`
		Results map[evidence.TrialKind][]evidence.CheckResult `json:"results,omitempty"`
	} `json:"evidence,omitzero"`
	Review   review.Record     `json:"review,omitzero"`
	Verdicts []format1Verdict  `json:"verdicts,omitempty"`
	Waivers  []evidence.Waiver `json:"waivers,omitempty"`
	Sides    *format1Joint     `json:"joint,omitempty"`
	Later    *later            `json:"later,omitempty"`
}

// later holds what format 1 has no place for, as this release last wrote it.
type later struct {
	Facts []factRow `json:"facts"`
	// Basis is the [format1Doc.basis] at the time when Facts were written. If the basis differs now, the first
	// release has worked on the job since.
	Basis      string         `json:"basis"`
	Abandoned  bool           `json:"abandoned"`
	Supervisor job.Supervisor `json:"supervisor"`
}

// basis returns a hash of the evidence in doc, its round and its messages.
func (doc format1Doc) basis() string {
	doc.Job = &job.Job{Round: job.Round{Number: doc.Round.Number}, Messages: doc.Messages}
	doc.Later, doc.Work.Edition = nil, 0
	text, _ := json.Marshal(doc) // It cannot fail: doc was just decoded, or is about to be encoded.
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

type format1Verdict struct {
	Round    int                `json:"round"`
	Tree     change.Tree        `json:"tree"`
	Source   review.Source      `json:"source"`
	Decision review.Decision    `json:"decision"`
	Summary  string             `json:"summary"`
	Raised   []review.FindingID `json:"raised,omitempty"`
}

type format1Joint struct {
	Approved map[job.ID]change.Tree `json:"approved,omitempty"`
}

var format1Trials = []evidence.TrialKind{evidence.OnSnapshot, evidence.OnBase, evidence.OldTests, evidence.NewTests}

func toFormat1(j *job.Job) (doc format1Doc, err error) {
	c := j.Evidence()
	doc.Job, doc.Work, doc.Review, doc.Waivers = j, c.Work(), c.Record(), c.Waivers()
	doc.Evidence.Tree, doc.Evidence.Results = j.Tree(), map[evidence.TrialKind][]evidence.CheckResult{}
	for _, trial := range format1Trials {
		if results := c.Results(trial); results != nil {
			doc.Evidence.Results[trial] = results
		}
	}
	if len(doc.Evidence.Results) == 0 {
		doc.Evidence.Tree, doc.Evidence.Results = "", nil
	}
	if j.Joint {
		doc.Sides = &format1Joint{Approved: c.JointlyApproved()}
	}
	for key, v := range evidence.Each[evidence.Verdict](j.Facts) {
		raised := lists.Map(v.Findings, func(f review.Finding) review.FindingID { return f.ID })
		doc.Verdicts = append(doc.Verdicts, format1Verdict{v.Round, key.Tree, v.Source, v.Decision, v.Summary, raised})
	}
	doc.Later = &later{Basis: doc.basis(), Abandoned: j.Abandoned, Supervisor: j.Dispatch.Supervisor}
	doc.Later.Facts, err = encodeFacts(j.Facts)
	return doc, err
}

// fromFormat1 decodes a row of format 1 into j, and turns its evidence into facts.
func fromFormat1(j *job.Job, text []byte) (err error) {
	doc := format1Doc{Job: j}
	if err := json.Unmarshal(text, &doc); err != nil {
		return err
	}
	j.Snapshot, j.Joint = doc.Work.Tree, doc.Sides != nil
	later := cmp.Or(doc.Later, new(later))
	j.Abandoned = later.Abandoned && !j.HasWorkspace
	if j.Dispatch.ID == later.Supervisor.ID {
		j.Dispatch.Supervisor = later.Supervisor
	} else if j.State.Active() {
		j.Dispatch.Knows, j.Dispatch.Fleet = j.Credentials, j.OnFleet()
		if !j.OnFleet() {
			j.Dispatch.Proved = j.Dispatch.Sandbox
		}
	}
	if later.Basis == doc.basis() {
		j.Facts, err = decodeFacts(later.Facts)
		return err
	}

	doc.addVerdicts()
	rechecking := slices.Contains([]job.Step{job.StepJudge, job.StepCheck, job.StepReview}, j.Dispatch.Step) &&
		j.Dispatch.Awaits != job.ForJointReview && doc.Review.Tree == j.Tree()
	if doc.Review.Tree == "" || rechecking {
		doc.add(j.Tree(), evidence.Recheck{ReviewOnly: true})
	}
	for _, trial := range format1Trials {
		if results := doc.Evidence.Results[trial]; results != nil {
			doc.add(doc.Evidence.Tree, evidence.Run{Trial: trial, Results: results})
		}
	}
	doc.add(j.Tree(), doc.Work)
	for _, m := range j.Messages {
		if m.Question == "" && m.Round == j.Round.Number && doc.roundUnfinished() {
			doc.add(j.Round.Start, evidence.RevisionOf(m.Text))
		}
	}
	for _, w := range doc.Waivers {
		doc.add(j.Tree(), w)
	}
	return nil
}

// add appends a fact under the job's current base and contract. Format 1 kept no evidence about any other,
// apart from verdicts.
func (doc format1Doc) add(tree change.Tree, body evidence.Body) {
	key := doc.FactKey()
	key.Tree = tree
	doc.Facts = append(doc.Facts, evidence.Fact{Key: key, Body: body})
}

// addVerdicts adds each verdict with its findings as they now stand, since
// format 1 did not say who ruled on one, or when.
func (doc format1Doc) addVerdicts() {
	lastJoint := -1
	for i, old := range doc.Verdicts {
		if old.Source == review.Joint {
			lastJoint = i
		}
	}
	for i, old := range doc.Verdicts {
		var v evidence.Verdict
		v.Source, v.Round, v.Decision, v.Summary = old.Source, old.Round, old.Decision, old.Summary
		v.Findings = lists.Filter(doc.Review.Findings, func(f review.Finding) bool {
			return slices.Contains(old.Raised, f.ID)
		})
		v.Deciding = doc.decides(old)
		if v.Deciding {
			v.Holder = doc.Review.Reviewer
		}
		if old.Source == review.Joint {
			// Without trees, this counts neither as an approval nor as a refusal.
			v.Joint = &evidence.JointOutcome{Approved: doc.Review.Decision != review.RequestChanges}
		}
		if i == lastJoint {
			v.Joint.Trees = doc.Sides.Approved
		}
		doc.add(old.Tree, v)
		if doc.Review.LastSeen == "" {
			doc.Facts[i].Base = "" // The job has been rebased since.
		}
	}
}

func (doc format1Doc) decides(v format1Verdict) bool {
	return string(v.Source) == string(doc.Contract.Policy.Review.By)
}

// roundUnfinished reports whether the builder is known not to have finished this round.
func (doc format1Doc) roundUnfinished() bool {
	round := doc.Round.Number
	judged := slices.ContainsFunc(doc.Verdicts, func(v format1Verdict) bool { return doc.decides(v) && v.Round == round })
	unfinished := doc.Dispatch.Step == job.StepBuild || doc.State == job.NeedsInput ||
		doc.Reason == job.WorkerBlocked || doc.Reason == job.NoProgress ||
		doc.State.Interrupted() && doc.Tree() == doc.Round.Start
	return doc.Lane == contract.Coding && !judged && unfinished
}
