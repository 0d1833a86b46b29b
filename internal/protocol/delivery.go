package protocol

import (
	"errors"
	"path"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/review"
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
	status, err := enum("status", b.Status, job.DeliveryCompleted, job.DeliveryWorking, job.DeliveryBlocked, job.DeliveryFailed)
	if err != nil {
		return nil, err
	}
	if b.Summary == "" {
		return nil, errors.New("it has no summary")
	}
	d := &job.Delivery{
		Status: status, Summary: string(b.Summary), TestChangeReason: string(b.TestChangeReason),
		BehavioralGuards: strs(b.BehavioralGuards), ResidualRisks: strs(b.ResidualRisks),
		Deviations: strs(b.Deviations), OpenItems: strs(b.OpenItems),
		Evaluator: job.Evaluator{Mode: job.EvaluatorMode(b.Evaluator.value.Mode.word()), Reason: string(b.Evaluator.value.Reason)},
	}
	if b.ChangedFiles != nil {
		d.ChangedFiles = []change.Path{} // An empty list is a claim too.
	}
	for _, file := range strs(b.ChangedFiles) {
		d.ChangedFiles = append(d.ChangedFiles, change.Path(path.Clean(file)))
	}
	for _, v := range b.Verification.value {
		d.Verification = append(d.Verification, job.Claim{Command: string(v.Command), Status: claimedStatus(v.Status), Summary: string(v.Summary)})
	}
	for _, r := range b.Responses.value {
		d.Responses = append(d.Responses, review.Response{
			ID: review.FindingID(r.ID), Action: review.Action(r.Action.word()), Note: string(r.Note), Files: strs(r.Files),
		})
	}
	return d, nil
}

func claimedStatus(t text) evidence.CheckStatus {
	switch word := t.word(); word {
	case "pass", "ok", "success":
		return evidence.Passed
	default:
		return evidence.CheckStatus(word)
	}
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
