package config

import (
	"errors"
	"path/filepath"

	"remit/internal/contract"
	"remit/internal/fault"
)

// MaxTasks is the most tasks that a batch may have.
const MaxTasks = 1000

// batchFile declares a batch file.
type batchFile struct {
	Version   int           `toml:"version" doc:"The version of this file's format."`
	Contract  string        `toml:"contract" doc:"Text that every task must implement as written."`
	Review    string        `toml:"review" enum:"each,joint" doc:"With joint, one more reviewer judges all changes together against the contract; each if left out."`
	Integrate bool          `toml:"integrate" doc:"Whether the tasks must pass their checks together before they are ready."`
	CostUSD   float64       `toml:"cost_usd" doc:"The most that all the tasks may cost together, in US dollars."`
	Defaults  defaultsTable `toml:"defaults" doc:"The values for tasks that leave a key out."`
	Tasks     []TaskTable   `toml:"tasks" doc:"The tasks, each of which becomes a job."`
}

type defaultsTable struct {
	Lane       contract.Lane     `toml:"lane" doc:"The default lane."`
	Repo       string            `toml:"repo" doc:"The default repository."`
	Scope      contract.Patterns `toml:"scope" doc:"The default scope of coding tasks."`
	Checks     []string          `toml:"checks" doc:"The default checks of coding tasks."`
	Acceptance []string          `toml:"acceptance" doc:"The default acceptance lines."`
	Base       string            `toml:"base" doc:"The default base of tasks without dependencies."`
	Model      string            `toml:"model" doc:"The default model."`
	Variant    string            `toml:"variant" doc:"The default reasoning effort."`
	Timeout    contract.Duration `toml:"timeout" doc:"The default running time."`
	On         contract.Venue    `toml:"on" enum:"local,fleet" doc:"Where tasks run by default."`

	MayChangeTests contract.Patterns  `toml:"may_change_tests" doc:"The default may_change_tests of coding tasks."`
	Title          string             `toml:"title" doc:"The default title."`
	Patience       contract.Duration  `toml:"patience" doc:"The default patience."`
	Questions      contract.Questions `toml:"questions" enum:"ask,decide" doc:"Whether builders may ask questions by default."`
}

// A TaskTable declares one task of a batch file.
type TaskTable struct {
	ID         string            `toml:"id" doc:"The task's name within the batch; required."`
	Task       string            `toml:"task" doc:"What to do; give either this or task_file."`
	TaskFile   string            `toml:"task_file" doc:"A file that says what to do, relative to the batch file."`
	Lane       contract.Lane     `toml:"lane" doc:"The task's lane: other for work that changes no file; coding if left out."`
	Repo       string            `toml:"repo" doc:"The task's repository, relative to the batch file; the current one if left out."`
	Scope      contract.Patterns `toml:"scope" doc:"The paths that the task may change."`
	Checks     []string          `toml:"checks" doc:"The commands that must pass, after those of the repository."`
	Acceptance []string          `toml:"acceptance" doc:"What must be true in the end, for the builder and the reviewer."`
	DependsOn  []string          `toml:"depends_on" doc:"The ids of the tasks on whose results this one builds."`
	Base       string            `toml:"base" doc:"A revision to start from, in place of the work tree."`
	Model      string            `toml:"model" doc:"The builder's model, as provider/model."`
	Variant    string            `toml:"variant" doc:"That model's reasoning effort, such as high."`
	Timeout    contract.Duration `toml:"timeout" doc:"The task's running time, within the repository's limit."`
	On         contract.Venue    `toml:"on" enum:"local,fleet" doc:"Where the task runs, in place of the user config's choice."`

	MayChangeTests contract.Patterns  `toml:"may_change_tests" doc:"Globs of the files whose failing tests the task may rewrite or remove."`
	Title          string             `toml:"title" doc:"The job's title, in place of the task's first line."`
	Patience       contract.Duration  `toml:"patience" doc:"How long it may wait, in all, for its provider's rate limits and overloads."`
	Questions      contract.Questions `toml:"questions" enum:"ask,decide" doc:"Whether its builder may ask questions, or must decide by itself; ask if left out."`
}

// A Batch is a batch file as it was written. Nothing in it has been looked up.
type Batch struct {
	Contract         string
	Joint, Integrate bool
	CostUSD          float64
	Tasks            []BatchTask
	// Mistakes lists the keys that could not be read, and so are empty.
	Mistakes []Mistake
	Table
}

// A BatchTask is a task with the defaults merged in. It always has a lane.
type BatchTask struct {
	TaskTable
	Table
}

// A Mistake is an unknown key, or a value that its key cannot take.
type Mistake struct {
	Line        int
	Cause, Hint string
	TooLarge    bool
}

// A Table tells where the keys of one table of a file stand.
type Table struct{ own, defaults *outline }

// Has reports whether the table itself has key, with whatever value.
func (t Table) Has(key string) bool { return t.own.keys[key] != nil }

// Line returns the line of key, or else of its default, or else of the table.
func (t Table) Line(key string) int {
	switch {
	case t.Has(key):
		return t.own.keys[key].line
	case t.defaults != nil && t.defaults.keys[key] != nil:
		return t.defaults.keys[key].line
	}
	return t.own.line
}

// Spans reports whether line lies between the table's start and its last value.
func (t Table) Spans(line int) bool { return t.own.line <= line && line <= t.own.end() }

func (o *outline) end() int {
	end := o.line
	for _, inner := range o.keys {
		end = max(end, inner.end())
	}
	if n := len(o.items); n > 0 {
		end = max(end, o.items[n-1].end())
	}
	return end
}

// LoadBatch reads the batch file at path. It fails only if the file cannot be
// read, is not TOML of a known version, or is too large.
func LoadBatch(path string) (Batch, error) {
	text, err := ReadTextFile(path, maxFileSize)
	if err != nil {
		return Batch{}, err
	}
	var file batchFile
	var mistakes []Mistake
	at, err := decodeText(path, text, &file, func(err error) {
		e, _ := errors.AsType[lineError](err)
		mistakes = append(mistakes, Mistake{e.line, e.cause, fault.From(err).Hint, fault.Is(err, fault.TooLarge)})
	})
	if err != nil {
		return Batch{}, err
	}
	list := at.key("tasks")
	if n := len(list.items); n > MaxTasks {
		return Batch{}, fault.New(fault.TooLarge, "%s has %d tasks, more than the limit of %d", path, n, MaxTasks).
			WithHint("split it into several batches")
	}
	b := Batch{
		Contract: file.Contract, Joint: file.Review == "joint", Integrate: file.Integrate, CostUSD: file.CostUSD,
		Mistakes: mistakes, Table: Table{own: at.outline},
	}
	for i, table := range file.Tasks {
		task := BatchTask{table, Table{own: list.item(i).outline, defaults: at.keys["defaults"]}}
		task.inherit(file.Defaults)
		b.Tasks = append(b.Tasks, task)
	}
	return b, nil
}

// inherit takes the defaults that apply to t. A key of its own, even an empty
// one, replaces the default.
func (t *BatchTask) inherit(d defaultsTable) {
	inherit(t.Table, "lane", &t.Lane, d.Lane)
	inherit(t.Table, "repo", &t.Repo, d.Repo)
	inherit(t.Table, "acceptance", &t.Acceptance, d.Acceptance)
	inherit(t.Table, "model", &t.Model, d.Model)
	inherit(t.Table, "variant", &t.Variant, d.Variant)
	inherit(t.Table, "timeout", &t.Timeout, d.Timeout)
	inherit(t.Table, "on", &t.On, d.On)
	inherit(t.Table, "title", &t.Title, d.Title)
	inherit(t.Table, "patience", &t.Patience, d.Patience)
	inherit(t.Table, "questions", &t.Questions, d.Questions)
	if t.Lane != contract.Other {
		t.Lane = contract.Coding
		inherit(t.Table, "scope", &t.Scope, d.Scope)
		inherit(t.Table, "checks", &t.Checks, d.Checks)
		inherit(t.Table, "may_change_tests", &t.MayChangeTests, d.MayChangeTests)
	}
	if len(t.DependsOn) == 0 {
		inherit(t.Table, "base", &t.Base, d.Base)
	}
}

func inherit[T any](t Table, key string, value *T, fallback T) {
	if !t.Has(key) {
		*value = fallback
	}
}

// BatchPath resolves a path that is written in a batch file in dir. A leading "~" stands for home.
func BatchPath(path, dir, home string) string {
	if rest, ok := cutHome(path); ok && filepath.IsAbs(home) {
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
