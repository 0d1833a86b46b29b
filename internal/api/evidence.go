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
	// Name is the check's name.
	Name string `json:"name"`
	// Command is the command that it runs.
	Command contract.Command `json:"command"`
	// Status is `passed`, `failed`, `timed_out`, `environment_blocked` or `not_run`.
	Status evidence.CheckStatus `json:"status"`
	// ExitCode is the command's exit status.
	ExitCode *int `json:"exit_code"`
	// Tree is the tree that it ran on.
	Tree change.Tree `json:"tree"`
	// Duration is how long it took.
	Duration contract.Duration `json:"duration"`
	// Output is the end of what the command printed, if it did not pass.
	Output string `json:"output,omitempty"`
	// FailsOnBase is true if the check also fails without the change.
	FailsOnBase bool `json:"fails_on_base"`
	// Tests are the results of single tests, or `null` if Remit has only the exit status.
	Tests *Tests `json:"tests"`
}

// A Review is the latest deciding verdict on a job, and all its findings.
type Review struct {
	// Verdict is the deciding reviewer's latest verdict: `approve` or `request_changes`.
	Verdict *review.Decision `json:"verdict"`
	// Tree is the snapshot that the verdict is about.
	Tree *change.Tree `json:"tree"`
	// Reviewer is who gave the verdict.
	Reviewer string `json:"reviewer"`
	// Summary is the reviewer's reason for it.
	Summary string `json:"summary"`
	// Findings are all findings, open or closed.
	Findings []Finding `json:"findings"`
	// Residual are the ids of the `low` findings that an approval left open.
	Residual []review.FindingID `json:"residual"`
	// Carried is true if the verdict was given for the same patch on an earlier base.
	Carried bool `json:"carried"`
}

// A Finding is one objection of a reviewer, or of the host itself.
type Finding struct {
	// ID is the finding's id, such as `F1`.
	ID review.FindingID `json:"id"`
	// Severity is `critical`, `high`, `medium` or `low`. A `low` one blocks the job only if the
	// reviewer has no other ground for refusing it.
	Severity review.Severity `json:"severity"`
	// Status is `open`, `resolved` or `withdrawn`.
	Status review.Status `json:"status"`
	// Category is the kind of problem, such as `correctness`.
	Category string `json:"category,omitempty"`
	// Repo is the repository that it is about, if the review covered several.
	Repo string `json:"repo,omitempty"`
	// File is the file that it is about.
	File string `json:"file,omitempty"`
	// Line is the line in that file.
	Line int `json:"line,omitempty"`
	// Title is the objection, in one line.
	Title string `json:"title"`
	// Detail is what is wrong, and when it shows.
	Detail string `json:"detail,omitempty"`
	// Suggestion is how to fix it.
	Suggestion string `json:"suggestion,omitempty"`
	// Round is the round in which it was raised.
	Round int `json:"round"`
	// Source is who raised it: `worker` for Remit's own reviewer, `joint` for a batch's joint reviewer, `outside`
	// for the holder of a reviewer's lease, or `evidence` for Remit itself.
	Source review.Source `json:"source"`
	// Response is the builder's latest answer.
	Response *Response `json:"response,omitempty"`
	// Note is the reviewer's latest remark.
	Note string `json:"note,omitempty"`
	// Proof is the tests that the reviewer wrote to show the problem.
	Proof *Proof `json:"proof,omitempty"`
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
	// ID is the id of the finding that the builder answers.
	ID review.FindingID `json:"id"`
	// Action is `fix`, `partial`, `dispute` or `defer`.
	Action review.Action `json:"action"`
	// Note is the builder's explanation.
	Note string `json:"note,omitempty"`
	// Files are the files that the builder names with it.
	Files []string `json:"files,omitempty"`
	// Round is the round in which it answered.
	Round int `json:"round"`
}

// A Question is what a builder needs to know before it can go on.
type Question struct {
	// Text is the question.
	Text string `json:"text"`
	// Options are the answers that the builder suggests.
	Options []string `json:"options"`
}

// A Delivery is a worker's account of its work: claims, not facts.
type Delivery struct {
	// Status is `completed`, `working`, `blocked` or `failed`.
	Status job.DeliveryStatus `json:"status"`
	// Summary is what the worker says that it did.
	Summary string `json:"summary"`
	// ChangedFiles are the files that it says it changed.
	ChangedFiles []change.Path `json:"changed_files,omitzero"`
	// BehavioralGuards are the tests or invariants that protect the new behaviour.
	BehavioralGuards []string `json:"behavioral_guards,omitempty"`
	// Verification are the commands that it says it ran.
	Verification []Claim `json:"verification,omitempty"`
	// ResidualRisks are what it could not verify.
	ResidualRisks []string `json:"residual_risks,omitempty"`
	// Deviations are where it departed from the task.
	Deviations []string `json:"deviations,omitempty"`
	// TestChangeReason is why it changed existing tests.
	TestChangeReason string `json:"test_change_reason,omitempty"`
	// Evaluator is its opinion on whether tests can judge the work.
	Evaluator Evaluator `json:"evaluator,omitzero"`
	// Responses are its answers to findings.
	Responses []Response `json:"responses,omitempty"`
	// OpenItems are what it left undone.
	OpenItems []string `json:"open_items,omitempty"`
	// Assumptions are what it decided where the task was silent.
	Assumptions []string `json:"assumptions,omitempty"`
	// Commit is its commit message for the whole change.
	Commit Commit `json:"commit,omitzero"`
}

// A Commit is a builder's message for the whole change.
type Commit struct {
	// Subject is the message's first line.
	Subject string `json:"subject,omitempty"`
	// Body is the rest of the message.
	Body string `json:"body,omitempty"`
}

// A Claim is a builder's word on a command that it ran.
type Claim struct {
	// Command is the command that the worker says it ran.
	Command string `json:"command"`
	// Status is the outcome that it claims, in the words of a check's `status`.
	Status evidence.CheckStatus `json:"status"`
	// Summary is its remark on that outcome.
	Summary string `json:"summary,omitempty"`
}

// An Evaluator is a builder's word on how its work can be judged.
type Evaluator struct {
	// Mode is `not_needed` if tests can judge the work, `recommended` if they cannot, or `used` if the builder
	// judged it another way.
	Mode job.EvaluatorMode `json:"mode"`
	// Reason is why the builder thinks so.
	Reason string `json:"reason,omitempty"`
}

// An Obstacle is an unmet gate, with its cause in words.
type Obstacle struct {
	Gate evidence.Gate
	Why  string
}

// A Waiver is the owner's permission to accept a job despite one check, finding or gate.
type Waiver struct {
	// Name is the check, finding or gate that was waived.
	Name string `json:"name"`
	// Reason is the reason that the owner gave.
	Reason string `json:"reason"`
}

// A Warning is something to know about a job that does not block it.
type Warning struct {
	// Code is the warning's [code](codes.md#warnings).
	Code evidence.WarningCode `json:"code"`
	// Message is the warning in words.
	Message string `json:"message"`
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
