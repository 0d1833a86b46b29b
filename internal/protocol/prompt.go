package protocol

import (
	"embed"
	"fmt"
	"strings"
	"sync"
	"text/template"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/review"
)

//go:embed prompts/*.md
var promptFiles embed.FS

// templates is parsed on first use, since most commands write no prompt.
var templates = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{
		"quote": Quote,
		"paths": func(paths []change.Path) string { return strings.Join(lists.Map(paths, change.Path.Display), "\n") },
	}
	return template.Must(template.New("").Funcs(funcs).ParseFS(promptFiles, "prompts/*.md"))
})

// MaxInlinePatch is the size past which a patch is handed over as a file.
const MaxInlinePatch = 64 << 10

// A Patch is a diff for a reviewer: its text, or the file that holds it.
type Patch struct {
	Text string
	File string
}

// A Prompt holds all that a worker is told for one turn.
type Prompt struct {
	Subject
	Turn job.TurnID
	// Shell is true for a reviewer who can run commands, and so attach proofs.
	Shell bool
	// Proofs has those of the open findings.
	Proofs []Proof
	// Rebase is set for a builder whose work has moved since it last delivered.
	Rebase *Rebase

	// Change is the whole change, for a reviewer. Delta is what was added to
	// it since the last review, if there was one.
	Change Patch
	Delta  *Patch
	// Sides is set for a joint review, in place of Change.
	Sides []Side
}

// A Rebase is what has changed Underneath a builder's work, and the edits that did not survive that.
type Rebase struct {
	Underneath Patch
	Dropped    []Dropped
}

// Dropped is edits that conflicted with a new base.
type Dropped struct {
	Conflicts []change.Path
	Patch     Patch
}

// A Side is one task of a joint review.
type Side struct {
	Subject
	// Dir is where the reviewer finds the repository with the change applied.
	Dir    string
	Change Patch
}

// A Wording is a prompt as a worker gets it. Its two parts together stand on
// their own, so that a fresh session can take over at any turn.
type Wording struct {
	// Brief is for the worker's instructions, which OpenCode sends with every request
	// and never summarises. It does not vary with the turn, since a provider's cache of
	// the session would then miss. A reviewer's, which is for one turn, repeats what it must not lose.
	Brief string `json:",omitempty"`
	// Input is for the standard input.
	Input string
}

// Header returns the lines that name the turn.
func (w Wording) Header() string {
	header, _, _ := strings.Cut(w.Input, "\n\n")
	return header + "\n"
}

// Sequel returns the input with which a turn goes on after a reply that was cut off.
func (w Wording) Sequel() string { return w.Header() + "\n" + sequel }

//go:embed prompts/sequel.txt
var sequel string

// For returns the prompt for agent.
func (p Prompt) For(agent job.Agent) (w Wording, err error) {
	name := string(agent)
	if len(p.Sides) > 0 {
		name = "joint"
	}
	if w.Input, err = p.render(name + ".md"); err == nil {
		w.Brief, err = p.render(name + "'s brief")
	}
	return w, err
}

// Spec returns what the job was asked, as Markdown for its ledger.
func (p Prompt) Spec() (string, error) { return p.render("spec.md") }

func (p Prompt) render(name string) (string, error) {
	var out strings.Builder
	if err := templates().ExecuteTemplate(&out, name, p); err != nil {
		return "", fmt.Errorf("render %s: %w", name, err)
	}
	return strings.TrimSpace(out.String()) + "\n", nil
}

// Quote returns text in a Markdown fence that nothing inside it can close.
func Quote(text string) string {
	longest, run := 2, 0
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}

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
	// Network is the one that is enforced.
	Network contract.Network
	// Recipe has the commands of the project's setup.
	Recipe []contract.Command

	Round, Rounds int
	Left          Budget
	// Begun is true after any turn, and InSession while the builder remembers its own.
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
		SharedContract: brief.Contract, Messages: j.Messages, Decides: j.Questions == contract.Decide, Assumptions: j.Assumptions,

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
