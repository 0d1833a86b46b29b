package api

import (
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/review"
)

// A CheckResult is what the host saw when it ran a check on a tree.
type CheckResult struct {
	Name     string               `json:"name"`
	Command  contract.Command     `json:"command"`
	Status   evidence.CheckStatus `json:"status"`
	ExitCode *int                 `json:"exit_code"`
	Tree     change.Tree          `json:"tree"`
	Duration contract.Duration    `json:"duration"`
	// Output is the tail of what a check that did not pass wrote.
	Output      string `json:"output,omitempty"`
	FailsOnBase bool   `json:"fails_on_base"`
	// Tests is nil if all that is known is the exit code.
	Tests *Tests `json:"tests"`
}

// A Review is the latest deciding verdict on a job, and all its findings.
type Review struct {
	Verdict  *review.Decision `json:"verdict"`
	Tree     *change.Tree     `json:"tree"`
	Reviewer string           `json:"reviewer"`
	Summary  string           `json:"summary"`
	Findings []Finding        `json:"findings"`
	// Residual names the low findings that an approval left open.
	Residual []review.FindingID `json:"residual"`
	// Carried is true if the verdict was given for the same patch on an earlier base.
	Carried bool `json:"carried"`
}

// A Finding is one objection of a reviewer, or of the host itself.
type Finding struct {
	ID         review.FindingID `json:"id"`
	Severity   review.Severity  `json:"severity"`
	Status     review.Status    `json:"status"`
	Category   string           `json:"category,omitempty"`
	Repo       string           `json:"repo,omitempty"`
	File       string           `json:"file,omitempty"`
	Line       int              `json:"line,omitempty"`
	Title      string           `json:"title"`
	Detail     string           `json:"detail,omitempty"`
	Suggestion string           `json:"suggestion,omitempty"`
	// Round and Source say when and by whom it was raised.
	Round  int           `json:"round"`
	Source review.Source `json:"source"`
	// Response is the builder's latest answer, and Note the reviewer's.
	Response *Response `json:"response,omitempty"`
	Note     string    `json:"note,omitempty"`
	Proof    *Proof    `json:"proof,omitempty"`
}

// FromEvidence reports whether the host itself raised f.
func (f Finding) FromEvidence() bool { return f.Source == review.Evidence }

// Place returns the file and line that f points to, or "".
func (f Finding) Place() string { return review.Finding{File: f.File, Line: f.Line}.Place() }

// Describe returns all that the reviewer wrote in f, as plain text.
func (f Finding) Describe() string {
	return review.Finding{File: f.File, Line: f.Line, Title: f.Title, Detail: f.Detail, Suggestion: f.Suggestion}.Describe()
}

// A Response is a builder's answer to a finding.
type Response struct {
	ID     review.FindingID `json:"id"`
	Action review.Action    `json:"action"`
	Note   string           `json:"note,omitempty"`
	Files  []string         `json:"files,omitempty"`
	Round  int              `json:"round"`
}

// A Question is what a builder needs to know before it can go on.
type Question struct {
	Text    string   `json:"text"`
	Options []string `json:"options"`
}

// A Delivery is a worker's account of its work: claims, not facts.
type Delivery struct {
	Status           job.DeliveryStatus `json:"status"`
	Summary          string             `json:"summary"`
	ChangedFiles     []change.Path      `json:"changed_files,omitzero"`
	BehavioralGuards []string           `json:"behavioral_guards,omitempty"`
	Verification     []Claim            `json:"verification,omitempty"`
	ResidualRisks    []string           `json:"residual_risks,omitempty"`
	Deviations       []string           `json:"deviations,omitempty"`
	TestChangeReason string             `json:"test_change_reason,omitempty"`
	Evaluator        Evaluator          `json:"evaluator,omitzero"`
	Responses        []Response         `json:"responses,omitempty"`
	OpenItems        []string           `json:"open_items,omitempty"`
	Assumptions      []string           `json:"assumptions,omitempty"`
	Commit           Commit             `json:"commit,omitzero"`
}

// A Commit is a builder's message for the whole change.
type Commit struct {
	Subject string `json:"subject,omitempty"`
	Body    string `json:"body,omitempty"`
}

// A Claim is a builder's word on a command that it ran.
type Claim struct {
	Command string               `json:"command"`
	Status  evidence.CheckStatus `json:"status"`
	Summary string               `json:"summary,omitempty"`
}

// An Evaluator is a builder's word on how its work can be judged.
type Evaluator struct {
	Mode   job.EvaluatorMode `json:"mode"`
	Reason string            `json:"reason,omitempty"`
}

// An Obstacle is an unmet gate, with its cause in words.
type Obstacle struct {
	Gate evidence.Gate
	Why  string
}

// A Waiver is the owner's leave to accept a job despite one thing.
type Waiver struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// A Warning is something to know about a job that does not block it.
type Warning struct {
	Code    evidence.WarningCode `json:"code"`
	Message string               `json:"message"`
}

// ResultsOf returns results as users see them.
func ResultsOf(results []evidence.CheckResult) []CheckResult { return each(results, resultOf) }

// WarningsOf returns warnings as users see them.
func WarningsOf(warnings []evidence.Warning) []Warning { return each(warnings, warningOf) }

func resultOf(c evidence.CheckResult) CheckResult {
	return CheckResult{
		Name: c.Name, Command: c.Command, Status: c.Status, ExitCode: c.ExitCode, Tree: c.Tree, Duration: c.Duration,
		Output: c.Output, FailsOnBase: c.FailsOnBase, Tests: testsOf(c.Tests),
	}
}

func setupOf(c *evidence.CheckResult) *CheckResult {
	if c == nil {
		return nil
	}
	return new(resultOf(*c))
}

func gateOf(o evidence.Requirement) evidence.Gate { return o.Gate }
func obstacleOf(o evidence.Requirement) Obstacle  { return Obstacle{o.Gate, o.Why} }
func waiverOf(w evidence.Waiver) Waiver           { return Waiver{w.Label(), w.Reason} }
func warningOf(w evidence.Warning) Warning        { return Warning(w) }

func reviewOf(r review.Record) *Review {
	if r.Tree == "" && len(r.Findings) == 0 {
		return nil
	}
	v := &Review{
		Findings: each(r.Findings, findingOf),
		Residual: each(r.Residual(), func(f review.Finding) review.FindingID { return f.ID }),
	}
	if r.Tree != "" {
		v.Verdict, v.Tree, v.Reviewer, v.Summary, v.Carried = &r.Decision, &r.Tree, r.Reviewer, r.Summary, r.Carried
	}
	return v
}

func findingOf(f review.Finding) Finding {
	return Finding{
		ID: f.ID, Severity: f.Severity, Status: f.Status, Category: f.Category,
		Repo: f.Repo, File: f.File, Line: f.Line, Title: f.Title, Detail: f.Detail, Suggestion: f.Suggestion,
		Round: f.Round, Source: f.Source, Response: (*Response)(f.Response), Note: f.Note, Proof: proofOf(f.Proof),
	}
}

func deliveryOf(d *job.Delivery) *Delivery {
	if d == nil {
		return nil
	}
	return &Delivery{
		Status: d.Status, Summary: d.Summary, ChangedFiles: d.ChangedFiles, BehavioralGuards: d.BehavioralGuards,
		ResidualRisks: d.ResidualRisks, Deviations: d.Deviations, OpenItems: d.OpenItems,
		TestChangeReason: d.TestChangeReason, Evaluator: Evaluator(d.Evaluator),
		Assumptions: d.Assumptions, Commit: Commit(d.Commit),
		Verification: lists.Map(d.Verification, func(c job.Claim) Claim { return Claim(c) }),
		Responses:    lists.Map(d.Responses, func(r review.Response) Response { return Response(r) }),
	}
}
