package contract

import (
	"strings"

	"remit/internal/fault"
)

// A Lane is the kind of a job. The caller chooses it.
type Lane string

// The lanes.
const (
	Coding Lane = "coding" // always goes to the builder
	Other  Lane = "other"  // changes no code
)

// ParseLane parses a lane in any letter case.
func ParseLane(text string) (Lane, error) {
	switch lane := Lane(strings.ToLower(strings.TrimSpace(text))); lane {
	case Coding, Other:
		return lane, nil
	case "sonstiges":
		return Other, nil
	}
	return "", fault.New(fault.InvalidArgument, "%q is not a lane", text).
		WithHint("use coding for work that changes files, and other for anything else")
}

// An Executor says who does the work of a job.
type Executor string

// The executors.
const (
	ExecutorWorker Executor = "worker"
	ExecutorSelf   Executor = "self" // the caller; Remit only records it
)

// ParseExecutor parses an executor in any letter case. The default is the worker.
func ParseExecutor(text string) (Executor, error) {
	switch executor := Executor(strings.ToLower(strings.TrimSpace(text))); executor {
	case "":
		return ExecutorWorker, nil
	case ExecutorWorker, ExecutorSelf:
		return executor, nil
	}
	return "", fault.New(fault.InvalidArgument, "%q is not an executor", text).WithHint("use worker or self")
}

// Admit returns a [fault.WrongLane] error if a request does not belong in l.
// It judges what a task plainly says, and cannot see through deceptive prose.
func (l Lane) Admit(task string, executor Executor, declaresWrites bool) error {
	switch {
	case l == Coding && executor == ExecutorSelf:
		return fault.New(fault.WrongLane, "coding always goes to the builder, never to the caller").
			WithHint("leave out the executor")
	case l == Other && declaresWrites:
		return fault.New(fault.WrongLane, "a job in lane other writes nothing, but this one declares a scope, a check or a file to write").
			WithHint("use lane coding, or leave that out")
	case l == Other && asksForCode(task):
		return fault.New(fault.WrongLane, "this task asks to change code, which lane other never does").
			WithHint("use lane coding, or word it as a question")
	}
	return nil
}
