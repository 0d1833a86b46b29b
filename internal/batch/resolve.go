package batch

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/redact"
	"remit/internal/workspace"
)

// Options say who submits a batch, and from where.
type Options struct {
	// Dir is absolute. The default repository is the one that holds it, or else
	// the one that holds the batch file.
	Dir string
	// Home is what "~" stands for.
	Home string
	// On is where the tasks run that do not say.
	On contract.Venue
	// ByAgent is true if the submitter is not the owner. An agent writes no
	// shell syntax, chooses no model, and reads only task files that lie beside
	// the batch file or in the task's repository, and are not secret-like.
	ByAgent bool
	// Reach finds the repository that holds dir, or refuses it. It is called
	// once for each directory.
	Reach func(ctx context.Context, dir string) (workspace.Source, error)
	// Vet, if not nil, is given each task that has a repository. Its error
	// becomes an issue.
	Vet func(Task) error
}

// Resolve reads the batch file at path, which is relative to o.Dir, and looks
// up all that it names. It writes nothing. It fails only if the file cannot be
// read or parsed at all, or is too large; every other problem is an [Issue].
func Resolve(ctx context.Context, path string, o Options) (Plan, error) {
	path = config.BatchPath(path, o.Dir, o.Home)
	// A server's /dev/stdin is its client's connection, and a pipe may never end.
	if info, err := os.Stat(path); err == nil && o.ByAgent && !info.Mode().IsRegular() {
		return Plan{}, fault.New(fault.InvalidArgument, "%s is not a regular file", path).WithHint("name a TOML file")
	}
	file, err := config.LoadBatch(path)
	if err != nil {
		return Plan{}, err
	}
	r := &resolver{
		Options: o, file: file, fileDir: filepath.Dir(path), issues: []Issue{}, noted: map[Issue]bool{},
		reached: map[string]reached{}, repos: map[string]*repository{},
	}
	r.noteMistakes()
	g := r.link()
	tasks := make([]Task, len(file.Tasks))
	for i, entry := range file.Tasks {
		tasks[i] = r.task(ctx, entry)
	}
	r.checkWhole(tasks)

	p := Plan{File: path, Contract: file.Contract, Joint: file.Joint, Review: "each", Tasks: []Task{}, DAG: g.describe(tasks)}
	if p.Joint {
		p.Review = "joint"
	}
	for _, i := range g.order {
		g.inherit(tasks, i)
		r.vet(file.Tasks[i], tasks[i])
		p.Tasks = append(p.Tasks, tasks[i])
	}
	p.Overlaps, p.MoreOverlaps = overlaps(tasks, g)
	slices.SortStableFunc(r.issues, func(a, b Issue) int { return cmp.Compare(a.Line, b.Line) })
	p.Issues = r.issues
	// What failed for want of time is no issue of the file.
	return p, ctx.Err()
}

// A resolver is one call of [Resolve].
type resolver struct {
	Options
	file    config.Batch
	fileDir string
	issues  []Issue
	noted   map[Issue]bool
	reached map[string]reached     // by directory
	repos   map[string]*repository // by root
}

// note records an issue. One that many tasks take from a default counts once.
func (r *resolver) note(code Code, task string, line int, message, hint string) {
	clean := func(text string) string { return redact.Redactor{}.String(redact.Printable(text)) }
	issue := Issue{Code: code, Line: line, Message: clean(message), Hint: clean(hint)}
	if r.noted[issue] {
		return
	}
	r.noted[issue] = true
	if validID(task) {
		issue.Task = task
	}
	r.issues = append(r.issues, issue)
}

// noteError records err, unless it is nil, as an issue with a key of a task.
func (r *resolver) noteError(code Code, entry config.BatchTask, key string, err error) {
	if err == nil {
		return
	}
	e := fault.From(err)
	if e.Code == fault.TooLarge {
		code = TooLarge
	}
	r.note(code, entry.ID, entry.Line(key), e.Message, e.Hint)
}

func (r *resolver) vet(entry config.BatchTask, t Task) {
	if r.Vet != nil && t.Repo != "" {
		r.noteError(Refused, entry, "id", r.Vet(t))
	}
}

// noteMistakes comes first, since a key that could not be read may be the
// cause of other issues on its line.
func (r *resolver) noteMistakes() {
	for _, m := range r.file.Mistakes {
		code := InvalidValue
		if m.TooLarge {
			code = TooLarge
		}
		r.note(code, r.taskAt(m.Line), m.Line, m.Cause, m.Hint)
	}
}

// checkWhole notes the issues that belong to no one task.
func (r *resolver) checkWhole(tasks []Task) {
	if len(tasks) == 0 {
		r.note(NoTasks, "", r.file.Line("tasks"), "the batch has no tasks", "begin each with [[tasks]], and give it an id and a task")
	}
	if len(r.file.Contract) > contract.MaxText {
		r.note(TooLarge, "", r.file.Line("contract"), oversized("the contract"), shortenHint)
	}
	if r.file.Joint {
		r.checkJoint(tasks)
	}
}

// taskAt returns the id of the task whose keys reach over line, if any do.
func (r *resolver) taskAt(line int) string {
	for _, entry := range r.file.Tasks {
		if entry.Spans(line) {
			return entry.ID
		}
	}
	return ""
}

func (r *resolver) checkJoint(tasks []Task) {
	line, sides := r.file.Line("review"), 0
	if r.file.Contract == "" {
		r.note(InvalidReview, "", line, "a joint review needs a contract to judge the sides by",
			`add contract = "..." above the first table, or leave review out`)
	}
	for _, t := range tasks {
		if t.Lane != contract.Coding {
			continue
		}
		sides++
		if t.Policy.Review.By == contract.ByOutside {
			r.note(InvalidReview, t.ID, line, "a joint review is by Remit's own reviewer, but "+t.Repo+" asks for an outside one",
				"leave review out, or change review.by in its "+config.ProjectFile)
		}
	}
	if sides < 2 {
		r.note(InvalidReview, "", line, "a joint review needs at least two coding tasks", "leave review out; each task has a review of its own")
	}
}
