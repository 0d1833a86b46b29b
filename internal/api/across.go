package api

import (
	"remit/internal/fault"
	"remit/internal/job"
)

// This file has the results of commands that act on all the tasks of a batch.

// A Skip is a task that a command has passed over.
type Skip struct {
	Job    job.ID     `json:"job"`
	TaskID *string    `json:"task_id"`
	Reason SkipReason `json:"reason"`
	Detail string     `json:"detail"`
	Hint   *string    `json:"hint"`
}

// A SkipReason is the code of the error that a task has met, or else [ParentLeft].
type SkipReason string

// ParentLeft means that the task depends on another that was passed over. A landing uses the same code.
const ParentLeft SkipReason = "parent_left"

// SkipOf returns j as passed over for err.
func SkipOf(j *job.Job, err error) Skip {
	e := fault.From(err)
	return Skip{Job: j.ID, TaskID: orNull(j.Task), Reason: SkipReason(e.Code), Detail: e.Message, Hint: orNull(e.Hint)}
}

// SkipAfter returns j as passed over because its parent was.
func SkipAfter(j, parent *job.Job) Skip {
	return Skip{Job: j.ID, TaskID: orNull(j.Task), Reason: ParentLeft, Detail: "it depends on " + parent.Name()}
}

// A BatchOutcome is a batch after a command, with the tasks that the command passed over.
type BatchOutcome struct {
	Batch
	PassedOver []Skip `json:"passed_over"`
}

// A TaskRef says which task of a batch a result is about.
type TaskRef struct {
	TaskID *string   `json:"task_id"`
	State  job.State `json:"state"`
}

// Ref returns j as a task.
func (j Job) Ref() TaskRef { return TaskRef{j.TaskID, j.State} }

// DiffOf returns text as the patch of j.
func DiffOf(j Job, text string) Diff {
	return Diff{Job: j.ID, Text: text, Base: j.Base, Tree: j.Tree, Changes: j.Changes}
}

// A BatchDiff has the change of each task that has one, parents first.
type BatchDiff struct {
	Batch job.BatchID `json:"batch"`
	Tasks []TaskDiff  `json:"tasks"`
}

// A TaskDiff is the change of one task.
type TaskDiff struct {
	TaskRef
	Diff
}

// A BatchStat counts the lines of a [BatchDiff].
type BatchStat struct {
	Batch job.BatchID `json:"batch"`
	Tasks []TaskStat  `json:"tasks"`
}

// A TaskStat counts the lines of one task's change.
type TaskStat struct {
	TaskRef
	Stat
}

// A Series is the finished changes of a batch as mails. Text holds them in the order of Jobs.
type Series struct {
	Batch      job.BatchID `json:"batch"`
	Text       string      `json:"text"`
	Jobs       []job.ID    `json:"jobs"`
	PassedOver []Skip      `json:"passed_over"`
}

// A BatchVerification says whether a revision holds the accepted changes of a batch.
type BatchVerification struct {
	Batch      job.BatchID        `json:"batch"`
	Rev        *string            `json:"rev"`
	OK         bool               `json:"ok"`
	Tasks      []TaskVerification `json:"tasks"`
	PassedOver []Skip             `json:"passed_over"`
	// Error is the error of the first task that has one.
	Error *Error `json:"error,omitempty"`
}

// A TaskVerification is the verdict on one task.
type TaskVerification struct {
	TaskRef
	Verification
}

// Add appends the verdict on j.
func (b *BatchVerification) Add(j *job.Job, v Verification) {
	b.Tasks = append(b.Tasks, TaskVerification{TaskRef{orNull(j.Task), j.State}, v})
	b.Rev = v.Rev
	if b.Error == nil && v.Error != nil {
		first := *v.Error
		first.Message = j.Name() + ": " + first.Message
		b.Error = &first
	}
	b.OK = b.Error == nil
}
