// Package batch resolves a batch file into the tasks that it asks for. A
// preview and a submit share that one step, so they cannot disagree.
package batch

import (
	"fmt"
	"strings"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/lists"
	"remit/internal/workspace"
)

// A Plan is an [api.Plan] whose tasks have all that a submit needs.
// Only a plan without issues may be submitted.
type Plan struct {
	api.Plan
	Tasks []Task
}

// A Task is an [api.Task] with its repository, and its checks as they are stored.
type Task struct {
	api.Task
	Source            workspace.Source
	Policy            contract.Policy
	Checks, AllChecks []contract.Check
	// Parents is DependsOn, and then the nearest coding ancestors in the same
	// repository that are reached through tasks of another repository or of
	// lane other. Such tasks pass on no tree of this repository themselves.
	Parents []string
}

// Public returns p as users see it.
func (p Plan) Public() api.Plan {
	p.Plan.Tasks = lists.Map(p.Tasks, func(t Task) api.Task {
		t.Task.Checks, t.Task.AllChecks = api.ChecksOf(t.Checks), api.ChecksOf(t.AllChecks)
		return t.Task
	})
	return p.Plan
}

// The statuses of a DAG.
const (
	Valid   api.Validity = "valid"
	Invalid api.Validity = "invalid"
)

// The codes of issues.
const (
	// InvalidValue means that a key is unknown, or cannot take its value.
	InvalidValue api.IssueCode = "invalid_value"
	// TooLarge means that a text or a list is over its limit.
	TooLarge api.IssueCode = "too_large"
	// NoTasks means that the file has no task.
	NoTasks api.IssueCode = "no_tasks"
	// InvalidID means that a task's id is missing, too long or not printable.
	InvalidID api.IssueCode = "invalid_id"
	// DuplicateID means that two tasks have the same id.
	DuplicateID api.IssueCode = "duplicate_id"
	// UnknownDependency means that `depends_on` names no task of the batch.
	UnknownDependency api.IssueCode = "unknown_dependency"
	// SelfDependency means that a task depends on itself.
	SelfDependency api.IssueCode = "self_dependency"
	// Cycle means that tasks depend on each other in a circle.
	Cycle api.IssueCode = "cycle"
	// InvalidTask means that a task's text is missing, empty, given twice or unreadable.
	InvalidTask api.IssueCode = "invalid_task"
	// MissingFile means that a `task_file` does not exist.
	MissingFile api.IssueCode = "missing_file"
	// InvalidRepo means that a task has no repository that Remit can use.
	InvalidRepo api.IssueCode = "invalid_repo"
	// InvalidPolicy means that a repository's `.remit.toml` has a mistake.
	InvalidPolicy api.IssueCode = "invalid_policy"
	// InvalidBase means that a `base` is no revision, stands beside `depends_on`, or differs between tasks that
	// `integrate` tests together.
	InvalidBase api.IssueCode = "invalid_base"
	// WrongLane means that a task asks for what its lane cannot do.
	WrongLane api.IssueCode = "wrong_lane"
	// InvalidReview means that a joint review lacks its contract, two coding tasks, or Remit's own reviewer.
	InvalidReview api.IssueCode = "invalid_review"
	// Refused means that the submitter may not ask for this, the task's model cannot be used, or a check holds a
	// credential.
	Refused api.IssueCode = "refused"
)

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
