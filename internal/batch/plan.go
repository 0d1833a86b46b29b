// Package batch resolves a batch file into the tasks that it asks for. A
// preview and a submit share that one step, so they cannot disagree.
package batch

import (
	"fmt"
	"strings"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/workspace"
)

// A Plan is a batch file with everything looked up. Its lists are never nil.
// Only a plan without issues may be submitted.
type Plan struct {
	// File is the absolute path of the batch file.
	File     string `json:"file"`
	Contract string `json:"contract"`
	// Joint is true if one more reviewer sees all sides against the contract.
	Joint bool `json:"-"`
	// Review is Joint in a word: "joint" or "each".
	Review string `json:"review"`
	// Tasks holds every task, even a faulty one: parents before children, and
	// otherwise in the file's order.
	Tasks []Task `json:"tasks"`
	// Overlaps lists at most [MaxOverlaps] pairs. MoreOverlaps is true if
	// there may be others.
	Overlaps     []Overlap `json:"overlaps"`
	MoreOverlaps bool      `json:"more_overlaps"`
	DAG          DAG       `json:"dag"`
	// Issues are in the order of their lines.
	Issues []Issue `json:"issues"`
}

// A Task is one entry of a batch file, with the defaults merged in.
type Task struct {
	ID   string        `json:"id"`
	Text string        `json:"task"`
	Lane contract.Lane `json:"lane"`
	// Repo is the root of Source.
	Repo   string            `json:"repo"`
	Source workspace.Source  `json:"-"`
	Policy contract.Policy   `json:"-"`
	Scope  contract.Patterns `json:"scope"`
	// Checks are the task's own. AllChecks are those that will run: the
	// policy's, then these.
	Checks     []contract.Check `json:"checks"`
	AllChecks  []contract.Check `json:"all_checks"`
	Acceptance []string         `json:"acceptance"`
	DependsOn  []string         `json:"depends_on"`
	// Parents is DependsOn, and then the nearest coding ancestors in the same
	// repository that are reached through tasks of another repository or of
	// lane other. Such tasks pass on no tree of this repository themselves.
	Parents []string `json:"-"`
	// Inherits is true if the task starts from the trees of some of Parents.
	Inherits bool `json:"-"`
	// Base is a revision. With neither, a task starts from the work tree.
	Base string `json:"base"`
	// BaseCommit is the commit of Base, or that from which the task's parents
	// start, or else of HEAD. It is nil if there is no such single commit.
	BaseCommit *string `json:"base_commit"`
	// Model is empty if the user's settings choose it.
	Model string `json:"model"`
	// Timeout is the task's own, or else the policy's.
	Timeout contract.Duration `json:"timeout"`
	// On is where the task runs.
	On contract.Venue `json:"on"`
	// Setup holds the commands of the policy's recipe. Lane other runs none.
	Setup []contract.Command `json:"setup"`
}

// A Status says whether the ids and dependencies of a batch give an order.
type Status string

// The statuses.
const (
	Valid   Status = "valid"
	Invalid Status = "invalid"
)

// A DAG is the order of a batch. An invalid one has nothing but its status.
type DAG struct {
	Status Status   `json:"status"`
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

// A Code classifies an issue.
type Code string

// The codes of issues.
const (
	InvalidValue      Code = "invalid_value" // an unknown key, or a value that its key cannot take
	TooLarge          Code = "too_large"
	NoTasks           Code = "no_tasks"
	InvalidID         Code = "invalid_id"
	DuplicateID       Code = "duplicate_id"
	UnknownDependency Code = "unknown_dependency"
	SelfDependency    Code = "self_dependency"
	Cycle             Code = "cycle"
	InvalidTask       Code = "invalid_task" // its text is absent, empty, given twice or unreadable
	MissingFile       Code = "missing_file"
	InvalidRepo       Code = "invalid_repo"
	InvalidPolicy     Code = "invalid_policy"
	InvalidBase       Code = "invalid_base"
	WrongLane         Code = "wrong_lane"
	InvalidReview     Code = "invalid_review"
	Refused           Code = "refused" // not open to this submitter
)

// An Issue is one reason why a batch cannot be submitted.
type Issue struct {
	Code Code `json:"code"`
	// Task is the id of the first task that has the issue, if any does.
	Task    string `json:"task"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// Err returns an error that names every issue, or nil if there is none.
func (p Plan) Err() *fault.Error {
	if len(p.Issues) == 0 {
		return nil
	}
	code := fault.InvalidConfig
	var lines []string
	for _, issue := range p.Issues {
		if issue.Code == TooLarge {
			code = fault.TooLarge
		}
		where := fmt.Sprintf("%s:%d: ", p.File, issue.Line)
		if issue.Task != "" {
			where += "task " + issue.Task + ": "
		}
		lines = append(lines, where+issue.Message)
	}
	if len(lines) == 1 {
		return fault.New(code, "%s", lines[0]).WithHint("%s", p.Issues[0].Hint)
	}
	return fault.New(code, "the batch has %d issues:\n%s", len(lines), strings.Join(lines, "\n")).
		WithHint("a preview of the batch gives a hint for each")
}
