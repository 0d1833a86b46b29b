package service

import (
	"context"
	"path/filepath"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/supervisor"
	"remit/internal/workspace"
)

// captureBase copies what the job starts from into the project's own store.
func (st *start) captureBase(ctx context.Context) error {
	j, project := st.job, st.host.Project(st.source.Root)
	if st.req.Base == "" {
		base, err := project.Capture(ctx, st.source, st.withholding(st.source, j.Contract.Policy))
		j.Begin(base)
		return err
	}
	// A whole id means a job; anything shorter, only if it is no revision.
	parent, findErr := st.findParent(ctx)
	if findErr != nil || len(st.req.Base) < supervisor.IDLength {
		base, err := project.CaptureRevision(ctx, st.source, st.req.Base)
		if !fault.Is(err, fault.NotFound) {
			j.Begin(base)
			return err
		}
	}
	switch {
	case fault.Is(findErr, fault.NotFound):
		return fault.New(fault.NotFound, "the base %q is neither a revision nor a job of %s", st.req.Base, j.Repo).
			WithHint("name a commit, a branch, or an accepted job")
	case findErr != nil:
		return findErr
	case parent.State != job.Accepted:
		return fault.New(fault.WrongState, "job %s cannot be a base: only an accepted job can, and it is %s", parent.ID, parent.State).
			WithHint("remit show %s says what it needs", parent.ID)
	}
	base := parent.Base
	base.Tree = parent.Tree()
	j.Begin(base)
	j.Parents = []job.Parent{{ID: parent.ID, Tree: parent.Tree()}}
	return nil
}

func (st *start) findParent(ctx context.Context) (*job.Job, error) {
	_, parent, err := st.find(ctx, st.req.Base)
	if err == nil && parent.Repo != st.job.Repo {
		return nil, fault.New(fault.NotFound, "job %s is of another repository", parent.ID)
	}
	return parent, err
}

// withholding returns which untracked files stay out of a base: the secret-like
// ones and, in a repository that holds the user's home, all its dot files.
func (s *Service) withholding(source workspace.Source, policy contract.Policy) func(change.Path) bool {
	home, err := filepath.EvalSymlinks(s.getenv("HOME"))
	if err == nil {
		home, err = filepath.Rel(source.Root, home)
	}
	if err != nil || !filepath.IsLocal(home) {
		return policy.Withholds
	}
	dotFiles := strings.TrimPrefix(home+"/.", "./")
	return func(p change.Path) bool { return strings.HasPrefix(string(p), dotFiles) || policy.Withholds(p) }
}
