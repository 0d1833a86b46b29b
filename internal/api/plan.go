package api

import (
	"remit/internal/contract"
	"remit/internal/job"
)

// A Plan is a batch file with everything looked up: what a preview shows.
type Plan struct {
	// File is the absolute path of the batch file.
	File     string `json:"file"`
	Contract string `json:"contract"`
	// Joint is true if one more reviewer sees all sides against the contract.
	Joint bool `json:"-"`
	// Review is Joint in a word: "joint" or "each".
	Review string `json:"review"`
	// Integrate is true if the tasks' changes are tested together before any is ready.
	Integrate bool `json:"integrate"`
	// BudgetUSD is the most that the tasks may cost together.
	BudgetUSD *float64 `json:"budget_usd"`
	// Tasks holds every task, even a faulty one: parents before children, and
	// otherwise in the file's order.
	Tasks []Task `json:"tasks"`
	// Overlaps is bounded. MoreOverlaps is true if there may be others.
	Overlaps     []Overlap `json:"overlaps"`
	MoreOverlaps bool      `json:"more_overlaps"`
	DAG          DAG       `json:"dag"`
	// Issues are in the order of their lines.
	Issues []Issue `json:"issues"`
}

// A Task is one entry of a batch file, with the defaults merged in.
type Task struct {
	ID    string            `json:"id"`
	Text  string            `json:"task"`
	Lane  contract.Lane     `json:"lane"`
	Repo  string            `json:"repo"`
	Scope contract.Patterns `json:"scope"`
	// MayChangeTests matches the failing tests that it may rewrite or remove.
	MayChangeTests contract.Patterns `json:"may_change_tests"`
	// Checks are the task's own. AllChecks are those that will run: the
	// policy's, then these.
	Checks     []Check  `json:"checks"`
	AllChecks  []Check  `json:"all_checks"`
	Acceptance []string `json:"acceptance"`
	DependsOn  []string `json:"depends_on"`
	// Inherits is true if the task starts from the trees of earlier ones.
	Inherits bool `json:"-"`
	// Base is a revision. A task that has no Base and does not inherit starts from the work tree.
	Base string `json:"base"`
	// BaseCommit is the commit of Base, or the commit from which the task's parents start, or else HEAD. It is nil if
	// there is no single such commit.
	BaseCommit *string `json:"base_commit"`
	// Model is empty if the user's settings choose it.
	Model   string      `json:"model"`
	Variant job.Variant `json:"variant"`
	// Timeout is the task's own, or else the policy's.
	Timeout contract.Duration `json:"timeout"`
	On      contract.Venue    `json:"on"`
	// Title is empty if the task's first line serves as its title. Patience is the task's own, or else the policy's.
	Title     string             `json:"title"`
	Patience  contract.Duration  `json:"patience,omitempty"`
	Questions contract.Questions `json:"questions"`
	// Setup holds the commands of the policy's recipe. Lane other runs none.
	Setup []contract.Command `json:"setup"`
}

// A Validity says whether the ids and dependencies of a batch give an order.
type Validity string

// A DAG is the order of a batch. An invalid one has nothing but its status.
type DAG struct {
	Status Validity `json:"status"`
	Order  []string `json:"order"`
	// Waves groups the ids by the longest chain of dependencies above them.
	Waves [][]string `json:"waves"`
	// Graph is the order, drawn from the top down.
	Graph string `json:"graph"`
}

// An Overlap is a pair of coding tasks that may change the same path, and of
// which neither waits for the other.
type Overlap struct {
	Repo  string    `json:"repo"`
	Tasks [2]string `json:"tasks"`
	// Patterns holds one pattern of each task's scope.
	Patterns [2]contract.Pattern `json:"patterns"`
}

// An IssueCode classifies an issue. Package batch lists them.
type IssueCode string

// An Issue is one reason why a batch cannot be submitted.
type Issue struct {
	Code IssueCode `json:"code"`
	// Task is the id of the first task that has the issue, if any does.
	Task    string `json:"task"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}
