package batch

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/workspace"
)

// A repository is looked into once, however many tasks it has.
type repository struct {
	source    workspace.Source
	policy    contract.Policy
	hasPolicy bool // false if its policy file is faulty
	commits   memo[string]
}

// A memo keeps the answers to a lookup, even its errors.
type memo[T any] map[string]func() (T, error)

func (m memo[T]) get(key string, lookUp func() (T, error)) (T, error) {
	if m[key] == nil {
		m[key] = sync.OnceValues(lookUp)
	}
	return m[key]()
}

// repository returns the repository of a task, or nil after noting why not.
func (r *resolver) repository(ctx context.Context, entry config.BatchTask) *repository {
	source, ok := r.source(ctx, entry)
	if !ok {
		return nil
	}
	repo := r.repos[source.Root]
	if repo == nil {
		policy, err := r.Policy(source.Root)
		r.noteError(InvalidPolicy, entry, "repo", err)
		repo = &repository{source, policy, err == nil, memo[string]{}}
		r.repos[source.Root] = repo
	}
	return repo
}

func (r *resolver) source(ctx context.Context, entry config.BatchTask) (_ workspace.Source, ok bool) {
	reach := func(dir string) (workspace.Source, error) {
		return r.reached.get(dir, func() (workspace.Source, error) { return r.Reach(ctx, dir) })
	}
	if entry.Repo != "" {
		named, err := reach(config.BatchPath(entry.Repo, r.fileDir, r.Home))
		r.noteError(InvalidRepo, entry, "repo", err)
		return named, err == nil
	}
	here, err := reach(r.Dir)
	if err == nil {
		return here, true
	}
	if beside, err := reach(r.fileDir); err == nil {
		return beside, true
	}
	e := fault.From(err)
	r.note(InvalidRepo, entry.ID, r.file.Line("defaults"), "no repo is named, and "+e.Message,
		"set repo under [defaults], or "+e.Hint)
	return workspace.Source{}, false
}

// baseCommit returns the commit of a task's base or of HEAD, if there is one.
func (r *resolver) baseCommit(ctx context.Context, entry config.BatchTask, repo *repository) *string {
	name := cmp.Or(entry.Base, "HEAD")
	commit, err := repo.commits.get(name, func() (string, error) { return repo.source.Resolve(ctx, name) })
	switch missing := fault.Is(err, fault.NotFound); {
	case err == nil:
		return &commit
	case missing && entry.Base == "":
		// A work tree needs no commit.
	case missing && slices.ContainsFunc(r.file.Tasks, func(t config.BatchTask) bool { return t.ID == name }):
		r.noteError(InvalidBase, entry, "base", fault.New(fault.NotFound, "base takes a revision, and %q is a task", name).
			WithHint("to build on its result, write depends_on = [%q]", name))
	default:
		r.noteError(InvalidBase, entry, "base", err)
	}
	return nil
}
