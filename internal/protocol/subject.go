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
	// Directory is where in the repository it was started, and empty at the root.
	Directory change.Path

	Task       string
	Acceptance []string
	Context    []job.Document
	// SharedContract is what every task of its batch must implement.
	SharedContract string
	Messages       []job.Message
	// Decides is true if nobody will answer a question. Assumptions are those of all rounds.
	Decides     bool
	Assumptions []string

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
	Services  []contract.Service
	// Network is the policy of the job's private network. It is zero if no private network is enforced.
	Network contract.Network
	// Recipe has the commands of the project's setup.
	Recipe []contract.Command

	Round, Rounds int
	Left          Budget
	// Begun is true once the job has had a turn. InSession is true while the builder's session
	// remembers its earlier turns.
	Begun, InSession  bool
	Resumed, MayDefer bool
	Reasked           string

	Delivery             *job.Delivery
	TestChangeReason     string
	OutOfScope, Withheld []change.Path
	// Redone lists the paths whose edits a rebase has dropped since the last review.
	Redone []change.Path
	// Secrets names each file that gains a credential, with where that came from.
	Secrets            []string
	Ignored, IgnoredBy []change.Path
	MoreIgnored        int
	Tests
	Setup *evidence.CheckResult
	// Results are those on Tree, and LastResults those on the tree checked last.
	Results, LastResults []evidence.CheckResult
	Findings, Open       []review.Finding
	Warnings             []evidence.Warning
}

// SubjectOf returns what a prompt may say about j.
func SubjectOf(j *job.Job, brief job.Brief) Subject {
	c, e := j.Contract, j.Evidence()
	work, record := e.Work(), e.Record()
	var network contract.Network
	if c.Policy.Network.At(j.Dispatch.Sandbox) == contract.PrivateNetwork {
		network = c.Policy.Network
	}
	return Subject{
		ID: j.ID, Repo: j.Repo, Title: j.Title, Name: j.Task, Lane: j.Lane, Tree: j.Tree(), Directory: j.Directory,

		Task: brief.Task, Acceptance: brief.Acceptance, Context: brief.Context,
		SharedContract: brief.Contract, Messages: j.Messages,
		Decides: j.Questions == contract.Decide, Assumptions: j.Assumptions,

		Mission: c.Mission, Version: c.Version, Hash: c.Hash, Objective: c.Objective, Criterion: c.Criterion,
		NonGoals: c.NonGoals, Missing: j.Admission.Missing,
		Scope: j.Scope().String(), Nested: j.Base.Nested, Checks: c.Checks, Services: c.Policy.Services,
		Recipe: c.Policy.Setup.Commands, Network: network,

		Round: j.Round.Number, Rounds: j.Allowance.Rounds, Begun: j.Begun(), InSession: j.Worker.Session != "",
		Resumed: j.Dispatch.Resumed, MayDefer: j.Round.MayDefer, Reasked: j.Round.Reasked, Left: budgetOf(j),

		Delivery: j.Delivery, TestChangeReason: j.TestChangeReason,
		OutOfScope: work.OutOfScope, Secrets: work.Credentials(), Withheld: work.Withheld, Redone: e.Redone(),
		Ignored: work.Ignored, IgnoredBy: work.IgnoredBy, MoreIgnored: work.MoreIgnored,
		Tests: testsOf(j), Setup: j.Setup,
		Results: e.CheckResults(), LastResults: e.LastResults(),
		Findings: record.Findings, Open: record.Open(), Warnings: j.Warnings(),
	}
}
