package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/review"
)

var (
	deliveryStatuses = enum[job.DeliveryStatus]{
		job.DeliveryCompleted: {"complete", "done", "finished", "success", "succeeded"},
		job.DeliveryWorking:   {"in_progress"},
		job.DeliveryBlocked:   nil,
		job.DeliveryFailed:    {"fail", "failure"},
	}
	claimedStatuses = enum[evidence.CheckStatus]{
		evidence.Passed:      {"pass", "ok", "success"},
		evidence.CheckFailed: {"fail", "failure"},
	}
	actions = enum[review.Action]{
		review.Fix:     {"fixed"},
		review.Dispute: {"disputed"},
		review.Partial: {"partially_fixed"},
		review.Defer:   {"deferred"},
	}
	decisions = enum[review.Decision]{
		review.Approve: {"approved", "lgtm"},
		review.RequestChanges: {
			"changes_requested", "changes_required", "requested_changes", "request_change", "needs_changes",
			"reject", "rejected",
		},
	}
	severities = enum[review.Severity]{
		review.Critical: nil,
		review.High:     {"major"},
		review.Medium:   {"moderate"},
		review.Low:      {"minor", "nit"},
	}
	rulings = enum[review.Status]{
		review.Resolved:  {"fixed"},
		review.Withdrawn: {"retracted"},
		review.Open:      {"still_open", "unresolved", "not_resolved", "not_fixed"},
	}
)

type deliveryBlock struct {
	Status           text       `json:"status"`
	Summary          text       `json:"summary"`
	ChangedFiles     list[text] `json:"changed_files"`
	BehavioralGuards list[text] `json:"behavioral_guards"`
	ResidualRisks    list[text] `json:"residual_risks"`
	Deviations       list[text] `json:"deviations"`
	OpenItems        list[text] `json:"open_items"`
	TestChangeReason text       `json:"test_change_reason"`
	Assumptions      list[text] `json:"assumptions"`

	Commit optional[struct {
		Subject text `json:"subject"`
		Body    text `json:"body"`
	}] `json:"commit"`
	Verification optional[list[struct {
		Command text `json:"command"`
		Status  text `json:"status"`
		Summary text `json:"summary"`
	}]] `json:"verification"`
	Evaluator optional[struct {
		Mode   text `json:"mode"`
		Reason text `json:"reason"`
	}] `json:"evaluator"`
	Responses optional[list[struct {
		ID     text       `json:"id"`
		Action text       `json:"action"`
		Note   text       `json:"note"`
		Files  list[text] `json:"files"`
	}]] `json:"responses"`
}

func readDelivery(data []byte) (*job.Delivery, error) {
	b, err := decode[deliveryBlock](data)
	if err != nil {
		return nil, err
	}
	status, err := deliveryStatuses.strict("status", b.Status)
	if err != nil {
		return nil, err
	}
	if b.Summary == "" {
		return nil, errors.New("it has no summary")
	}
	d := &job.Delivery{
		Status: status, Summary: string(b.Summary), TestChangeReason: string(b.TestChangeReason),
		BehavioralGuards: strs(b.BehavioralGuards), ResidualRisks: strs(b.ResidualRisks),
		Deviations: strs(b.Deviations), OpenItems: strs(b.OpenItems), Assumptions: strs(b.Assumptions),
		Commit:    job.Commit{Subject: b.Commit.value.Subject.firstLine(), Body: string(b.Commit.value.Body)},
		Evaluator: job.Evaluator{Mode: job.EvaluatorMode(b.Evaluator.value.Mode.word()), Reason: string(b.Evaluator.value.Reason)},
	}
	if b.ChangedFiles != nil {
		d.ChangedFiles = append([]change.Path{}, paths(b.ChangedFiles)...) // An empty list is a claim too.
	}
	for _, v := range b.Verification.value {
		d.Verification = append(d.Verification, job.Claim{
			Command: string(v.Command), Status: claimedStatuses.lenient(v.Status), Summary: string(v.Summary),
		})
	}
	for _, r := range b.Responses.value {
		d.Responses = append(d.Responses, review.Response{
			ID: review.FindingID(r.ID), Action: actions.lenient(r.Action), Note: string(r.Note), Files: strs(r.Files),
		})
	}
	return d, nil
}

func readQuestion(data []byte) (*job.Question, error) {
	b, err := decode[struct {
		Text    text       `json:"text"`
		Options list[text] `json:"options"`
	}](data)
	if err != nil {
		return nil, err
	}
	if b.Text == "" {
		return nil, errors.New("it has no text")
	}
	return &job.Question{Text: string(b.Text), Options: append([]string{}, strs(b.Options)...)}, nil
}

type verdictBlock struct {
	Verdict  text `json:"verdict"`
	Summary  text `json:"summary"`
	Findings list[struct {
		Severity   text `json:"severity"`
		Category   text `json:"category"`
		Repo       text `json:"repo"`
		File       text `json:"file"`
		Line       text `json:"line"`
		Title      text `json:"title"`
		Detail     text `json:"detail"`
		Suggestion text `json:"suggestion"`

		Proof list[text] `json:"proof"`
	}] `json:"findings"`
	Prior list[struct {
		ID     text `json:"id"`
		Status text `json:"status"`
		Note   text `json:"note"`
	}] `json:"prior_findings"`
}

// ParseVerdict reads an outside reviewer's verdict: the JSON of a remit-verdict block, which names a tree
// in place of a job and a turn. Its proofs are dropped, because such a reviewer has no workspace from which
// the host could take the files. Every string of the result has passed through clean.
func ParseVerdict(source string, clean func(string) string) (review.Verdict, change.Tree, error) {
	answer := withoutReasoning(source)
	data := []byte(answer)
	for _, b := range slices.Backward(findBlocks(answer)) {
		if b.named || b.kind == verdictKind || b.malformed != nil {
			data = b.data
			break
		}
	}
	data = cleanJSON(data, clean)
	named, treeErr := decode[struct {
		Tree text `json:"tree"`
	}](data)
	verdict, err := readVerdict(data)
	if err = cmp.Or(treeErr, err); err != nil {
		return review.Verdict{}, "", fault.New(fault.InvalidArgument, "the verdict is not valid: %w", err).
			WithHint(`write {"tree": "…", "verdict": "approve" or "request_changes", "summary": "…", ` +
				`"findings": [{"severity": "high", "title": "…"}]}`)
	}
	for i := range verdict.Findings {
		verdict.Findings[i].Proof = review.Proof{}
	}
	return *verdict, change.Tree(named.Tree), nil
}

func readVerdict(data []byte) (*review.Verdict, error) {
	b, err := decode[verdictBlock](data)
	if err != nil {
		return nil, err
	}
	v := &review.Verdict{Summary: string(b.Summary), Findings: []review.Finding{}, Prior: []review.Ruling{}}
	if v.Decision, err = decisions.strict("verdict", b.Verdict); err != nil {
		return nil, err
	}
	if v.Summary == "" {
		return nil, errors.New("it has no summary")
	}
	for i, f := range b.Findings {
		severity, err := severities.strict("severity", f.Severity)
		if err != nil {
			return nil, fmt.Errorf("finding %d: %w", i+1, err)
		}
		title := cmp.Or(f.Title, f.Detail).firstLine()
		if title == "" {
			return nil, fmt.Errorf("finding %d has no title", i+1)
		}
		v.Findings = append(v.Findings, review.Finding{
			Severity: severity, Category: string(f.Category), Repo: string(f.Repo), File: string(f.File), Line: f.Line.line(),
			Title: title, Detail: string(f.Detail), Suggestion: string(f.Suggestion), Proof: review.Proof{Files: paths(f.Proof)},
		})
	}
	for _, p := range b.Prior {
		status, err := rulings.strict("status", p.Status)
		if err != nil {
			return nil, fmt.Errorf("prior finding %q: %w", p.ID, err)
		}
		v.Prior = append(v.Prior, review.Ruling{ID: review.FindingID(p.ID), Status: status, Note: string(p.Note)})
	}
	return v, nil
}
