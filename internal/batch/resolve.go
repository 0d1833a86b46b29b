package batch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lists"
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
	// On is where a task runs unless it says otherwise.
	On contract.Venue
	// ByAgent is true if the submitter is not the owner. An agent writes no
	// shell syntax, chooses no model, and reads only task files that lie beside
	// the batch file or in the task's repository, and are not secret-like.
	ByAgent bool
	// Reach finds the repository that holds dir, or refuses it. It is called
	// once for each directory.
	Reach func(ctx context.Context, dir string) (workspace.Source, error)
	// Policy returns the policy of the repository at root.
	Policy func(root string) (contract.Policy, error)
	// Vet, if not nil, is given each task that has a repository. Its error
	// becomes an issue.
	Vet func(Task) error
}

// Resolve reads the batch file at path, which is relative to o.Dir, and looks
// up all that it names. It writes nothing. It fails only if the file cannot be
// read or parsed at all, or is too large; every other problem is an [api.Issue].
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
		Options: o, file: file, fileDir: filepath.Dir(path), issues: []api.Issue{}, noted: map[api.Issue]bool{},
		reached: memo[workspace.Source]{}, repos: map[string]*repository{},
	}
	r.noteMistakes()
	g := r.link()
	tasks := make([]Task, len(file.Tasks))
	for i, entry := range file.Tasks {
		tasks[i] = r.task(ctx, entry)
	}
	r.checkWhole(tasks)

	p := Plan{
		Plan:  api.Plan{File: path, Contract: file.Contract, Joint: file.Joint, Integrate: file.Integrate, Review: "each"},
		Tasks: []Task{},
	}
	if p.Joint {
		p.Review = "joint"
	}
	if file.CostUSD > 0 {
		p.BudgetUSD = &file.CostUSD
	}
	for _, i := range g.order {
		g.inherit(tasks, i)
		if o.Vet != nil && tasks[i].Repo != "" {
			r.noteError(Refused, file.Tasks[i], "id", o.Vet(tasks[i]))
		}
		p.Tasks = append(p.Tasks, tasks[i])
	}
	p.DAG = g.describe(tasks)
	p.Overlaps, p.MoreOverlaps = overlaps(tasks, g)
	slices.SortStableFunc(r.issues, func(a, b api.Issue) int { return cmp.Compare(a.Line, b.Line) })
	p.Issues = r.issues
	// If ctx has ended, some issues may be due to that and not to the file.
	return p, ctx.Err()
}

// A resolver is one call of [Resolve].
type resolver struct {
	Options
	file    config.Batch
	fileDir string
	issues  []api.Issue
	noted   map[api.Issue]bool
	reached memo[workspace.Source] // by directory
	repos   map[string]*repository // by root
}

// note records an issue. An issue that many tasks inherit from a default is recorded once.
func (r *resolver) note(code api.IssueCode, task string, line int, message, hint string) {
	clean := func(text string) string { return redact.Redactor{}.String(redact.Printable(text)) }
	issue := api.Issue{Code: code, Line: line, Message: clean(message), Hint: clean(hint)}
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
func (r *resolver) noteError(code api.IssueCode, entry config.BatchTask, key string, err error) {
	if err == nil {
		return
	}
	e := fault.From(err)
	if e.Code == fault.TooLarge {
		code = TooLarge
	}
	r.note(code, entry.ID, entry.Line(key), e.Message, e.Hint)
}

// noteMistakes records the keys that could not be read. It runs first, since such a key may be the cause of other
// issues on its line.
func (r *resolver) noteMistakes() {
	for _, m := range r.file.Mistakes {
		code, task := InvalidValue, ""
		if m.TooLarge {
			code = TooLarge
		}
		if i := slices.IndexFunc(r.file.Tasks, func(t config.BatchTask) bool { return t.Spans(m.Line) }); i >= 0 {
			task = r.file.Tasks[i].ID
		}
		r.note(code, task, m.Line, m.Cause, m.Hint)
	}
}

// checkWhole notes the issues that belong to no one task.
func (r *resolver) checkWhole(tasks []Task) {
	if len(tasks) == 0 {
		r.note(NoTasks, "", r.file.Line("tasks"), "the batch has no tasks",
			"begin each with [[tasks]], and give it an id and a task")
	}
	if len(r.file.Contract) > contract.MaxText {
		r.note(TooLarge, "", r.file.Line("contract"), oversized("the contract"), shortenHint)
	}
	if r.file.Joint {
		r.checkJoint(tasks)
	}
	if r.file.Integrate {
		r.checkOneBase(tasks)
	}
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
		r.note(InvalidReview, "", line, "a joint review needs at least two coding tasks",
			"leave review out; each task has a review of its own")
	}
}

// checkOneBase notes each task whose base differs from that of the first task in its repository, since the two can
// have no union.
func (r *resolver) checkOneBase(tasks []Task) {
	first := map[string]Task{}
	for i, t := range tasks {
		if t.Lane != contract.Coding || len(t.DependsOn) > 0 || t.BaseCommit == nil {
			continue
		}
		other, seen := first[t.Repo]
		if !seen {
			first[t.Repo] = t
		} else if (t.Base == "") != (other.Base == "") || *t.BaseCommit != *other.BaseCommit {
			r.note(InvalidBase, t.ID, r.file.Tasks[i].Line("base"), "integrate needs one base, and task "+other.ID+" has another",
				"give them the same base, or put them in separate batches")
		}
	}
}

const shortenHint = "shorten it, or put the details in a file of the repository and name that"

func oversized(what string) string {
	return fmt.Sprintf("%s is larger than the limit of %d KiB", what, contract.MaxText>>10)
}

// task resolves one entry as far as its issues allow.
func (r *resolver) task(ctx context.Context, entry config.BatchTask) Task {
	t := Task{Task: api.Task{
		ID: entry.ID, Lane: entry.Lane, Scope: lists.OrEmpty(entry.Scope), Acceptance: lists.OrEmpty(entry.Acceptance),
		DependsOn: distinct(entry.DependsOn), Base: entry.Base, Model: entry.Model, Timeout: entry.Timeout,
		On: cmp.Or(entry.On, r.On), Setup: []contract.Command{}, MayChangeTests: lists.OrEmpty(entry.MayChangeTests),
		Title: entry.Title, Questions: cmp.Or(entry.Questions, contract.Ask),
	}}
	if repo := r.repository(ctx, entry); repo != nil {
		t.Repo, t.Source, t.Policy = repo.source.Root, repo.source, repo.policy
		t.BaseCommit = r.baseCommit(ctx, entry, repo)
		if repo.hasPolicy {
			allowance, err := job.Allow(t.Policy, entry.Timeout)
			r.noteError(InvalidValue, entry, "timeout", err)
			t.Timeout = max(entry.Timeout, allowance.Time)
		}
	}
	t.Text = r.text(entry, t.Repo)
	t.Patience = cmp.Or(entry.Patience, t.Policy.Limits.Patience)
	if entry.Patience > t.Policy.Limits.Patience && r.ByAgent {
		r.note(Refused, t.ID, entry.Line("patience"), "only the owner gives a job more patience than its repository does",
			"leave patience out")
	}
	t.Checks = r.checks(entry, t.Policy)
	if t.Lane == contract.Coding {
		t.AllChecks, t.Setup = slices.Concat(t.Policy.Checks, t.Checks), lists.OrEmpty(t.Policy.Setup.Commands)
	}
	writes := len(t.Scope) > 0 || len(t.MayChangeTests) > 0
	r.noteError(WrongLane, entry, "lane", t.Lane.Fits(t.Text, contract.ExecutorWorker, writes))
	if len(strings.Join(t.Acceptance, "")) > contract.MaxText {
		r.note(TooLarge, t.ID, entry.Line("acceptance"), oversized("the acceptance text"), shortenHint)
	}
	if t.Base != "" && len(t.DependsOn) > 0 {
		r.note(InvalidBase, t.ID, entry.Line("base"), "the task has both depends_on and base",
			"it starts from its parents' results; give the base to the first task of the chain")
	}
	if t.Model != "" && r.ByAgent {
		r.note(Refused, t.ID, entry.Line("model"), "only the owner chooses a model", "leave model out")
	}
	var err error
	t.Variant, err = job.ParseVariant(entry.Variant)
	if t.Variant != "" && r.ByAgent {
		r.note(Refused, t.ID, entry.Line("variant"), "only the owner chooses a model's variant", "leave variant out")
	}
	r.noteError(InvalidValue, entry, "variant", err)
	r.noteError(InvalidValue, entry, "scope", t.Scope.Writable())
	return t
}

func (r *resolver) checks(entry config.BatchTask, policy contract.Policy) []contract.Check {
	if entry.Lane == contract.Other && len(entry.Checks) > 0 {
		r.note(WrongLane, entry.ID, entry.Line("checks"), "a task in lane other changes nothing, so its checks would never run",
			"use lane coding, or leave out the checks")
	}
	checks, err := contract.ParseChecks(entry.Checks, policy.Checks, r.ByAgent)
	r.noteError(InvalidValue, entry, "checks", err)
	return lists.OrEmpty(checks)
}

// text returns what the task asks for. Its repository, repo, may be unknown.
func (r *resolver) text(entry config.BatchTask, repo string) string {
	text, key := entry.Task, "task"
	if entry.TaskFile != "" {
		key = "task_file"
		if text != "" {
			r.note(InvalidTask, entry.ID, entry.Line(key), "the task has both task and task_file", "keep one of them")
		}
		var err error
		if text, err = r.readTaskFile(config.BatchPath(entry.TaskFile, r.fileDir, r.Home), repo); err != nil {
			r.noteError(codeOfTaskFile(err), entry, key, err)
			return ""
		}
	}
	switch {
	case !entry.Has("task") && !entry.Has("task_file"):
		r.note(InvalidTask, entry.ID, entry.Line("id"), "the task has neither task nor task_file", `add task = "what to do"`)
	case text == "":
		r.note(InvalidTask, entry.ID, entry.Line(key), "the task is empty", "say what should be done")
	case len(text) > contract.MaxText:
		r.note(TooLarge, entry.ID, entry.Line(key), oversized("the task"), shortenHint)
		return ""
	}
	return text
}

func codeOfTaskFile(err error) api.IssueCode {
	switch {
	case fault.Is(err, fault.NotFound):
		return MissingFile
	case fault.Is(err, fault.OwnerRequired):
		return Refused
	}
	return InvalidTask
}

func (r *resolver) readTaskFile(path, repo string) (string, error) {
	info, err := os.Stat(path)
	if err == nil && r.ByAgent {
		if err := r.checkTaskFile(path, repo); err != nil {
			return "", err
		}
	}
	if err == nil && !info.Mode().IsRegular() {
		return "", fault.New(fault.InvalidArgument, "%s is not a regular file", path).WithHint("name a text file")
	}
	text, err := config.ReadTextFile(path, contract.MaxText)
	if fault.Is(err, fault.NotFound) {
		err = fault.From(err).WithHint("task_file starts from the batch file's directory, and separates directories with /")
	}
	return strings.TrimSpace(text), err
}

// checkTaskFile returns an error if an agent may not have Remit read the file at path.
func (r *resolver) checkTaskFile(path, repo string) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	holds := func(dir string) bool {
		dir, errDir := filepath.EvalSymlinks(dir)
		rel, errRel := filepath.Rel(dir, target)
		return errDir == nil && errRel == nil && filepath.IsLocal(rel)
	}
	switch {
	case !holds(r.fileDir) && !holds(repo):
		return fault.New(fault.OwnerRequired, "%s lies outside the batch file's directory and the task's repository", path).
			WithHint("move it into one of them, or write the text in task")
	case change.Path(path).SecretLike(), change.Path(target).SecretLike(), change.Path(target).InGit():
		return fault.New(fault.OwnerRequired, "%s looks like a file of credentials", path).
			WithHint("name another file, or write the text in task")
	}
	return nil
}

// distinct returns the first of each id.
func distinct(ids []string) []string {
	seen, out := map[string]bool{}, []string{}
	for _, id := range ids {
		if !seen[id] {
			seen[id] = true
			out = append(out, id)
		}
	}
	return out
}
