package review

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"remit/internal/change"
)

// A Decision says whether a verdict approves the change.
type Decision string

// The decisions.
const (
	Approve        Decision = "approve"
	RequestChanges Decision = "request_changes"
)

// A Source is a kind of reviewer.
type Source string

// The sources.
const (
	Host     Source = "worker"   // the host's own reviewer
	Joint    Source = "joint"    // the reviewer of all sides of a batch
	Outside  Source = "outside"  // the holder of a reviewer's lease
	Evidence Source = "evidence" // the host itself, from the checks and the diff
)

// A Verdict is one reviewer's judgement of one tree.
type Verdict struct {
	Decision Decision  `json:"verdict"`
	Summary  string    `json:"summary"`
	Findings []Finding `json:"findings"`
	Prior    []Ruling  `json:"prior_findings"`
}

// Objection returns a finding to stand for a verdict that requests changes but has no findings. The
// builder needs a finding to answer, and the owner needs one to waive.
func (v Verdict) Objection() Finding {
	return Finding{Severity: Medium, Title: "Changes requested", Detail: v.Summary}
}

// A Ruling is a reviewer's decision on an earlier finding.
type Ruling struct {
	ID     FindingID `json:"id"`
	Status Status    `json:"status"`
	Note   string    `json:"note,omitempty"`
}

// An Origin says where a verdict comes from.
type Origin struct {
	Source Source `json:"source"`
	Holder string `json:"holder,omitempty"`
	Round  int    `json:"round"`
	// Deciding is true for the reviewer whose approval the job needs.
	Deciding bool `json:"deciding,omitempty"`
}

// backedBy reports whether the open finding f is enough to block a job that o has refused.
func (o Origin) backedBy(f Finding) bool { return o.Deciding || f.Serious() }

// An Entry is a verdict as it counts: its findings are numbered, and it has
// only the rulings that its reviewer may make.
type Entry struct {
	Origin
	Verdict
}

// A Record is what all the entries about one job add up to.
type Record struct {
	// Decision, Summary and Reviewer are from the deciding reviewer's
	// latest verdict, which holds for Tree and for no other.
	Decision Decision    `json:"decision,omitempty"`
	Summary  string      `json:"summary,omitempty"`
	Reviewer string      `json:"reviewer,omitempty"`
	Tree     change.Tree `json:"tree,omitempty"`
	// LastSeen is the tree of that verdict, even if another has been asked for.
	LastSeen change.Tree `json:"last_seen,omitempty"`
	Findings []Finding   `json:"findings,omitempty"`
	// Carried is true if the verdict was given for the same patch on an earlier base.
	Carried bool `json:"carried,omitempty"`
}

// Weigh returns the entry for a verdict. The verdict's new findings always count, and an earlier
// finding that it does not mention stays open. A reviewer who is not the deciding one can close only
// findings from its own source. A finding whose proof still fails can be withdrawn, but not resolved.
func (r Record) Weigh(v Verdict, from Origin) Entry {
	e := Entry{Origin: from, Verdict: Verdict{Decision: v.Decision, Summary: v.Summary}}
	for _, ruling := range v.Prior {
		if f := r.Find(ruling.ID); f != nil && (from.Deciding || f.Source == from.Source) {
			if ruling.Status == Resolved && f.Proof.Status == Reproduced {
				ruling.Status = Open
			}
			e.Prior = append(e.Prior, ruling)
		}
	}
	r.Findings = slices.Clone(r.Findings)
	r.Enter(e)
	if v.Decision == RequestChanges && len(v.Findings) == 0 && !slices.ContainsFunc(r.Open(), from.backedBy) {
		v.Findings = []Finding{v.Objection()}
	}
	e.Findings = r.Number(v.Findings, from)
	return e
}

// Number returns new findings as they enter r: open, and with the next ids.
func (r Record) Number(findings []Finding, from Origin) (numbered []Finding) {
	for i, f := range findings {
		f.ID = FindingID("F" + strconv.Itoa(len(r.Findings)+i+1))
		f.Status, f.Round, f.Source = Open, from.Round, from.Source
		numbered = append(numbered, f)
	}
	return numbered
}

// Unruled lists the open findings that the host itself raised, and that v does not rule on.
func (r Record) Unruled(v Verdict) (ids []string) {
	for _, f := range r.Open() {
		ruled := slices.ContainsFunc(v.Prior, func(p Ruling) bool { return p.ID.is(f.ID) })
		if f.Source == Evidence && !ruled {
			ids = append(ids, string(f.ID))
		}
	}
	return ids
}

// Enter adds an entry that [Record.Weigh] gave.
func (r *Record) Enter(e Entry) {
	for _, ruling := range e.Prior {
		if f := r.Find(ruling.ID); f != nil {
			f.Status, f.Note = ruling.Status, ruling.Note
		}
	}
	r.Findings = append(r.Findings, e.Findings...)
	if e.Deciding {
		r.Decision, r.Summary, r.Reviewer = e.Decision, e.Summary, e.Holder
	}
}

// Find returns the finding with the given id in any letter case, or nil.
func (r Record) Find(id FindingID) *Finding {
	for i := range r.Findings {
		if r.Findings[i].ID.is(id) {
			return &r.Findings[i]
		}
	}
	return nil
}

// Open lists the findings that no reviewer has closed.
func (r Record) Open() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Status != Open })
}

// Blocking lists the open findings that keep the job from being accepted: those above low, whatever
// the decision. If the reviewer requested changes for low findings alone, those block.
func (r Record) Blocking() []Finding {
	serious := slices.DeleteFunc(r.Open(), func(f Finding) bool { return !f.Serious() })
	if len(serious) == 0 && r.Decision == RequestChanges {
		return r.Open()
	}
	return serious
}

// Residual lists the low findings that an approval left open.
func (r Record) Residual() []Finding {
	if r.Decision != Approve {
		return nil
	}
	return slices.DeleteFunc(r.Open(), Finding.Serious)
}

// Vet returns the builder's responses that count, and a reason for each that does not. mayDefer is
// true if a requester asked for this round after an approval.
func (r Record) Vet(responses []Response, round int, mayDefer bool) (taken []Response, refused []string) {
	for _, response := range responses {
		f := r.Find(response.ID)
		if why := refusal(f, response, mayDefer); why != "" {
			refused = append(refused, cmp.Or(string(response.ID), "an answer")+" "+why)
			continue
		}
		response.ID, response.Round = f.ID, round
		taken = append(taken, response)
	}
	return taken, refused
}

// Respond adds answers that [Record.Vet] took.
func (r *Record) Respond(responses []Response) {
	for _, response := range responses {
		if f := r.Find(response.ID); f != nil {
			f.Response = &response
		}
	}
}

func refusal(f *Finding, response Response, mayDefer bool) string {
	switch {
	case f == nil || f.Status != Open:
		return "names no open finding"
	case !slices.Contains([]Action{Fix, Dispute, Partial, Defer}, response.Action):
		return "has no known action"
	case response.Action == Dispute && strings.TrimSpace(response.Note) == "":
		return "is disputed without a reason"
	case response.Action == Defer && (f.Serious() || !mayDefer):
		return "may not be deferred"
	}
	return ""
}

// Contested reports whether the builder disputed or deferred an open finding
// in the given round, which gives a reviewer something new to judge.
func (r Record) Contested(round int) bool {
	return slices.ContainsFunc(r.Open(), func(f Finding) bool {
		answer := f.Response
		return answer != nil && answer.Round == round && (answer.Action == Dispute || answer.Action == Defer)
	})
}
