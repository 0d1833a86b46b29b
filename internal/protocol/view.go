package protocol

import (
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/review"
)

// A Subject is all that a prompt may say about one job. Templates get this and
// not the job, so that what is stored can change without changing a prompt.
type Subject struct {
	ID    job.ID
	Repo  string
	Title string
	// Name is the id of its task, in a batch.
	Name string
	Lane contract.Lane
	Tree change.Tree

	Task       string
	Acceptance []string
	Context    []job.Document
	// SharedContract is what every task of its batch must implement.
	SharedContract string
	Messages       []job.Message

	Mission   contract.MissionID
	Version   int
	Hash      string
	Objective string
	Criterion contract.Criterion
	NonGoals  []string
	Missing   []contract.Need
	Scope     string
	Nested    []change.Path
	Checks    []contract.Check

	Round, Rounds int
	// Begun is true after any turn, and InSession while the builder remembers its own.
	Begun, InSession  bool
	Resumed, MayDefer bool
	Reasked           string

	Delivery                      *job.Delivery
	TestChangeReason              string
	OutOfScope, Secrets, Withheld []change.Path
	Ignored                       string
	AlteredTests                  []change.Path
	Setup                         *evidence.CheckResult
	// Results are those on Tree, and LastResults those on the tree checked last.
	Results, LastResults, OldTests []evidence.CheckResult
	Findings, Open                 []review.Finding
	Warnings                       []evidence.Warning
}

// SubjectOf returns what a prompt may say about j.
func SubjectOf(j *job.Job, brief job.Brief) Subject {
	c, e := j.Contract, j.Evidence()
	work, record := e.Work(), e.Record()
	return Subject{
		ID: j.ID, Repo: j.Repo, Title: j.Title, Name: j.Task, Lane: j.Lane, Tree: j.Tree(),

		Task: brief.Task, Acceptance: brief.Acceptance, Context: brief.Context,
		SharedContract: brief.Contract, Messages: j.Messages,

		Mission: c.Mission, Version: c.Version, Hash: c.Hash, Objective: c.Objective, Criterion: c.Criterion,
		NonGoals: c.NonGoals, Missing: j.Admission.Missing,
		Scope: j.Scope().String(), Nested: j.Base.Nested, Checks: c.Checks,

		Round: j.Round.Number, Rounds: j.Allowance.Rounds, Begun: len(j.Turns) > 0, InSession: j.Worker.Session != "",
		Resumed: j.Dispatch.Resumed, MayDefer: j.Round.MayDefer, Reasked: j.Round.Reasked,

		Delivery: j.Delivery, TestChangeReason: j.TestChangeReason,
		OutOfScope: work.OutOfScope, Secrets: work.Secrets, Withheld: work.Withheld,
		Ignored: change.Brief(work.Ignored), AlteredTests: e.AlteredTests(), Setup: j.Setup,
		Results: e.CheckResults(), LastResults: e.LastResults(), OldTests: e.Results(evidence.OldTests),
		Findings: record.Findings, Open: record.Open(), Warnings: j.Warnings(),
	}
}
