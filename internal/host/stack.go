package host

import (
	"cmp"
	"context"

	"remit/internal/change"
	"remit/internal/git"
	"remit/internal/job"
	"remit/internal/workspace"
)

// A Stacker works out the result of moving changes: for a rebase, for a batch's children and for its union. It
// caches the jobs that it reads, so use a new one for each operation.
type Stacker struct {
	host    *Host
	parents map[job.ID][]*job.Job
	moves   map[move]moved
}

// A move is a change on a tree, and moved is what came of it.
type (
	move struct {
		workspace.Change
		onto change.Tree
	}
	moved struct {
		tree      change.Tree
		conflicts []change.Path
	}
)

// Stacker returns a stacker with an empty cache.
func (h *Host) Stacker() *Stacker {
	return &Stacker{host: h, parents: map[job.ID][]*job.Job{}, moves: map[move]moved{}}
}

// Parents returns those direct parents of j whose changes are part of its base.
func (s *Stacker) Parents(ctx context.Context, j *job.Job) (own []*job.Job, err error) {
	if own, known := s.parents[j.ID]; known {
		return own, nil
	}
	all, err := s.host.Store.Parents(ctx, j)
	for _, parent := range all {
		if j.BuildsOn(parent) {
			own = append(own, parent)
		}
	}
	if err == nil {
		s.parents[j.ID] = own
	}
	return own, err
}

// Lineage lists jobs and every ancestor whose change they build on, each once and after its parents.
func (s *Stacker) Lineage(ctx context.Context, jobs ...*job.Job) (line []*job.Job, err error) {
	listed := map[job.ID]bool{}
	var add func(jobs []*job.Job) error
	add = func(jobs []*job.Job) error {
		for _, j := range jobs {
			if listed[j.ID] {
				continue
			}
			listed[j.ID] = true
			parents, err := s.Parents(ctx, j)
			if err == nil {
				err = add(parents)
			}
			if err != nil {
				return err
			}
			line = append(line, j)
		}
		return nil
	}
	err = add(jobs)
	return line, err
}

// Move returns tree with j's change, or else the paths that conflict.
func (s *Stacker) Move(ctx context.Context, j *job.Job, tree change.Tree) (_ change.Tree, _ []change.Path, err error) {
	m := move{workspace.Change{Base: j.Base.Tree, Tree: j.Tree()}, tree}
	result, known := s.moves[m]
	if !known {
		if result.tree, result.conflicts, err = s.host.Project(j.Repo).Move(ctx, m.Change, tree); err != nil {
			return "", nil, err
		}
		s.moves[m] = result
	}
	return result.tree, result.conflicts, nil
}

// Add is [Stacker.Move] for a tree that was built on the target onto. If the target has j's change already, it
// returns tree as it is.
func (s *Stacker) Add(
	ctx context.Context, j *job.Job, onto job.Target, tree change.Tree,
) (change.Tree, []change.Path, error) {
	if onto.Holds(j) {
		return tree, nil, nil
	}
	with, conflicts, err := s.Move(ctx, j, tree)
	if err != nil {
		return "", nil, err
	}
	if absorbed, err := Absorbed(ctx, j, git.ID(onto.Base.Commit), conflicts); absorbed || err != nil {
		return tree, nil, err
	}
	return with, conflicts, nil
}

// Prospect returns what would come of moving j, together with its ancestors' changes, onto a target. If onto
// is nil, it uses the latest target of j and its ancestors, or else the tree of j's first parent.
func (s *Stacker) Prospect(ctx context.Context, j *job.Job, onto *job.Target) (p job.Prospect, err error) {
	line, err := s.Lineage(ctx, j)
	if err != nil {
		return p, err
	}
	ancestors := line[:len(line)-1]
	// Jobs that have never moved are merged as apply would merge them, without following renamed directories.
	add := func(ancestor *job.Job) (change.Tree, []change.Path, error) {
		return s.host.Project(j.Repo).Merge(ctx, ancestor.Base.Tree, p.Base.Tree, ancestor.Tree())
	}
	onto = cmp.Or(onto, job.LatestTarget(line))
	switch parents := s.parents[j.ID]; {
	case onto != nil:
		p.Base = onto.Base
		add = func(ancestor *job.Job) (change.Tree, []change.Path, error) {
			return s.Add(ctx, ancestor, *onto, p.Base.Tree)
		}
	case len(parents) > 0:
		first, _ := s.Lineage(ctx, parents[0]) // It cannot fail: these jobs are in the cache.
		ancestors = ancestors[len(first):]
		p.Base = parents[0].Base
		p.Base.Tree = parents[0].Tree()
	default:
		p.Base = j.Base
	}
	for _, ancestor := range ancestors {
		if p.Base.Tree, p.Conflicts, err = add(ancestor); err != nil || len(p.Conflicts) > 0 {
			return job.Prospect{Conflicts: p.Conflicts, Ancestor: ancestor}, err
		}
	}
	p.Tree, p.Conflicts, err = s.Move(ctx, j, p.Base.Tree)
	return p, err
}
