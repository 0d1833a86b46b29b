package batch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
)

const shortenHint = "shorten it, or put the details in a file of the repository and name that"

func oversized(what string) string {
	return fmt.Sprintf("%s is larger than the limit of %d KiB", what, contract.MaxText>>10)
}

// task resolves one entry as far as its issues allow.
func (r *resolver) task(ctx context.Context, entry config.BatchTask) Task {
	t := Task{
		ID: entry.ID, Lane: entry.Lane, Scope: orEmpty(entry.Scope), Acceptance: orEmpty(entry.Acceptance),
		DependsOn: distinct(entry.DependsOn), Base: entry.Base, Model: entry.Model, Timeout: entry.Timeout,
		On: cmp.Or(entry.On, r.On),
	}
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
	t.Checks = r.checks(entry, t.Policy)
	t.AllChecks, t.Setup = []contract.Check{}, []contract.Command{}
	if t.Lane == contract.Coding {
		t.AllChecks, t.Setup = orEmpty(slices.Concat(t.Policy.Checks, t.Checks)), orEmpty(t.Policy.Setup.Commands)
	}
	r.noteError(WrongLane, entry, "lane", t.Lane.Admit(t.Text, contract.ExecutorWorker, len(t.Scope) > 0))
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
	return t
}

func (r *resolver) checks(entry config.BatchTask, policy contract.Policy) []contract.Check {
	if entry.Lane == contract.Other && len(entry.Checks) > 0 {
		r.note(WrongLane, entry.ID, entry.Line("checks"), "a task in lane other changes nothing, so its checks would never run",
			"use lane coding, or leave out the checks")
	}
	checks, err := contract.ParseChecks(entry.Checks, policy.Checks, r.ByAgent)
	r.noteError(InvalidValue, entry, "checks", err)
	return orEmpty(checks)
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

func codeOfTaskFile(err error) Code {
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

// checkTaskFile keeps an agent from having Remit read for it what it should not.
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

// orEmpty makes a list that is never null in JSON.
func orEmpty[S ~[]E, E any](list S) S {
	if list == nil {
		return S{}
	}
	return list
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
