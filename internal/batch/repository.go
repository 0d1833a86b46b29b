package batch

import (
	"cmp"
	"context"
	"slices"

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
	revisions map[string]revision
}

// reached is an answer of [Options.Reach].
type reached struct {
	source workspace.Source
	err    error
}

// A revision is an answer of [workspace.Source.Resolve].
type revision struct {
	commit string
	err    error
}

// repository returns the repository of a task, or nil after noting why not.
func (r *resolver) repository(ctx context.Context, entry config.BatchTask) *repository {
	source, ok := r.source(ctx, entry)
	if !ok {
		return nil
	}
	repo := r.repos[source.Root]
	if repo == nil {
		policy, err := config.LoadPolicy(source.Root)
		r.noteError(InvalidPolicy, entry, "repo", err)
		repo = &repository{source, policy, err == nil, map[string]revision{}}
		r.repos[source.Root] = repo
	}
	return repo
}

func (r *resolver) source(ctx context.Context, entry config.BatchTask) (_ workspace.Source, ok bool) {
	if entry.Repo != "" {
		found := r.reach(ctx, config.BatchPath(entry.Repo, r.fileDir, r.Home))
		r.noteError(InvalidRepo, entry, "repo", found.err)
		return found.source, found.err == nil
	}
	here := r.reach(ctx, r.Dir)
	if here.err == nil {
		return here.source, true
	}
	if beside := r.reach(ctx, r.fileDir); beside.err == nil {
		return beside.source, true
	}
	e := fault.From(here.err)
	r.note(InvalidRepo, entry.ID, r.file.Line("defaults"), "no repo is named, and "+e.Message, "set repo under [defaults], or "+e.Hint)
	return workspace.Source{}, false
}

func (r *resolver) reach(ctx context.Context, dir string) reached {
	found, ok := r.reached[dir]
	if !ok {
		found.source, found.err = r.Reach(ctx, dir)
		r.reached[dir] = found
	}
	return found
}

// baseCommit returns the commit of a task's base or of HEAD, if there is one.
func (r *resolver) baseCommit(ctx context.Context, entry config.BatchTask, repo *repository) *string {
	name := cmp.Or(entry.Base, "HEAD")
	rev, ok := repo.revisions[name]
	if !ok {
		rev.commit, rev.err = repo.source.Resolve(ctx, name)
		repo.revisions[name] = rev
	}
	missing := fault.Is(rev.err, fault.NotFound)
	switch {
	case rev.err == nil:
		return &rev.commit
	case missing && entry.Base == "":
		// A work tree needs no commit.
	case missing && slices.ContainsFunc(r.file.Tasks, func(t config.BatchTask) bool { return t.ID == name }):
		r.noteError(InvalidBase, entry, "base", fault.New(fault.NotFound, "base takes a revision, and %q is a task", name).
			WithHint("to build on its result, write depends_on = [%q]", name))
	default:
		r.noteError(InvalidBase, entry, "base", rev.err)
	}
	return nil
}
